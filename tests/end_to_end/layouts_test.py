"""Each op that moves elements, from module to module, against NumPy."""

import numpy as np
import pytest

from tests.support.builder import DTYPES, Builder, blob_text, random_bits, random_layout_op, trailer
from tests.support.folding import fold

FORMS = [".mlir", ".mlirbc"]
W = np.arange(24, dtype="i4").reshape(4, 6)


def fold_body(folder, body, result, arguments=""):
    """`body` sees W as %w, and defines %r."""
    constants = "".join(f"%c{n} = arith.constant {n} : index\n" for n in range(7))
    text = f"""func.func @main({arguments}) -> {result} {{
      {constants} %w = arith.constant dense_resource<w> : tensor<4x6xi32>
      {body}
      return %r : {result}
    }}"""
    return fold(folder, text + trailer(w=blob_text(W)))


@pytest.mark.parametrize("seed", range(150))
def test_random_chains(tmp_path, seed):
    rng, builder = np.random.default_rng(seed), Builder()
    element = list(DTYPES)[seed % len(DTYPES)]
    value = builder.resource(random_bits(rng.integers(1, 25, rng.integers(1, 4)), element, seed))
    for _ in range(rng.integers(1, 8)):
        value = random_layout_op(builder, value, rng)
    # A pad at the end gives the policy no broadcast to keep.
    value = builder.pad(value, [0] * value.array.ndim, [0] * (value.array.ndim - 1) + [1], random_bits((), element))
    output = fold(tmp_path, builder.text(value), FORMS[seed % 2], FORMS[seed // 2 % 2])
    output.assert_returns(value.array)
    assert set(output.ops) == {"builtin.module", "func.func", "arith.constant", "func.return"}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "make",
    [
        lambda b, w: b.transpose(w),
        lambda b, w: b.transpose(b.reshape(w, [1500, 2, 3, 400]), [3, 1, 0, 2]),
        lambda b, w: b.transpose(b.reshape(b.transpose(w), [1125, 3200])),
        lambda b, w: b.transpose(b.reshape(w, [900_000, 4])),
        lambda b, w: b.slice(w, [1, 1], [700, 700], [2, 3]),
        lambda b, w: b.pack(w, [1, 0], [32, 16], [1, 0], np.array(7, "f4")),
        lambda b, w: b.transpose(b.pad(w, [1, 2], [3, 4], np.array(7, "f4"))),
    ],
)
def test_tensors_of_many_tiles(tmp_path, form, make):
    builder = Builder()
    value = make(builder, builder.resource(random_bits((1500, 2400))))
    fold(tmp_path, builder.text(value), form, form, jobs=3).assert_returns(value.array)


def generic(maps, ins, result, body="linalg.yield %a : i32"):
    loops = maps[0].partition("->")[0].count(",") + 1
    return f"""%e = tensor.empty() : {result}
      %r = linalg.generic {{indexing_maps = [{", ".join(f"affine_map<{map}>" for map in maps)}],
                            iterator_types = [{", ".join(['"parallel"'] * loops)}]}}
          ins({ins}) outs(%e : {result}) {{ ^bb0(%a: i32, %out: i32): {body} }} -> {result}"""


@pytest.mark.parametrize(
    ("read", "written", "expected"),
    [
        ("(i, j) -> (j, i)", "(i, j) -> (i, j)", W.T),
        ("(i, j) -> (i, j)", "(i, j) -> (j, i)", W.T),
        ("(i, j) -> (i, j)", "(i, j) -> (j, 0, i)", W.T[:, None]),
        ("(i, j) -> (3 - i, j)", "(i, j) -> (i, j)", W[::-1]),
        ("(i) -> (i, i + 1)", "(i) -> (i)", W.diagonal(1)),
        ("(i, j) -> (2, i + j)", "(i, j) -> (i, j)", np.lib.stride_tricks.sliding_window_view(W[2], 3)),
    ],
)
def test_a_generic_is_known_by_its_maps(tmp_path, read, written, expected):
    result = f"tensor<{'x'.join(map(str, expected.shape))}xi32>"
    fold_body(tmp_path, generic([read, written], "%w : tensor<4x6xi32>", result), result).assert_returns(expected)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("%r = tensor.extract_slice %w[2, 1] [1, 3] [1, 2] : tensor<4x6xi32> to tensor<3xi32>", W[2, 1::2]),
        ("%r = tensor.extract_slice %w[%c3, 5] [2, 3] [-2, -1] : tensor<4x6xi32> to tensor<2x3xi32>", W[::-2, :2:-1]),
        ("%r = tensor.collapse_shape %w [[0, 1]] : tensor<4x6xi32> into tensor<24xi32>", W.ravel()),
        (
            "%r = tensor.expand_shape %w [[0], [1, 2]] output_shape [4, 2, 3] : tensor<4x6xi32> into tensor<4x2x3xi32>",
            W.reshape(4, 2, 3),
        ),
        (
            """%d = tensor.cast %w : tensor<4x6xi32> to tensor<?x?xi32>
            %n = tensor.dim %d, %c0 : tensor<?x?xi32>
            %s = tensor.extract_slice %d[%c1, 0] [1, %n] [1, 1] : tensor<?x?xi32> to tensor<?xi32>
            %r = tensor.cast %s : tensor<?xi32> to tensor<4xi32>""",
            W[1, :4],
        ),
        (
            """%x = tensor.extract %w[%c1, %c2] : tensor<4x6xi32>
            %y = arith.constant -5 : i32
            %r = tensor.from_elements %x, %y, %x : tensor<3xi32>""",
            np.array([8, -5, 8], "i4"),
        ),
        (
            """%x = arith.constant -1 : i32
            %r = tensor.insert %x into %w[%c0, %c5] : tensor<4x6xi32>""",
            np.where(W == 5, -1, W),
        ),
        (
            """%e = tensor.empty() : tensor<4x12xi32>
            %h = tensor.insert_slice %w into %e[0, 0] [4, 6] [1, 2] : tensor<4x6xi32> into tensor<4x12xi32>
            %r = tensor.insert_slice %w into %h[0, 1] [4, 6] [1, 2] : tensor<4x6xi32> into tensor<4x12xi32>""",
            W.repeat(2, axis=1),
        ),
        (
            """%e = tensor.empty() : tensor<5x6xi32>
            %h = tensor.insert_slice %w into %e[0, 0] [4, 6] [1, 1] : tensor<4x6xi32> into tensor<5x6xi32>
            %r = tensor.extract_slice %h[1, 0] [3, 6] [1, 1] : tensor<5x6xi32> to tensor<3x6xi32>""",
            W[1:],
        ),
        (
            """%e = tensor.empty() : tensor<2xi32>
            %x = arith.constant 9 : i32
            %r = linalg.fill ins(%x : i32) outs(%e : tensor<2xi32>) -> tensor<2xi32>""",
            np.array([9, 9], "i4"),
        ),
    ],
)
def test_each_form(tmp_path, body, expected):
    fold_body(tmp_path, body, f"tensor<{'x'.join(map(str, expected.shape))}xi32>").assert_returns(expected)


