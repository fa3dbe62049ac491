"""StableHLO, CHLO, TOSA, torch and tm_tensor, against NumPy."""

import math

import numpy as np
import pytest

from tests.support.builder import blob_text, random_bits, trailer
from tests.support.floats import NARROW
from tests.support.folding import fold
from tests.support.ops import fold_on_both_engines

W = np.array([[3, -1, 4, 1, -5], [9, 2, 6, 5, 2], [5, 8, -9, 7, 9]], "i4")
T = "tensor<3x5xi32>"


def module(body, result, constant=f"stablehlo.constant dense_resource<w> : {T}", data=W):
    return f"func.func @main() -> {result} {{\n%w = {constant}\n{body}\nreturn %r : {result}\n}}\n" + trailer(
        w=blob_text(data)
    )


def scattered(rows):
    result = W.copy()
    for row, update in zip(rows, W, strict=True):
        if 0 <= row < 3:
            result[row] += update
    return result


SUM = (
    "^bb0(%a: tensor<i32>, %b: tensor<i32>): %s = stablehlo.add %a, %b : tensor<i32>\nstablehlo.return %s : tensor<i32>"
)
BRANCHES = f"({{ stablehlo.return %w : {T} }}, {{ %n = stablehlo.negate %w : {T}\nstablehlo.return %n : {T} }})"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"%r = stablehlo.reverse %w, dims = [1] : {T}", W[:, ::-1]),
        (
            f"""%c = stablehlo.constant dense<3> : tensor<i32>
            %r = chlo.broadcast_multiply %w, %c : ({T}, tensor<i32>) -> {T}""",
            3 * W,
        ),
        (
            f"""%u = stablehlo.convert %w : ({T}) -> tensor<3x5xui8>
            %r = stablehlo.convert %u : (tensor<3x5xui8>) -> {T}""",
            W % 256,
        ),
        (
            f"""%i = stablehlo.iota dim = 1 : {T}
            %keys, %r = "stablehlo.sort"(%w, %i) <{{dimension = 1 : i64, is_stable = true}}> ({{
              ^bb0(%a: tensor<i32>, %b: tensor<i32>, %c: tensor<i32>, %d: tensor<i32>):
                %more = stablehlo.compare GT, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
                stablehlo.return %more : tensor<i1>
            }}) : ({T}, {T}) -> ({T}, {T})""",
            np.argsort(-W, kind="stable"),
        ),
        (
            f"""%at = stablehlo.constant dense<[[2], [7], [2]]> : tensor<3x1xui8>
            %r = "stablehlo.scatter"(%w, %at, %w) <{{scatter_dimension_numbers = #stablehlo.scatter<
                update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0],
                index_vector_dim = 1>}}> ({{ {SUM} }}) : ({T}, tensor<3x1xui8>, {T}) -> {T}""",
            scattered([2, 7, 2]),
        ),
        (
            f"""%one = stablehlo.constant dense<1> : tensor<i32>
            %limit = stablehlo.constant dense<8> : tensor<i32>
            %n, %r = stablehlo.while(%i = %one, %x = %w) : tensor<i32>, {T} cond {{
              %go = stablehlo.compare LT, %i, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>
              stablehlo.return %go : tensor<i1>
            }} do {{
              %j = stablehlo.add %i, %i : tensor<i32>
              %y = stablehlo.add %x, %w : {T}
              stablehlo.return %j, %y : tensor<i32>, {T}
            }}""",
            4 * W,
        ),
        (
            f"%p = stablehlo.constant dense<true> : tensor<i1>\n"
            f'%r = "stablehlo.if"(%p) {BRANCHES} : (tensor<i1>) -> {T}',
            W,
        ),
        (
            f"%p = stablehlo.constant dense<-4> : tensor<i32>\n"
            f'%r = "stablehlo.case"(%p) {BRANCHES} : (tensor<i32>) -> {T}',
            -W,
        ),
    ],
    ids=range(8),
)
def test_stablehlo(tmp_path, body, expected):
    output = fold_on_both_engines(tmp_path, module(body, T))
    output.assert_returns(expected.astype("i4"))
    assert set(output.ops) == {"builtin.module", "func.func", "stablehlo.constant", "func.return"}


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ("tensor<3x5x4xi8>", W.view("i1")),
        ("tensor<3x5x8xui4>", np.stack([W.view("u1") & 15, W.view("u1") >> 4], axis=-1)),
        ("tensor<3x5xf32>", W),
    ],
)
def test_bitcasts_there_and_back(tmp_path, result, expected):
    there = f"%r = stablehlo.bitcast_convert %w : ({T}) -> {result}"
    fold(tmp_path, module(there, result)).assert_returns(expected)
    back = f"{there.replace('%r', '%t')}\n%r = stablehlo.bitcast_convert %t : ({result}) -> {T}"
    fold(tmp_path, module(back, T)).assert_returns(W)


def test_chlo_functions_are_not_approximated(tmp_path):
    x, type = np.linspace(-5, 9, 99, dtype="f4"), "tensor<99xf32>"
    text = module(f"%r = chlo.erfc %w : {type} -> {type}", type, f"stablehlo.constant dense_resource<w> : {type}", x)
    fold(tmp_path, text).assert_returns(np.array([math.erfc(value) for value in x], "f4"))


