"""The rules `widening`, `view` and `layout`, the presets, and the three kinds of constant."""

import numpy as np
import pytest

import prefold
from tests.support.builder import DTYPES, Builder, random_bits, tensor_type
from tests.support.folding import Output, fold
from tests.support.structured import generic, named, normal

ZERO = np.array(0, "f4")


def dequantised(b, style="generic", rows=48, columns=64):
    """i8 weights, times a scale for each row."""
    q, scale = b.resource(random_bits((rows, columns), "i8")), b.resource(normal(rows))
    whole = q.array.astype("f4")
    expected = whole * scale.array[:, None]
    if style == "arith":
        wide = b.emit(whole, f"arith.sitofp {q} to {tensor_type(whole)}")
        return b.emit(expected, f"arith.mulf {wide.name}, {b.broadcast(scale, 1, columns)}")
    body = "%f = arith.sitofp %x0 : i8 to f32\n%r = arith.mulf %f, %x1 : f32"
    return generic(b, "ij", "", [(q, "i, j"), (scale, "i")], (b.empty(expected), "i, j"), body)


def computes(folder, output, *values):
    prefold.fold_file(output.path, folder / "all.mlir", policy="all", verify=True)
    Output(folder / "all.mlir").assert_returns(*(value.array for value in values))


@pytest.mark.parametrize("style", ["generic", "arith"])
@pytest.mark.parametrize(
    "layout",
    [
        lambda b, x: b.transpose(x),
        lambda b, x: b.slice(x, [2, 1], [20, 30], [2, 2]),
        lambda b, x: b.transpose(b.reshape(x, [4, 12, 1, 64]), [3, 2, 0, 1]),
        lambda b, x: b.pack(x, [1, 0], [8, 4], [1, 0], ZERO),
        lambda b, x: b.transpose(b.transpose(x)),
    ],
)
def test_layout_changes_move_onto_the_narrow_data(tmp_path, style, layout):
    b = Builder()
    value = layout(b, dequantised(b, style))
    output = fold(tmp_path, b.text(value))
    assert not {"linalg.transpose", "linalg.pack", "tensor.reshape", "tensor.extract_slice"} & set(output.ops)
    assert (output.stored_bytes, output.reasons[-1]) == (value.array.size, "widening")
    computes(tmp_path, output, value)


@pytest.mark.parametrize(
    ("layout", "op"),
    [
        (lambda b, x: [b.reshape(x, [48 * 64])], "tensor.reshape"),
        (lambda b, x: [b.pack(x, [1], [5], [0, 1], np.array(7, "f4"))], "linalg.pack"),
        (lambda b, x: [b.transpose(x), x], "linalg.transpose"),
    ],
)
def test_a_layout_change_that_cannot_move_stays(tmp_path, layout, op):
    b = Builder()
    values = layout(b, dequantised(b))
    output = fold(tmp_path, b.text(*values))
    assert (output.ops[op], output.stored_bytes) == (1, 48 * 64)
    computes(tmp_path, output, *values)


@pytest.mark.parametrize(
    ("first", "second", "result", "body", "kept"),
    [
        ("bf16", "f32", "f32", "%r = arith.extf %x0 : bf16 to f32", True),
        ("f32", "f32", "f32", "%h = arith.truncf %x0 : f32 to f16\n%r = arith.extf %h : f16 to f32", True),
        ("bf16", "f32", "bf16", "%f = arith.extf %x0 : bf16 to f32\n%r = arith.truncf %f : f32 to bf16", False),
        ("f32", "bf16", "f32", "%s = arith.extf %x1 : bf16 to f32\n%r = arith.mulf %x0, %s : f32", False),
        (
            "i8",
            "f32",
            "f32",
            "%c = arith.trunci %x0 : i8 to i1\n%n = arith.negf %x1 : f32\n%r = arith.select %c, %x1, %n : f32",
            False,
        ),
    ],
)
def test_scales_and_predicates_are_not_narrow_data(tmp_path, first, second, result, body, kept):
    b = Builder()
    inputs = [(b.resource(normal((30, 40), first)), "i, j"), (b.resource(normal(30, second)), "i")]
    value = generic(b, "ij", "", inputs, (b.empty(np.empty((30, 40), DTYPES[result])), "i, j"), body)
    assert fold(tmp_path, b.text(value)).reasons == ["widening"] * kept