@pytest.mark.parametrize(
    "body",
    [
        """%e = tensor.empty() : tensor<5x6xi32>
        %r = tensor.insert_slice %w into %e[0, 0] [4, 6] [1, 1] : tensor<4x6xi32> into tensor<5x6xi32>""",
        """%e = tensor.empty() : tensor<5x6xi32>
        %h = tensor.insert_slice %w into %e[0, 0] [4, 6] [1, 1] : tensor<4x6xi32> into tensor<5x6xi32>
        %r = tensor.insert_slice %w into %h[0, 0] [4, 6] [1, 1] : tensor<4x6xi32> into tensor<5x6xi32>""",
        "%r = tensor.extract_slice %w[%c1, 0] [5, 6] [%c1, 1] : tensor<4x6xi32> to tensor<5x6xi32>",
        """%d = tensor.cast %w : tensor<4x6xi32> to tensor<?x6xi32>
        %r = tensor.cast %d : tensor<?x6xi32> to tensor<5x6xi32>""",
    ],
)
def test_undefined_elements_are_never_invented(tmp_path, body):
    output = fold_body(tmp_path, body, "tensor<5x6xi32>")
    assert (output.results, output.reasons) == ([None], ["undefined"])


def test_a_result_of_dynamic_type_is_a_cast_constant(tmp_path):
    body = "%r = tensor.extract_slice %w[0, 0] [%c1, 2] [1, 1] : tensor<4x6xi32> to tensor<?x2xi32>"
    output = fold_body(tmp_path, body, "tensor<?x2xi32>")
    assert "dense<[[0, 1]]> : tensor<1x2xi32>" in output.text
    assert (output.ops["tensor.cast"], output.ops["tensor.extract_slice"]) == (1, 0)


def test_an_unread_init_need_not_be_constant_and_its_producer_goes(tmp_path):
    body = """%init = arith.addi %x, %x : tensor<6x4xi32>
      %r = linalg.transpose ins(%w : tensor<4x6xi32>) outs(%init : tensor<6x4xi32>) permutation = [1, 0]"""
    output = fold_body(tmp_path, body, "tensor<6x4xi32>", "%x: tensor<6x4xi32>")
    output.assert_returns(W.T)
    assert output.ops["arith.addi"] == 0


def test_an_init_with_effects_stays(tmp_path):
    body = """%init = "npu.allocate"() : () -> tensor<6x4xi32>
      %r = linalg.transpose ins(%w : tensor<4x6xi32>) outs(%init : tensor<6x4xi32>) permutation = [1, 0]"""
    output = fold_body(tmp_path, body, "tensor<6x4xi32>")
    output.assert_returns(W.T)
    assert output.ops["npu.allocate"] == 1