@pytest.mark.parametrize(
    "body",
    [
        f"%r = stablehlo.optimization_barrier %w : {T}",
        f"%r = stablehlo.custom_call @abs(%w) : ({T}) -> {T}",
        f"""%low = stablehlo.constant dense<0> : tensor<i32>
        %shape = stablehlo.constant dense<[3, 5]> : tensor<2xi64>
        %r = stablehlo.rng %low, %low, %shape, distribution = UNIFORM
            : (tensor<i32>, tensor<i32>, tensor<2xi64>) -> {T}""",
    ],
)
def test_stablehlo_that_must_stay(tmp_path, body):
    assert fold(tmp_path, module(body, T)).reasons == ["unsupported"]


def test_tosa_with_constant_operands_and_shapes(tmp_path):
    body = f"""%shift = "tosa.const"() <{{values = dense<1> : tensor<1xi8>}}> : () -> tensor<1xi8>
      %m = tosa.mul %w, %w, %shift : ({T}, {T}, tensor<1xi8>) -> {T}
      %shape = tosa.const_shape {{values = dense<[5, 3]> : tensor<2xindex>}} : () -> !tosa.shape<2>
      %r = tosa.reshape %m, %shape : ({T}, !tosa.shape<2>) -> tensor<5x3xi32>"""
    constant = f'"tosa.const"() <{{values = dense_resource<w> : {T}}}> : () -> {T}'
    output = fold_on_both_engines(tmp_path, module(body, "tensor<5x3xi32>", constant))
    output.assert_returns((W * W + 1) >> 1)
    assert set(output.ops) == {"builtin.module", "func.func", "tosa.const", "func.return"}


def torch_module(body, result, data, element):
    sizes = list(map(str, data.shape))
    literal = f"torch.vtensor.literal(dense_resource<w> : tensor<{'x'.join([*sizes, element])}>)"
    constants = "%c0 = torch.constant.int 0\n%c1 = torch.constant.int 1\n%none = torch.constant.none\n"
    type = f"!torch.vtensor<[{','.join(sizes)}],{element}>"
    return module(constants + body.replace("TYPE", type), result.replace("TYPE", type), f"{literal} : {type}", data)


def test_a_torch_layout_chain_moves_bits_and_its_lists_go(tmp_path):
    data, result = random_bits((40, 30), "bf16"), "!torch.vtensor<[60,40],bf16>"
    body = f"""%t = torch.aten.transpose.int %w, %c0, %c1 : TYPE, !torch.int, !torch.int -> !torch.vtensor<[30,40],bf16>
      %list = torch.prim.ListConstruct %t, %t
          : (!torch.vtensor<[30,40],bf16>, !torch.vtensor<[30,40],bf16>) -> !torch.list<vtensor>
      %r = torch.aten.cat %list, %c0 : !torch.list<vtensor>, !torch.int -> {result}"""
    output = fold(tmp_path, torch_module(body, result, data, "bf16"))
    output.assert_returns(np.concatenate([data.T, data.T]))
    assert (output.report.folded[0].engine, len(output.blobs), output.ops["torch.prim.ListConstruct"]) == (
        "layout",
        1,
        0,
    )


def test_torch_sums_bf16_without_sticking(tmp_path):
    body = "%r = torch.aten.sum %w, %none : TYPE, !torch.none -> !torch.vtensor<[],bf16>"
    text = torch_module(body, "!torch.vtensor<[],bf16>", np.ones(1024, NARROW["bf16"]), "bf16")
    fold(tmp_path, text).assert_returns(np.array(1024, NARROW["bf16"]))


def test_a_torch_result_of_dynamic_type(tmp_path):
    result = "!torch.vtensor<[?,?],si32>"
    output = fold(tmp_path, torch_module(f"%r = torch.aten.abs %w : TYPE -> {result}", result, W, "si32"))
    assert "tensor<3x5xsi32>) : !torch.vtensor<[3,5],si32>" in output.text
    assert output.ops["torch.tensor_static_info_cast"] == 1


@pytest.mark.parametrize("first", [1.0, np.nan])
def test_a_torch_op_that_mishandles_nan_folds_only_without(tmp_path, first):
    body = "%r = torch.aten.clamp %w, %c0, %c1 : TYPE, !torch.int, !torch.int -> TYPE"
    output = fold(tmp_path, torch_module(body, "TYPE", np.array([first, -3, 0.5], "f4"), "f32"))
    if first == 1:
        output.assert_returns(np.array([1, 0, 0.5], "f4"))
    else:
        assert output.reasons == ["unsupported"]


def test_a_torch_sort_of_a_computed_operand(tmp_path):
    body = """%no = torch.constant.bool false
      %r, %order = torch.aten.sort %w, %c1, %no : TYPE, !torch.int, !torch.bool -> TYPE, !torch.vtensor<[3,5],si64>"""
    fold(tmp_path, torch_module(body, "TYPE", W.astype("u1"), "ui8")).assert_returns(np.sort(W.astype("u1")))


def test_tm_tensor_scan(tmp_path):
    body = f"""%out = tensor.empty() : {T}
      %sums = arith.constant dense<0> : tensor<3xi32>
      %r, %last = tm_tensor.scan dimension(1) inclusive(true) ins(%w : {T}) outs(%out, %sums : {T}, tensor<3xi32>) {{
        ^bb0(%a: i32, %b: i32):
          %s = arith.addi %a, %b : i32
          tm_tensor.yield %s : i32
      }} -> {T}, tensor<3xi32>"""
    output = fold_on_both_engines(tmp_path, module(body, T, f"arith.constant dense_resource<w> : {T}"))
    output.assert_returns(W.cumsum(axis=1, dtype="i4"))
