"""Whatever read the input can read the output."""

import numpy as np
import pytest

import prefold
from tests.support.builder import Builder, blob_text, random_bits, trailer
from tests.support.folding import fold, run

W = random_bits((20, 30))
FORMS = [(source, target) for source in (".mlir", ".mlirbc") for target in (".mlir", ".mlirbc")]


def transposed(stored):
    b = Builder()
    return b.text(b.transpose(getattr(b, stored)(W)), getattr(b, stored)(W[:10]))


@pytest.mark.parametrize(("source", "target"), FORMS)
@pytest.mark.parametrize(
    ("stored", "options", "resources"),
    [
        ("inline", {}, 0),
        ("resource", {}, 2),
        ("inline", {"outline_constants": True}, 2),
        ("resource", {"inline_constants": True}, 0),
    ],
)
def test_results_are_stored_as_the_input_or_the_option_says(tmp_path, source, target, stored, options, resources):
    output = fold(tmp_path, transposed(stored), source, target, **options)
    output.assert_returns(W.T, W[:10])
    assert (len(output.blobs), output.text.count("dense_resource")) == (resources, resources)


def test_constants_cannot_be_both_inlined_and_outlined(tmp_path):
    with pytest.raises(ValueError, match="not both"):
        fold(tmp_path, transposed("inline"), inline_constants=True, outline_constants=True)


def test_inlining_reaches_any_op_and_warns_of_what_has_to_stay(tmp_path):
    text = """"npu.table"() {data = dense_resource<a> : tensor<20x30xf32>} : () -> ()
      "npu.table"() {data = dense_resource<packed> : tensor<8xi4>} : () -> ()"""
    output = fold(
        tmp_path, text + trailer(a=blob_text(W), packed=blob_text(np.arange(4, dtype="u1"))), inline_constants=True
    )
    assert (list(output.blobs), W.tobytes().hex().upper() in output.text) == (["packed"], True)
    assert ["'packed' stays a resource" in warning for warning in output.report.warnings] == [True]


@pytest.mark.parametrize("target", [".mlir", ".mlirbc"])
def test_an_empty_resource_with_alignment_zero(tmp_path, target):
    text = """func.func @main() -> tensor<0xf32> {
      %e = arith.constant dense_resource<e> : tensor<0xf32> return %e : tensor<0xf32> }"""
    assert fold(tmp_path, text + trailer(e='"0x00000000"'), target=target).ops["arith.constant"] == 1


def test_bytecode_with_an_unknown_ops_properties_gets_a_warning(tmp_path):
    for braces, is_warned in ("<{by = 2}>", True), ("{by = 2}", False):
        (tmp_path / "in.mlir").write_text(f'\n"npu.rotate"() {braces} : () -> ()')
        said = run(tmp_path / "in.mlir", "-o", tmp_path / "out.mlirbc").stderr
        assert ("in.mlir:2:1: warning: a tool that knows 'npu.rotate'" in said, "write text" in said) == (
            is_warned,
        ) * 2
        assert "warning" not in run(tmp_path / "in.mlir").stderr


PACKED, HALVES = "tensor<4096xi8>", "tensor<8192xi8>"


def nibbles(body, result, data):
    splats = f"%mask = arith.constant dense<15> : {PACKED} %four = arith.constant dense<4> : {PACKED}"
    head = f"func.func @main() -> {result} {{ %w = arith.constant dense_resource<w> : tensor<{data.size}xi8> {splats}"
    return f"{head}\n{body}\nreturn %r : {result} }}" + trailer(w=blob_text(data))


def test_packed_fields_stay_packed(tmp_path):
    data = random_bits(4096, "i8")
    body = f"""%low = arith.andi %w, %mask : {PACKED} %high = arith.shrui %w, %four : {PACKED}
      %r = tensor.concat dim(0) %low, %high : ({PACKED}, {PACKED}) -> {HALVES}"""
    output = fold(tmp_path, nibbles(body, HALVES, data))
    assert (output.stored_bytes, set(output.reasons)) == (4096, {"widening"})
    unpacked = np.concatenate([data & 15, data.view("u1") >> 4]).astype("i1")
    fold(tmp_path, nibbles(body, HALVES, data), policy=prefold.Policy(widening=False)).assert_returns(unpacked)


def test_packing_fields_folds(tmp_path):
    data = random_bits(8192, "i8")
    body = f"""%even = tensor.extract_slice %w[0][4096][2] : {HALVES} to {PACKED}
      %odd = tensor.extract_slice %w[1][4096][2] : {HALVES} to {PACKED}
      %low = arith.andi %even, %mask : {PACKED} %high = arith.shli %odd, %four : {PACKED}
      %r = arith.ori %low, %high : {PACKED}"""
    fold(tmp_path, nibbles(body, PACKED, data)).assert_returns(data[::2] & 15 | data[1::2] << 4)


@pytest.mark.parametrize("splits", [False, True])
@pytest.mark.parametrize("blobs", [{}, {"w": blob_text(np.arange(4, dtype="u1"))}], ids=["no data", "packed"])
def test_inlining_warns_of_each_kind_of_resource_that_stays(tmp_path, splits, blobs):
    text = '"npu.table"() {data = dense_resource<w> : tensor<8xi4>} : () -> ()' + (trailer(**blobs) if blobs else "")
    output = fold(tmp_path, text, inline_constants=True, split_input_file=splits)
    assert ["'w' stays a resource" in warning for warning in output.report.warnings] == [True]


def test_signed_fields_stay_packed(tmp_path):
    type = "tensor<64x64xi8>"
    text = f"""func.func @main() -> ({type}, {type}) {{
      %w = arith.constant dense_resource<w> : {type}
      %four = arith.constant dense<4> : {type}
      %high = arith.shrsi %w, %four : {type}
      %raised = arith.shli %w, %four : {type}
      %low = arith.shrsi %raised, %four : {type}
      return %high, %low : {type}, {type}
    }}"""
    output = fold(tmp_path, text + trailer(w=blob_text(np.arange(4096).astype("u1"))))
    assert (output.stored_bytes, set(output.reasons)) == (4096, {"widening"})
