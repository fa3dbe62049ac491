"""TOSA: each kind of fault in its stock lowering, against literals and NumPy."""

import numpy as np
import pytest

from tests.support.builder import blob_text, trailer
from tests.support.floats import NARROW
from tests.support.folding import fold
from tests.support.ops import fold_on_both_engines

INF, NAN, LEAST = "0xFF800000", "0x7FC00000", -(1 << 31)  # the infinity is negative
PROPAGATE, IGNORE = (f"nan_mode = #tosa.nan_mode<{mode}>" for mode in ("PROPAGATE", "IGNORE"))
POOL = "kernel = array<i64: 1, 2>, stride = array<i64: 1, 1>, pad = array<i64: 0, 0, 1, 0>"
CONVOLUTION = "acc_type = f32, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 1, 0>"
RESCALE = """scale32 = true, per_channel = false, input_unsigned = false, output_unsigned = false,
    rounding_mode = #tosa.rounding_mode<SINGLE_ROUND>"""
ZERO = "0.0", "1xf32"


def constant(name, values, type):
    return f'%{name} = "tosa.const"() <{{values = dense<{values}> : tensor<{type}>}}> : () -> tensor<{type}>\n'


def function(body, result):
    return f"func.func @main() -> tensor<{result}> {{\n{body}\nreturn %r : tensor<{result}>\n}}\n"


def one_op(name, operands, attributes, result):
    """Each operand is its values and its type."""
    constants = "".join(constant(n, *operand) for n, operand in enumerate(operands))
    names, types = ", ".join(f"%{n}" for n in range(len(operands))), ", ".join(f"tensor<{t}>" for _, t in operands)
    properties = f"<{{{attributes}}}>" * bool(attributes)
    return function(f'{constants}%r = "tosa.{name}"({names}) {properties} : ({types}) -> tensor<{result}>', result)


def f32(*values):
    return np.array(values, "f4")


@pytest.mark.parametrize(
    ("name", "operands", "attributes", "result", "expected"),
    [
        ("reduce_max", [(INF, "2xf32")], f"axis = 0 : i32, {PROPAGATE}", "1xf32", f32(-np.inf)),
        ("reduce_max", [(f"[{NAN}, {INF}]", "2xf32")], f"axis = 0 : i32, {IGNORE}", "1xf32", f32(-np.inf)),
        ("reduce_min", [("0x7F800000", "2xf32")], "axis = 0 : i32", "1xf32", f32(np.inf)),
        ("max_pool2d", [(INF, "1x1x2x1xf32")], POOL, "1x1x2x1xf32", f32(-np.inf, -np.inf)),
        ("argmax", [(f"[{INF}, -3.40282347e38]", "2xf32")], "axis = 0 : i32", "i32", np.int32(1)),
        ("argmax", [(f"[{NAN}, {INF}]", "2xf32")], f"axis = 0 : i32, {IGNORE}", "i32", np.int32(1)),
        ("reduce_max", [("[200, 3]", "2xui8")], "axis = 0 : i32", "1xui8", np.uint8(200)),
        ("maximum", [("200", "ui8"), ("3", "ui8")], "", "ui8", np.uint8(200)),
        ("maximum", [("-0.0", "f32"), ("0.0", "f32")], "", "f32", f32(-0.0)),
        ("cast", [("200", "ui8")], "", "i32", np.int32(200)),
        ("cast", [("[-3.0, 200.5, 300.0]", "3xf32")], "", "3xui8", np.array([0, 200, 255], "u1")),
        ("cast", [("[0xFC00, 0x7C00]", "2xf16")], "", "2xi32", np.array([LEAST, ~LEAST], "i4")),
        ("arithmetic_right_shift", [("7", "2xi8"), ("[0, 1]", "2xi8")], "round = true", "2xi8", np.array([7, 4], "i1")),
        ("negate", [("-32768", "1xi16"), *[("0", "1xi16")] * 2], "", "1xi16", np.int16(32767)),
        ("reduce_sum", [("1.0", "1024xbf16")], "axis = 0 : i32", "1xbf16", np.array(1024, NARROW["bf16"])),
        ("sigmoid", [("-100.0", "f32")], "", "f32", f32(np.exp(-100))),
        (
            "matmul",
            [("1.0", "1x1x1024xbf16"), ("1.0", "1x1024x1xbf16"), *[("0.0", "1xbf16")] * 2],
            "",
            "1x1x1xbf16",
            np.array(1024, NARROW["bf16"]),
        ),
        (
            "conv2d",
            [("2.0", "1x1x1x1xf32"), (f"[[[[{INF}], [3.0]]]]", "1x1x2x1xf32"), ZERO, ZERO, ZERO],
            CONVOLUTION,
            "1x1x1x1xf32",
            f32(6),
        ),
    ],
)
def test_corrected_values(tmp_path, name, operands, attributes, result, expected):
    fold(tmp_path, one_op(name, operands, attributes, result), policy="all").assert_returns(expected)


