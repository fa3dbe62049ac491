"""CHLO, which lowers through StableHLO.

The special functions that its lowering only approximates, such as `lgamma` and `erf_inv`, have no row.
"""

from collections.abc import Sequence

from prefold_core.dialects import stablehlo
from prefold_core.dialects.core import words
from prefold_core.dialects.dialect import Dialect
from prefold_core.dialects.rewriting import Rule
from prefold_core.dialects.stablehlo.building import Builder, as_result, element_of, retyped
from prefold_core.dialects.stablehlo.elements import (
    ALL,
    BOOLEAN,
    COMPLEX,
    FLOATS,
    IEEE_FLOATS,
    INTEGERS,
    TOTALLY_ORDERED,
)
from prefold_core.dialects.stablehlo.elementwise import as_core, in_core
from prefold_core.dialects.stablehlo.limits import static_shapes
from prefold_core.dialects.stablehlo.rows import COMPLEX_LIBRARY, LIBRARY, comparison_attributes
from prefold_core.dialects.stablehlo.rows import TABLE as STABLEHLO
from prefold_core.dialects.table import ANY, Row, Table
from prefold_core.ir.bindings import Operation, Value

# Their lowerings are approximations, but the core language has each of them.
_FUNCTIONS = words("acos acosh asin asinh atan atanh cosh erf erfc sinh tan")
# Each is the StableHLO op of that name, on operands that are broadcast first.
_BROADCASTING = words(
    """add and atan2 complex divide maximum minimum multiply or power remainder select shift_left
    shift_right_arithmetic shift_right_logical subtract xor"""
)


def _trailing_axes(op: Operation) -> str | None:
    """The lowering only broadcasts as NumPy does."""
    if "broadcast_dimensions" not in op.attributes:
        return None
    low, high = sorted(operand.type.rank for operand in op.operands)
    is_trailing = list(op.attributes["broadcast_dimensions"]) == list(range(high - low, high))
    return None if is_trailing else "with broadcast_dimensions that are not the last ones"


def _broadcasting(name: str, like: Row) -> Row:
    attributes = {"broadcast_dimensions": ANY, **(comparison_attributes("chlo") if name == "compare" else {})}
    limits = [static_shapes, _trailing_axes, *like.limits]
    return Row(f"chlo.broadcast_{name}", like.types, attributes, limits, tolerance=like.tolerance)


def _infinity_test(direction: str) -> Rule:
    """The lowering compares with an infinity, which some types lack. `direction` compares the infinity with zero."""

    def rule(op: Operation) -> Sequence[Value]:
        build, (value,) = Builder(op), op.operands
        has_sign = build.compare(direction, value, build.filled(value, 0))
        return [build.apply("and", has_sign, in_core(op, "math.isinf", [value]))]

    return rule


def _conjugate(op: Operation) -> Sequence[Value] | None:
    """The lowering of a real number's forgets that the result may have another type."""
    return None if element_of(op.results[0]) in COMPLEX else [as_result(op, op.operands[0])]


def _ragged_dot(op: Operation) -> Sequence[Value]:
    """The lowering multiplies the other groups' rows by zero, which gives NaN where a matrix has an infinity."""
    build, (rows, matrices, sizes), result = Builder(op), op.operands, op.results[0]
    row_numbers = build.make("iota", retyped(result, "i64"), iota_dimension="0 : i64")
    start, products = build.constant([], "i64", 0), build.filled(result, 0)

    def from_start(values: Value) -> Value:
        is_reached = build.compare("GE", row_numbers, build.spread(start, row_numbers))
        return build.apply("select", is_reached, values, products)

    for group in range(sizes.type.shape[0]):
        products = from_start(build.make("dot", result.type, rows, build.entry(matrices, group)))
        start = build.apply("add", start, build.convert(build.entry(sizes, group), "i64"))
    return [from_start(build.filled(result, 0))]


def _one_factor_type(op: Operation) -> str | None:
    elements = {element_of(value) for value in (op.operands[0], op.operands[1], op.results[0])}
    return None if len(elements) == 1 else "on mixed types"


# Each group of the first factor's rows is multiplied by a matrix of its own.
RAGGED_ROWS = (
    "#chlo.ragged_dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1], "
    "lhs_ragged_dimensions = [0], rhs_group_dimensions = [0]>"
)
_NEXT_AFTER = Row("chlo.next_after", IEEE_FLOATS, limits=[static_shapes])

TABLE = Table(
    [
        *(Row(f"chlo.{name}", FLOATS, {}, (), as_core(f"math.{name}"), LIBRARY) for name in sorted(_FUNCTIONS)),
        *(_broadcasting(name, STABLEHLO[f"stablehlo.{name}"]) for name in sorted({*_BROADCASTING, "compare"})),
        _NEXT_AFTER,
        _broadcasting("next_after", _NEXT_AFTER),
        Row("chlo.conj", FLOATS | COMPLEX, correction=_conjugate),
        Row("chlo.constant", ALL, {"value": ANY}),
        Row("chlo.constant_like", ALL, {"value": ANY}, [static_shapes]),
        Row("chlo.is_inf", BOOLEAN | FLOATS, correction=_infinity_test("NE")),
        Row("chlo.is_neg_inf", BOOLEAN | FLOATS, correction=_infinity_test("LT")),
        Row("chlo.is_pos_inf", BOOLEAN | FLOATS, correction=_infinity_test("GT")),
        Row("chlo.mulhi", INTEGERS),
        Row("chlo.square", FLOATS | COMPLEX, tolerance=COMPLEX_LIBRARY),
        Row(
            "chlo.ragged_dot",
            INTEGERS | IEEE_FLOATS,
            {"ragged_dot_dimension_numbers": [RAGGED_ROWS], "precision_config": ANY},
            [static_shapes, _one_factor_type],
            _ragged_dot,
        ),
        Row("chlo.top_k", BOOLEAN | INTEGERS | TOTALLY_ORDERED, {"k": ANY, "is_stable": ANY}, [static_shapes]),
    ]
)

DIALECT = Dialect(
    name="chlo",
    constant="stablehlo.constant",
    table=TABLE,
    folds=TABLE.__contains__,
    lowering=[TABLE.correct, "func.func(chlo-legalize-to-stablehlo)", *stablehlo.DIALECT.lowering],
)