def test_a_sum_of_narrow_data_is_not_a_widening(tmp_path):
    b = Builder()
    q, body = (
        b.resource(random_bits((200, 30), "i8")),
        "%w = arith.extsi %x0 : i8 to i32\n%r = arith.addi %w, %acc : i32",
    )
    value = generic(b, "ij", "j", [(q, "i, j")], (b.inline(np.zeros(200, "i4")), "i"), body)
    fold(tmp_path, b.text(value)).assert_returns(q.array.sum(1, "i4"))


def test_views_of_live_data_stay_unless_small(tmp_path):
    b = Builder()
    t = b.transpose(b.resource(random_bits((64, 64))))
    half, corner = b.reshape(b.slice(t, [0, 0], [32, 64], [1, 1]), [2048]), b.slice(t, [0, 0], [2, 2], [1, 1])
    output = fold(tmp_path, b.text(t, half, corner))
    assert [result is not None for result in output.results] == [True, False, True]
    assert (output.stored_bytes, output.reasons) == (t.array.nbytes, ["view"])


@pytest.mark.parametrize("batched", [False, True])
def test_keep_layout_leaves_what_a_contraction_absorbs(tmp_path, batched):
    b = Builder()
    factor, other = (b.transpose(b.resource(normal((32, 32), seed=seed))) for seed in (0, 1))
    factor = b.broadcast(factor, 0, 4) if batched else factor
    x = b.emit(factor.array, f'"npu.input"() : () -> {factor.type}')
    text = b.text(named(b, "batch_matmul" if batched else "matmul", [x, factor], x, x.array), other)
    output = fold(tmp_path, text, policy="keep-layout")
    assert (output.ops["linalg.transpose"], "layout" in output.reasons) == (1, True)
    assert fold(tmp_path, text).ops["linalg.transpose"] == 0


def test_the_small_preset(tmp_path):
    b = Builder()
    splat = b.emit(np.zeros((900, 700), "f4"), "arith.constant dense<0.0> : tensor<900x700xf32>")
    values = [b.transpose(x) for x in (b.resource(normal((8, 8))), b.resource(normal((8, 9))), splat)]
    output = fold(tmp_path, b.text(*values), policy="small")
    assert [result is not None for result in output.results] == [True, False, True]


@pytest.mark.parametrize("outline", [False, True])
def test_small_resources_come_in_and_large_constants_go_out(tmp_path, outline):
    b = Builder()
    splat = b.emit(np.zeros(999, "f4"), "arith.constant dense<0.0> : tensor<999xf32>")
    values = [b.resource(normal(64)), b.resource(normal(65)), b.inline(normal(64, seed=1)), b.inline(normal(66)), splat]
    output = fold(tmp_path, b.text(*values), outline_constants=outline)
    output.assert_returns(*(value.array for value in values))
    assert sorted(map(len, output.blobs.values())) == [260, 264][: 1 + outline]


def test_a_layout_stays_if_another_constant_names_the_narrow_blob(tmp_path):
    b = Builder()
    value = b.transpose(dequantised(b))
    alias = b.emit(np.empty(48 * 64, "i1"), "arith.constant dense_resource<w0> : tensor<3072xi8>")
    output = fold(tmp_path, b.text(value, alias))
    assert (output.ops["linalg.transpose"], output.stored_bytes) == (1, 3072)


def test_an_op_keeps_its_attributes_when_a_layout_moves_past_it(tmp_path):
    b = Builder()
    text = b.text(b.transpose(dequantised(b))).replace("indexing_maps", "my.tag, indexing_maps")
    output = fold(tmp_path, text)
    assert (output.ops["linalg.transpose"], output.text.count("my.tag")) == (0, 1)


def test_merging_an_adapter_does_not_dequantise(tmp_path):
    b = Builder()
    w, left, right = dequantised(b), b.resource(normal((48, 4))), b.resource(normal((4, 64)))
    merged = b.emit(
        w.array, f"linalg.matmul ins({left.name}, {right.name} : {left.type}, {right.type}) outs({w}) -> {w.type}"
    )
    output = fold(tmp_path, b.text(merged))
    assert (output.ops["linalg.matmul"], set(output.reasons)) == (1, {"widening"})


def test_what_follows_a_forced_broadcast_folds_in_the_same_run(tmp_path):
    builder = Builder()
    wide = builder.broadcast(builder.inline(np.arange(4, dtype="f4")), 0, 40)
    builder.lines[-1] += " {prefold.fold}"
    result = builder.transpose(builder.reshape(wide, [16, 10]))
    fold(tmp_path, builder.text(result)).assert_returns(result.array)
