"""StableHLO and CHLO, against NumPy and literals."""

import math

import numpy as np
import pytest

from prefold_core.dialects.table import EXACT
from prefold_core.references.agreement import first_difference
from tests.support.builder import blob_text, trailer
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


def one_op(op, result, *operands, callees=""):
    """Each operand is a literal and a type, as in `[1, 2] : 2xi8`. The op sees them as %a, %b, %c and %d."""
    pairs = [operand.split(" : ") for operand in operands]
    constants = (
        f"%{n} = stablehlo.constant dense<{v}> : tensor<{t}>\n" for n, (v, t) in zip("abcd", pairs, strict=False)
    )
    signature = f"({', '.join(f'tensor<{type}>' for _, type in pairs)}) -> tensor<{result}>"
    body = f"{''.join(constants)}%r = {op} : {signature}\nreturn %r : tensor<{result}>"
    return f"{callees}\nfunc.func @main() -> tensor<{result}> {{ {body} }}"


def combining(name, element):
    type = f"tensor<{element}>"
    return f"({{ ^bb0(%x: {type}, %y: {type}): %z = stablehlo.{name} %x, %y : {type}\nstablehlo.return %z : {type} }})"


def convolution(window, groups):
    counts = f"batch_group_count = 1 : i64, feature_group_count = {groups} : i64"
    axes = "[b, 0, f]x[0, i, o]->[b, 0, f]"
    return f"stablehlo.convolution(%a, %b) dim_numbers = {axes}, window = {{{window}}} {{{counts}}}"


INFINITY, NAN, LARGEST = "0x7F800000", "0x7FC00000", 2**64 - 1
PAIR = "[(1.0, 2.0), (1.0, 5.0)] : 2xcomplex<f32>", "[(1.0, 3.0), (1.0, 4.0)] : 2xcomplex<f32>"
GATHER = "collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1"
SCATTER = "update_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 0"
RAGGED = """lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1], lhs_ragged_dimensions = [0],
    rhs_group_dimensions = [0]"""
SELECT = """({ ^bb0(%x: tensor<i32>, %y: tensor<i32>):
    %p = stablehlo.compare GE, %x, %y : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %p : tensor<i1> },"""

