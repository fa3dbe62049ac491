"""Corrections of elementwise ops."""

from collections.abc import Iterable, Sequence

from prefold_core.dialects.core import REGROUP_BITS
from prefold_core.dialects.rewriting import Rule, create, renamed
from prefold_core.dialects.stablehlo.building import (
    Builder,
    as_result,
    bits_of,
    element_of,
    retyped,
    structure_of,
    tensor_of,
)
from prefold_core.dialects.stablehlo.elements import BOOLEAN, COMPLEX, FLOATS, IEEE_FLOATS, INTEGERS, SIGNED, UNSIGNED
from prefold_core.ir.bindings import Operation, Value
from prefold_core.ir.walking import attributes_of


def add(op: Operation) -> Sequence[Value] | None:
    """The lowering adds booleans modulo two."""
    return renamed("stablehlo.or")(op) if element_of(op.results[0]) in BOOLEAN else None


def in_core(op: Operation, name: str, operands: Iterable[Value], results: int = 1) -> Value:
    """The last result of an op of the core language, which takes only signless integers and equal shapes."""
    build, element, shape = Builder(op), element_of(op.results[0]), op.results[0].type.shape
    operands = [build.cast(build.convert(v, element_of(v).removeprefix("u")), shape) for v in operands]
    types = [tensor_of(shape, element.removeprefix("u"))] * results
    return build.convert(create(op, name, types, operands)[-1], element)


def as_core(name: str) -> Rule:
    return lambda op: [in_core(op, name, op.operands)]


def division(signed: str, unsigned: str) -> Rule:
    """The lowering makes up a value for a division by zero, which the specification leaves open."""

    def rule(op: Operation) -> Sequence[Value] | None:
        element = element_of(op.results[0])
        if element not in INTEGERS:
            return None
        return [in_core(op, signed if element in SIGNED else unsigned, op.operands)]

    return rule


def power(op: Operation) -> Sequence[Value] | None:
    """The lowering reads only six bits of an integer exponent."""
    build, (base, exponent) = Builder(op), op.operands
    if element_of(base) in SIGNED:
        return [in_core(op, "math.ipowi", op.operands)]
    if element_of(base) not in UNSIGNED:
        return None
    # `ipowi` takes the top bit for a sign. An odd base to the power of that bit is one, and an even base is zero.
    low = build.apply("and", exponent, build.filled(exponent, (1 << bits_of(base) - 1) - 1))
    one = build.filled(base, 1)
    factor = build.apply("select", build.compare("EQ", low, exponent), one, build.apply("and", base, one))
    return [build.apply("multiply", factor, in_core(op, "math.ipowi", [base, low]))]


def _complex_order(build: Builder, direction: str, left: Value, right: Value) -> Value:
    """Complex numbers are ordered by their real parts, and then by their imaginary ones."""

    def by(direction: str, part: str) -> Value:
        return build.compare(direction, *(build.part(part, side) for side in (left, right)))

    return build.apply("select", by("EQ", "real"), by(direction, "imag"), by(direction, "real"))


def _complex_extreme(build: Builder, direction: str, left: Value, right: Value) -> Value:
    return build.apply("select", _complex_order(build, direction, left, right), left, right)


def compare(op: Operation) -> Sequence[Value] | None:
    """The lowering finds complex numbers whose real parts tie to be both at least and at most each other."""
    direction = structure_of(op, "comparison_direction", "ComparisonDirectionAttr").value
    if element_of(op.operands[0]) not in COMPLEX or direction not in ("GE", "LE"):
        return None
    return [as_result(op, _complex_order(Builder(op), direction, *op.operands))]


def extreme(direction: str) -> Rule:
    """The lowering ignores the imaginary parts where the real ones tie."""

    def rule(op: Operation) -> Sequence[Value] | None:
        if element_of(op.results[0]) not in COMPLEX:
            return None
        return [as_result(op, _complex_extreme(Builder(op), direction, *op.operands))]

    return rule


def clamp(op: Operation) -> Sequence[Value] | None:
    """The lowering has the fault of its `maximum`."""
    build, (least, value, most) = Builder(op), op.operands
    if element_of(value) not in COMPLEX:
        return None
    least, most = (bound if bound.type.rank else build.spread(bound, value) for bound in (least, most))
    return [as_result(op, _complex_extreme(build, "LT", _complex_extreme(build, "GT", value, least), most))]


def sign(op: Operation) -> Sequence[Value] | None:
    """The specification divides as complex numbers, which differs at an infinity from dividing each part."""
    build, (value,) = Builder(op), op.operands
    if element_of(value) not in COMPLEX:
        return None
    zero, size = build.filled(value, 0), build.convert(build.part("abs", value), element_of(value))
    quotient = build.apply("divide", value, size)
    return [as_result(op, build.apply("select", build.compare("EQ", value, zero), zero, quotient))]


def is_finite(op: Operation) -> Sequence[Value] | None:
    """The lowering compares with an infinity, which some types lack."""
    return None if element_of(op.operands[0]) in IEEE_FLOATS else as_core("math.isfinite")(op)


def reduce_precision(op: Operation) -> None:
    """A format with no mantissa has no NaN. The interpreter gives an infinity for one, and the lowering does not."""
    if op.attributes["mantissa_bits"].value:
        return
    build, (value,) = Builder(op), op.operands
    infinity = build.apply("divide", build.filled(value, 1), build.filled(value, 0))
    op.operands[0] = build.apply("select", build.compare("NE", value, value), infinity, value)


def logistic(op: Operation) -> Sequence[Value] | None:
    """The lowering rounds each step of this library function."""
    build, element = Builder(op), element_of(op.results[0])
    wide = "complex<f64>" if element in COMPLEX else "f64"
    if element == wide:
        return None
    return [as_result(op, build.convert(build.apply("logistic", build.convert(op.operands[0], wide)), element))]


def iota(op: Operation) -> Sequence[Value] | None:
    """The lowering counts in a signed integer that is only as wide as the float."""
    build, result = Builder(op), op.results[0]
    length = result.type.shape[op.attributes["iota_dimension"].value]
    if element_of(result) not in FLOATS or 0 <= length <= 1 << bits_of(result) - 1 or bits_of(result) >= 32:
        return None
    counted = build.make(op.name, retyped(result, "i64"), *op.operands, **attributes_of(op))
    return [build.convert(counted, element_of(result))]


def bitcast(op: Operation) -> Sequence[Value] | None:
    """The lowering crashes on complex types, and cannot change the width."""
    source, result = op.operands[0], op.results[0]
    if element_of(source) == element_of(result):
        return [as_result(op, source)]
    return None if bits_of(source) == bits_of(result) else renamed(REGROUP_BITS)(op)
