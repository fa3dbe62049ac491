"""All constant work that stays is in a kept tree with its one cause, and nothing else is."""

import numpy as np
import pytest

import prefold
from tests.support.archives import save
from tests.support.builder import blob_text, trailer
from tests.support.folding import run

QUANTISED = "!quant.uniform<i8:f32, 0.5>"
ONNX = "!torch.vtensor<[2,3],f32>", "!torch.vtensor<[3,2],f32>"
VHLO = "!vhlo.tensor_v1<2x3x!vhlo.f32_v1>"
SIX = "[[1., 2., 3.], [4., 5., 6.]]"


def report_of(folder, text, **options):
    (folder / "in.mlir").write_text(text)
    return prefold.fold_file(folder / "in.mlir", folder / "out.mlir", **options)


def function(body, result, arguments=""):
    return f"func.func @main({arguments}) -> {result} {{\n{body}\nreturn %r : {result} }}\n"


UNREADABLE = {
    "quantised": (
        function(
            f"""%w = stablehlo.constant() {{value = dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi8>}}
                : () -> tensor<2x3x{QUANTISED}>
            %t = stablehlo.transpose %w, dims = [1, 0] : (tensor<2x3x{QUANTISED}>) -> tensor<3x2x{QUANTISED}>
            %r = stablehlo.uniform_dequantize %t : (tensor<3x2x{QUANTISED}>) -> tensor<3x2xf32>""",
            "tensor<3x2xf32>",
        ),
        ("stablehlo.transpose", "stablehlo.uniform_dequantize"),
        6,
    ),
    "packed": (
        function(
            """%w = arith.constant dense_resource<w> : tensor<4x6xi4>
            %e = tensor.empty() : tensor<6x4xi4>
            %r = linalg.transpose ins(%w : tensor<4x6xi4>) outs(%e : tensor<6x4xi4>) permutation = [1, 0]""",
            "tensor<6x4xi4>",
        )
        + trailer(w=blob_text(np.arange(12, dtype="u1"))),
        ("linalg.transpose",),
        12,
    ),
    "ONNX": (
        function(
            f"""%w = torch.operator "onnx.Constant"() {{torch.onnx.value = dense<{SIX}> : tensor<2x3xf32>}}
                : () -> {ONNX[0]}
            %t = torch.operator "onnx.Transpose"(%w) : ({ONNX[0]}) -> {ONNX[1]}
            %r = torch.operator "onnx.Add"(%t, %x) : ({ONNX[1]}, {ONNX[1]}) -> {ONNX[1]}""",
            ONNX[1],
            f"%x: {ONNX[1]}",
        ),
        ("onnx.Transpose",),
        24,
    ),
    "VHLO": (
        function(
            f"""%w = "vhlo.constant_v1"() <{{value = #vhlo.tensor_v1<dense<{SIX}> : tensor<2x3xf32>>}}> : () -> {VHLO}
            %r = "vhlo.negate_v1"(%w) : ({VHLO}) -> {VHLO}""",
            VHLO,
        ),
        ("vhlo.negate_v1",),
        24,
    ),
    "buffer": (
        f'memref.global "private" constant @w : memref<2x3xf32> = dense<{SIX}>\n'
        + function(
            """%w = memref.get_global @w : memref<2x3xf32>
            linalg.transpose ins(%w : memref<2x3xf32>) outs(%r : memref<3x2xf32>) permutation = [1, 0]
            linalg.add ins(%w, %x : memref<2x3xf32>, memref<2x3xf32>) outs(%x : memref<2x3xf32>)""",
            "memref<3x2xf32>",
            "%r: memref<3x2xf32>, %x: memref<2x3xf32>",
        ),
        ("linalg.transpose",),
        24,
    ),
    "dialect 'npu'": (
        function(
            f"""%w = arith.constant dense<{SIX}> : tensor<2x3xf32>
            %n = "npu.rotate"(%w) : (tensor<2x3xf32>) -> tensor<2x3xf32>
            %r = arith.negf %n : tensor<2x3xf32>""",
            "tensor<2x3xf32>",
        ),
        ("npu.rotate", "arith.negf"),
        24,
    ),
}