def test_an_init_that_is_read_must_be_constant(tmp_path):
    body = """%r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>],
        iterator_types = ["parallel", "parallel"]} ins(%w : tensor<4x6xi32>) outs(%x : tensor<4x6xi32>) {
        ^bb0(%a: i32, %out: i32): linalg.yield %out : i32 } -> tensor<4x6xi32>"""
    assert fold_body(tmp_path, body, "tensor<4x6xi32>", "%x: tensor<4x6xi32>").ops["linalg.generic"] == 1


def test_blocks_in_any_order(tmp_path):
    body = """cf.br ^first
    ^second:
      %t = tensor.extract_slice %flat[1] [2] [1] : tensor<24xi32> to tensor<2xi32>
      cf.br ^last(%t : tensor<2xi32>)
    ^first:
      %flat = tensor.collapse_shape %w [[0, 1]] : tensor<4x6xi32> into tensor<24xi32>
      cf.br ^second
    ^last(%r: tensor<2xi32>):"""
    output = fold_body(tmp_path, body, "tensor<2xi32>")
    assert "dense<[1, 2]>" in output.text
    assert not output.blobs


@pytest.mark.parametrize("element", ["i1", "i4", "i17", "i24", "i128", "index", "f4E2M1FN", "tf32", "complex<i8>"])
def test_unusual_element_types(tmp_path, element):
    zero, one = ("(0, 0)", "(1, 1)") if "complex" in element else ("0.0", "1.0") if "f" in element else "01"
    mask = np.random.default_rng(0).integers(0, 2, (20, 30))

    def literal(mask):
        rows = ", ".join(f"[{', '.join(one if bit else zero for bit in row)}]" for row in mask)
        return f"arith.constant dense<[{rows}]> : tensor<{len(mask)}x{len(mask.T)}x{element}>"

    type = f"tensor<30x20x{element}>"
    text = f"""func.func @main() -> ({type}, {type}) {{
      %w = {literal(mask)}
      %expected = {literal(mask.T)}
      %t = linalg.transpose ins(%w : tensor<20x30x{element}>) outs(%expected : {type}) permutation = [1, 0]
      return %t, %expected : {type}, {type}
    }}"""
    output = fold(tmp_path, text, outline_constants=True)
    assert output.results[0] == output.results[1]
    assert bool(output.blobs) == (element not in ("i1", "i4", "i17", "f4E2M1FN", "tf32"))


def test_huge_splats_allocate_nothing(tmp_path):
    text = """func.func @main() -> tensor<2000002x3000000xf32> {
      %x = arith.constant 1.5 : f32
      %w = arith.constant dense<1.5> : tensor<3000000x1000000xf32>
      %e = tensor.empty() : tensor<1000000x3000000xf32>
      %t = linalg.transpose ins(%w : tensor<3000000x1000000xf32>) outs(%e : tensor<1000000x3000000xf32>)
          permutation = [1, 0]
      %p = tensor.pad %t low[1, 0] high[0, 0] { ^bb0(%i: index, %j: index): tensor.yield %x : f32 }
          : tensor<1000000x3000000xf32> to tensor<1000001x3000000xf32>
      %r = tensor.concat dim(0) %p, %p
          : (tensor<1000001x3000000xf32>, tensor<1000001x3000000xf32>) -> tensor<2000002x3000000xf32>
      return %r : tensor<2000002x3000000xf32>
    }"""
    assert "dense<1.500000e+00> : tensor<2000002x3000000xf32>" in fold(tmp_path, text).text


@pytest.mark.parametrize("last", [0.0, -0.0])
def test_a_result_is_a_splat_only_if_every_bit_agrees(tmp_path, last):
    builder, array = Builder(), np.zeros((700, 900), "f4")
    array[-1, -1] = last
    value = builder.transpose(builder.resource(array))
    output = fold(tmp_path, builder.text(value))
    output.assert_returns(value.array)
    assert bool(output.blobs) == np.signbit(last)


@pytest.mark.parametrize("kind", ["transposes", "pads", "insertions", "self-insertions"])
def test_trees_deeper_than_any_stack(tmp_path, kind):
    builder = Builder()
    value = builder.resource(random_bits((9, 9)))
    for step in range(1500):
        if kind == "transposes":
            value = builder.transpose(value)
        elif kind == "pads":
            padded = builder.pad(builder.transpose(value), [1, 0], [0, 0], np.array(step, "f4"))
            value = builder.slice(padded, [step % 2, 0], [9, 9], [1, 1])
        elif kind == "insertions":
            value = builder.insert(builder.inline(random_bits((2, 2), seed=step)), value, [step % 7, step % 5], [1, 2])
        else:
            value = builder.insert(builder.slice(value, [0, step % 2], [8, 8], [1, 1]), value, [1, 0], [1, 1])
    fold(tmp_path, builder.text(value)).assert_returns(value.array)