# Each has the op, its result's type, its operands, and its value. The stock lowering is wrong on most, or lacks them.
CORRECTED = {
    "boolean add": ("stablehlo.add %a, %b", "2xi1", ["[true, false] : 2xi1"] * 2, np.array([True, False])),
    "boolean sum": (
        f'"stablehlo.reduce"(%a, %b) {combining("add", "i1")} {{dimensions = array<i64: 0>}}',
        "i1",
        ["true : 2xi1", "false : i1"],
        np.array(True),
    ),
    "boolean dot": ("stablehlo.dot %a, %b", "i1", ["true : 2xi1"] * 2, np.array(True)),
    "unsigned dot": ("stablehlo.dot %a, %b", "i32", ["[200, 3] : 2xui8", "[2, 1] : 2xui8"], np.int32(403)),
    "promoting sum": (
        f'"stablehlo.reduce"(%a, %b) {combining("add", "i32")} {{dimensions = array<i64: 0>}}',
        "i32",
        ["200 : 2xui8", "0 : ui8"],
        np.int32(400),
    ),
    "sum of nothing": (
        f'"stablehlo.reduce"(%a, %b) {combining("add", "i32")} {{dimensions = array<i64: 0>}}',
        "2xi32",
        [" : 0x2xi32", "7 : i32"],
        np.int32([7, 7]),
    ),
    "large exponent": ("stablehlo.power %a, %b", "2xi64", ["[2, -1] : 2xi64", "[64, 65] : 2xi64"], np.int64([0, -1])),
    "unsigned exponent": (
        "stablehlo.power %a, %b",
        "2xui8",
        ["[3, 2] : 2xui8", "[201, 128] : 2xui8"],
        np.uint8([pow(3, 201, 256), 0]),
    ),
    "complex maximum": ("stablehlo.maximum %a, %b", "2xcomplex<f32>", PAIR, np.complex64([1 + 3j, 1 + 5j])),
    "complex order": ("stablehlo.compare GE, %a, %b", "2xi1", PAIR, np.array([False, True])),
    "total order": (
        "stablehlo.compare LT, %a, %b, TOTALORDER",
        "2xi1",
        [f"[-0.0, {INFINITY}] : 2xf32", f"[0.0, {NAN}] : 2xf32"],
        np.array([True, True]),
    ),
    "no infinity": ("stablehlo.is_finite %a", "2xi1", ["[448.0, 0x7F] : 2xf8E4M3FN"], np.array([True, False])),
    "no mantissa": (
        '"stablehlo.reduce_precision"(%a) {exponent_bits = 8 : i32, mantissa_bits = 0 : i32}',
        "f32",
        [f"{NAN} : f32"],
        np.float32(np.inf),
    ),
    "narrow iota": (
        '"stablehlo.iota"() {iota_dimension = 0}',
        "200xf8E5M2",
        [],
        np.arange(200.0).astype(NARROW["f8E5M2"]),
    ),
    "reversed depthwise": (
        convolution("reverse = [true]", 2),
        "1x1x2xf32",
        ["[[[1.0, 1.0], [10.0, 10.0]]] : 1x2x2xf32", "[[[2.0, 2.0]], [[1.0, 3.0]]] : 2x1x2xf32"],
        np.float32([21, 23]),
    ),
    "skipped infinity": (
        convolution("rhs_dilate = [2]", 2),
        "1x1x4xf32",
        [f"[[{[1.0] * 4}, [{', '.join([INFINITY] * 4)}], {[2.0] * 4}]] : 1x3x4xf32", "1.0 : 2x2x4xf32"],
        np.float32([6] * 4),
    ),
    "unsigned slice": (
        "stablehlo.dynamic_slice %a, %b, sizes = [1]",
        "1xi8",
        ["[1, 2] : 2xi8", f"{LARGEST} : ui64"],
        np.int8([2]),
    ),
    "unsigned update": (
        "stablehlo.dynamic_update_slice %a, %b, %c",
        "2xi8",
        ["[1, 2] : 2xi8", "9 : 1xi8", f"{LARGEST} : ui64"],
        np.int8([1, 9]),
    ),
    "unsigned gather": (
        f'"stablehlo.gather"(%a, %b) {{dimension_numbers = #stablehlo.gather<{GATHER}>, slice_sizes = array<i64: 1>}}',
        "2xi8",
        ["[1, 2, 3] : 3xi8", f"[{LARGEST}, 1] : 2xui64"],
        np.int8([3, 2]),
    ),
    "unsigned scatter": (
        f"""\"stablehlo.scatter"(%a, %b, %c) {combining("add", "i8")}
            {{scatter_dimension_numbers = #stablehlo.scatter<{SCATTER}>}}""",
        "2xi8",
        ["[1, 2] : 2xi8", f"{LARGEST} : 1xui64", "9 : 2xi8"],
        np.int8([1, 2]),
    ),
    "overlapping windows": (
        f"""\"stablehlo.select_and_scatter"(%a, %b, %c) {SELECT} {combining("add", "i32")[1:]}
            {{window_dimensions = array<i64: 2>}}""",
        "4xi32",
        ["[1, 5, 2, 3] : 4xi32", "[10, 20, 40] : 3xi32", "0 : i32"],
        np.int32([0, 30, 0, 40]),
    ),
    "empty part": ("stablehlo.concatenate %a, %b, dim = 0", "2xi8", [" : 0xi8", "[1, 2] : 2xi8"], np.int8([1, 2])),
    "largest is finite": ('"chlo.is_inf"(%a)', "i1", ["6.0 : f4E2M1FN"], np.array(False)),
    "infinity of another group": (
        f'"chlo.ragged_dot"(%a, %b, %c) {{ragged_dot_dimension_numbers = #chlo.ragged_dot<{RAGGED}>}}',
        "2x1xf32",
        ["2.0 : 2x1xf32", f"[[[3.0]], [[{INFINITY}]]] : 2x1x1xf32", "1 : 2xi32"],
        np.float32([6, np.inf]),
    ),
}


