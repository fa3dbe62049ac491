"""CHLO, which lowers through StableHLO.

The special functions that its lowering only approximates, such as `lgamma` and `erf_inv`, have no row.
"""

from collections.abc import Sequence

from prefold_core.dialects import stablehlo
from prefold_core.dialects.core import words
from prefold_core.dialects.dialect import Dialect
from prefold_core.dialects.rewriting import Rule, create, renamed
from prefold_core.dialects.stablehlo.building import Builder, bits_of, element_of
from prefold_core.dialects.stablehlo.elements import (
    ALL,
    BOOLEAN,
    COMPLEX,
    FLOATS,
    IEEE_FLOATS,
    INTEGERS,
    SIGNED,
    TOTALLY_ORDERED,
)
from prefold_core.dialects.stablehlo.elementwise import as_result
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
        return [as_result(op, build.apply("and", has_sign, build.make("math.isinf", has_sign.type, value)))]

    return rule


def _high_product(op: Operation) -> Sequence[Value]:
    """The lowering needs a type of twice the width."""
    build, element = Builder(op), element_of(op.results[0])
    factors = [build.convert(factor, f"i{bits_of(factor)}") for factor in op.operands]
    name = "arith.mulsi_extended" if element in SIGNED else "arith.mului_extended"
    _, high = create(op, name, [factors[0].type] * 2, factors)
    return [as_result(op, build.convert(high, element))]


_NEXT_AFTER = Row("chlo.next_after", IEEE_FLOATS, limits=[static_shapes])

TABLE = Table(
    [
        *(Row(f"chlo.{name}", FLOATS, {}, (), renamed(f"math.{name}"), LIBRARY) for name in sorted(_FUNCTIONS)),
        *(_broadcasting(name, STABLEHLO[f"stablehlo.{name}"]) for name in sorted({*_BROADCASTING, "compare"})),
        _NEXT_AFTER,
        _broadcasting("next_after", _NEXT_AFTER),
        Row("chlo.conj", FLOATS | COMPLEX),
        Row("chlo.constant", ALL, {"value": ANY}),
        Row("chlo.constant_like", ALL, {"value": ANY}, [static_shapes]),
        Row("chlo.is_inf", BOOLEAN | FLOATS, correction=_infinity_test("NE")),
        Row("chlo.is_neg_inf", BOOLEAN | FLOATS, correction=_infinity_test("LT")),
        Row("chlo.is_pos_inf", BOOLEAN | FLOATS, correction=_infinity_test("GT")),
        Row("chlo.mulhi", INTEGERS, correction=_high_product),
        Row("chlo.square", FLOATS | COMPLEX, tolerance=COMPLEX_LIBRARY),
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