@pytest.mark.parametrize("cause", UNREADABLE)
def test_work_that_cannot_be_read_is_kept_with_its_cause(tmp_path, cause):
    text, ops, size = UNREADABLE[cause]
    report = report_of(tmp_path, text)
    assert [(tree.ops, tree.reason, tree.bytes_in) for tree in report.trees] == [(ops, "unsupported", size)]
    assert cause in report.kept[0].explanation
    assert (report.bytes_before, report.bytes_after) == (size, size)


def test_what_follows_a_random_op_is_not_constant(tmp_path):
    body = """%low = stablehlo.constant dense<0.0> : tensor<f32>
      %shape = stablehlo.constant dense<3> : tensor<1xi64>
      %n = stablehlo.rng %low, %low, %shape, distribution = NORMAL
          : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> tensor<3xf32>
      %r = stablehlo.negate %n : tensor<3xf32>"""
    assert [tree.ops for tree in report_of(tmp_path, function(body, "tensor<3xf32>")).kept] == [("stablehlo.rng",)]


def test_nothing_that_depends_on_run_time_sizes_is_reported(tmp_path):
    body = """%c0 = arith.constant 0 : index
      %c4 = arith.constant 4 : index
      %zero = arith.constant 0.0 : f32
      %w = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
      %n = tensor.dim %x, %c0 : tensor<?x2xf32>
      %m = arith.muli %n, %c4 : index
      %e = tensor.empty(%m) : tensor<?x2xf32>
      %f = linalg.fill ins(%zero : f32) outs(%e : tensor<?x2xf32>) -> tensor<?x2xf32>
      %b = linalg.broadcast ins(%w : tensor<2xf32>) outs(%e : tensor<?x2xf32>) dimensions = [0]
      %room = memref.alloc(%c4) : memref<?xf32>
      %r = arith.subf %f, %b : tensor<?x2xf32>"""
    assert not report_of(tmp_path, function(body, "tensor<?x2xf32>", "%x: tensor<?x2xf32>")).trees


def test_a_growth_figure_is_net_of_a_source_that_is_read_twice(tmp_path):
    one, three = "tensor<2048x256xf32>", "tensor<6144x256xf32>"
    body = f"""%w = arith.constant dense_resource<w> : {one}
      %n = arith.negf %w : {one}
      %s = arith.mulf %w, %w : {one}
      %r = tensor.concat dim(0) %w, %n, %s : ({one}, {one}, {one}) -> {three}"""
    text = function(body, three) + trailer(w=blob_text(np.arange(1 << 19, dtype="f4")))
    assert f"stores {4 << 20:,} bytes more" in report_of(tmp_path, text).kept[0].explanation


def test_no_advice_to_add_a_pass_that_was_given(tmp_path):
    text = """ml_program.global private mutable @g(dense<0> : tensor<2xi32>) : tensor<2xi32>
    func.func @init() attributes {prefold.initializer} {
      %v = "device.query"() : () -> tensor<2xi32>
      ml_program.global_store @g = %v : tensor<2xi32>
      return }
    """ + function(
        "%g = ml_program.global_load @g : tensor<2xi32> %r = arith.muli %g, %g : tensor<2xi32>", "tensor<2xi32>"
    )
    assert "Add the pass eval-globals" in report_of(tmp_path, text).kept[0].explanation
    assert "Add the pass" not in report_of(tmp_path, text, passes="eval-globals,fold").kept[0].explanation


def test_the_summary_says_when_an_archive_binds_nothing(tmp_path):
    archive = save(tmp_path / "other.safetensors", {"w": np.ones(3, "f4")})
    (tmp_path / "in.mlir").write_text(function("%r = arith.constant 1 : i32", "i32"))
    assert "the archive binds no key" in run(tmp_path / "in.mlir", "--parameters", archive).stderr
    assert "archive" not in run(tmp_path / "in.mlir").stderr


@pytest.mark.parametrize(
    "size",
    [
        "%c = index.constant 3\n%n = index.mul %c, %c",
        "%s = shape.const_shape [1, 4] : tensor<2xindex>\n%n = shape.num_elements %s : tensor<2xindex> -> index",
        "%c = torch.constant.int 2\n%i = torch_c.to_i64 %c\n%n = arith.index_cast %i : i64 to index",
    ],
)
def test_the_constant_part_of_a_size_is_no_kept_tree(tmp_path, size):
    assert not report_of(tmp_path, function(f"{size}\n%r = arith.muli %n, %x : index", "index", "%x: index")).kept