@pytest.mark.parametrize("name", CORRECTED)
def test_corrections(tmp_path, name):
    op, result, operands, expected = CORRECTED[name]
    fold(tmp_path, one_op(op, result, *operands), policy="all").assert_returns(np.asarray(expected))


@pytest.mark.parametrize("element", ["bf16", "f16", "f32", "f64"])
@pytest.mark.parametrize(
    "name", ["stablehlo.abs", "stablehlo.divide", "stablehlo.sign", "stablehlo.sqrt", "chlo.square"]
)
@np.errstate(all="ignore")
def test_real_results_are_exact_where_complex_ones_have_a_tolerance(tmp_path, name, element):
    functions = {"sign": lambda x: np.copysign(np.sign(x), x)}
    function = functions.get(short := name.partition(".")[2]) or getattr(np, short)
    edges = [0.0, -0.0, np.inf, -np.inf, np.nan, 1e-7, 1e-40, 1e-310, 6e4, 3e38, 1e308]
    dtype = NARROW.get(element) or element.replace("f", "float")
    values = np.append(edges, np.random.default_rng(0).normal(0, 9, 40)).astype(dtype)
    operands = np.meshgrid(values, values)[: 1 + (short == "divide")]
    expected, type = function(*operands), f"{len(values)}x{len(values)}x{element}"
    literals = (f'"0x{operand.tobytes().hex()}" : {type}' for operand in operands)
    text = one_op(f'"{name}"({", ".join(["%a", "%b"][: len(operands)])})', type, *literals)
    result = np.frombuffer(fold(tmp_path, text).results[0], values.dtype).reshape(expected.shape)
    assert first_difference([result], [[expected]], EXACT) is None


def test_steps_of_a_callee_do_not_cancel(tmp_path):
    type = "tensor<complex<f32>>"
    callee = f"""func.func private @f(%x: {type}, %y: {type}) -> {type} {{
      %d = stablehlo.subtract %x, %y : {type}
      %s = stablehlo.add %d, %y : {type}
      return %s : {type} }}"""
    operands = "(1.0, 1.0) : complex<f32>", "(1.0e30, 1.0e30) : complex<f32>"
    text = one_op("call @f(%a, %b)", "complex<f32>", *operands, callees=callee)
    fold(tmp_path, text).assert_returns(np.array(0, "c8"))


@pytest.mark.parametrize(
    ("name", "operands"),
    [("divide", ["1 : i8", "0 : i8"]), ("divide", ["-128 : i8", "-1 : i8"]), ("remainder", ["1 : i8", "0 : i8"])],
)
def test_integer_division_with_no_value_is_kept(tmp_path, name, operands):
    assert fold(tmp_path, one_op(f"stablehlo.{name} %a, %b", "i8", *operands)).reasons == ["undefined"]


def test_what_is_not_admitted_is_named(tmp_path):
    (kept,) = fold(tmp_path, one_op("stablehlo.cbrt %a", "2xcomplex<f32>", PAIR[0])).report.kept
    assert "'stablehlo.cbrt' on complex<f32>" in kept.explanation


@pytest.mark.parametrize(
    ("op", "result", "engine"),
    [
        ("stablehlo.transpose %a, dims = [1, 0]", "5x3xui32", "layout"),
        ("stablehlo.concatenate %a, dim = 0", "3x5xui32", "layout"),
        ("stablehlo.slice %a [0:3:2, 1:4]", "2x3xui32", "layout"),
        ("stablehlo.popcnt %a", "3x5xui32", "numpy"),
        (f'"stablehlo.reduce"(%a, %b) {combining("add", "ui32")} {{dimensions = array<i64: 0>}}', "5xui32", "numpy"),
        (
            f'"stablehlo.reduce_window"(%a, %b) {combining("add", "ui32")} {{window_dimensions = array<i64: 2, 2>}}',
            "2x4xui32",
            "numpy",
        ),
    ],
    ids=range(6),
)
def test_ops_need_no_compiler(tmp_path, op, result, engine):
    operands = [f"{abs(W).tolist()} : 3x5xui32", "0 : ui32"][: 1 + ("%b" in op)]
    assert [tree.engine for tree in fold(tmp_path, one_op(op, result, *operands)).report.folded] == [engine]