@pytest.mark.parametrize(
    ("name", "operands", "attributes", "result"),
    [
        ("add", [(LEAST, "i32"), ("-1", "i32")], "", "i32"),
        ("abs", [(LEAST, "i32")], "", "i32"),
        ("reduce_sum", [(LEAST, "2xi32")], "axis = 0 : i32", "1xi32"),
        ("mul", [(LEAST, "1xi32"), ("8", "1xi32"), ("1", "1xi8")], "", "1xi32"),
        ("cast", [(NAN, "f32")], "", "i8"),
        ("rescale", [("99", "1xi8"), ("5", "1xi32"), ("3", "1xi8"), *[("0", "1xi8")] * 2], RESCALE, "1xi8"),
        ("scatter", [("0", "1x3x1xi8"), ("1", "1x2xi32"), ("[[[4], [5]]]", "1x2x1xi8")], "", "1x3x1xi8"),
    ],
)
def test_unpredictable_results_are_kept(tmp_path, name, operands, attributes, result):
    output = fold(tmp_path, one_op(name, operands, attributes, result), policy="all")
    assert output.results == [None]
    assert output.reasons in (["undefined"], ["assert"])


def test_what_is_not_admitted_is_named(tmp_path):
    (tree,) = fold(tmp_path, one_op("abs", [("200", "ui8")], "", "ui8")).report.kept
    assert "'tosa.abs' on ui8" in tree.explanation


def test_folders_do_not_see_into_a_region(tmp_path):
    """MLIR's folders take the reciprocal of a reciprocal for the number itself."""
    type, x = "tensor<3xf32>", f32(1e-39, 49, 0.9)
    branch = f"""{{ ^bb0(%a: {type}):
        %b = tosa.reciprocal %a : ({type}) -> {type}
        %c = tosa.reciprocal %b : ({type}) -> {type}
        tosa.yield %c : {type} }}"""
    body = constant("p", "true", "1xi1") + constant("x", "[1.0e-39, 49.0, 0.9]", "3xf32")
    body += f'%r = "tosa.cond_if"(%p, %x) ({branch}, {branch}) : (tensor<1xi1>, {type}) -> {type}'
    with np.errstate(over="ignore"):
        fold(tmp_path, function(body, "3xf32")).assert_returns(1 / (1 / x))


def test_dynamic_shapes_broadcast(tmp_path):
    body = constant("a", "[[1, 2, 3]]", "1x3xi32") + constant("b", "[[10], [20]]", "2x1xi32")
    body += """%c = tosa.abs %a : (tensor<1x3xi32>) -> tensor<?x?xi32>
      %d = tosa.abs %b : (tensor<2x1xi32>) -> tensor<?x1xi32>
      %e = tosa.add %c, %d : (tensor<?x?xi32>, tensor<?x1xi32>) -> tensor<?x?xi32>
      %r = "tosa.reduce_sum"(%e) <{axis = 1 : i32}> : (tensor<?x?xi32>) -> tensor<2x1xi32>"""
    fold(tmp_path, function(body, "2x1xi32")).assert_returns(np.array([36, 66], "i4"))


def test_a_scale_inside_a_structured_op(tmp_path):
    body = """%x = arith.constant dense<[5, -7]> : tensor<2xi32>
      %m = arith.constant 1073741824 : i32
      %s = arith.constant 31 : i8
      %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
          outs(%x : tensor<2xi32>) {
        ^bb0(%a: i32):
          %b = "tosa.apply_scale"(%a, %m, %s) <{rounding_mode = #tosa.rounding_mode<SINGLE_ROUND>}>
              : (i32, i32, i8) -> i32
          linalg.yield %b : i32
      } -> tensor<2xi32>"""
    fold(tmp_path, function(body, "2xi32")).assert_returns(np.array([3, -3], "i4"))


def test_constant_operands_and_shapes(tmp_path):
    w, type = np.arange(-7, 8, dtype="i4"), "tensor<3x5xi32>"
    body = f"""%w = "tosa.const"() <{{values = dense_resource<w> : {type}}}> : () -> {type}
      {constant("shift", 1, "1xi8")}
      %m = tosa.mul %w, %w, %shift : ({type}, {type}, tensor<1xi8>) -> {type}
      %shape = tosa.const_shape {{values = dense<[5, 3]> : tensor<2xindex>}} : () -> !tosa.shape<2>
      %r = tosa.reshape %m, %shape : ({type}, !tosa.shape<2>) -> tensor<5x3xi32>"""
    output = fold_on_both_engines(tmp_path, function(body, "5x3xi32") + trailer(w=blob_text(w)))
    output.assert_returns((w * w + 1) >> 1)
    assert set(output.ops) == {"builtin.module", "func.func", "tosa.const", "func.return"}


@pytest.mark.parametrize(
    ("name", "operands", "attributes", "result", "engine"),
    [
        ("transpose", [("[[1, 2], [3, 4]]", "2x2xui8")], "perms = array<i32: 1, 0>", "2x2xui8", "layout"),
        ("concat", [("[1, 2]", "2xui8"), ("3", "1xui8")], "axis = 0 : i32", "3xui8", "layout"),
        ("add", [("[1, 2]", "2xi32"), ("3", "1xi32")], "", "2xi32", "numpy"),
        ("max_pool2d", [("[[[[1], [2]]]]", "1x1x2x1xi8")], POOL, "1x1x2x1xi8", "numpy"),
    ],
)
def test_the_cheapest_engine_is_used(tmp_path, name, operands, attributes, result, engine):
    assert [tree.engine for tree in fold(tmp_path, one_op(name, operands, attributes, result)).report.folded] == [
        engine
    ]
