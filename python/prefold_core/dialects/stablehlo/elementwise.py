"""Corrections of elementwise ops."""

from collections.abc import Sequence

from prefold_core.dialects.core import REGROUP_BITS
from prefold_core.dialects.rewriting import Rule, renamed
from prefold_core.dialects.stablehlo.building import Builder, bits_of, element_of
from prefold_core.dialects.stablehlo.elements import BOOLEAN, COMPLEX, FLOATS, IEEE_FLOATS, INTEGERS, SIGNED, UNSIGNED
from prefold_core.ir.bindings import Operation, Value


def add(op: Operation) -> Sequence[Value] | None:
    """The lowering adds booleans modulo two."""
    return renamed("stablehlo.or")(op) if element_of(op.results[0]) in BOOLEAN else None


def on_integers(op: Operation, name: str, *operands: Value) -> Value:
    """Apply an op of the core language, which takes only signless integers."""
    build, element = Builder(op), element_of(operands[0])
    signless = [build.convert(operand, element.removeprefix("u")) for operand in operands]
    return build.convert(build.apply(name, *signless), element)


def division(signed: str, unsigned: str) -> Rule:
    """The lowering makes up a value for a division by zero, which the specification leaves open."""

    def rule(op: Operation) -> Sequence[Value] | None:
        element = element_of(op.results[0])
        if element not in INTEGERS:
            return None
        return [as_result(op, on_integers(op, signed if element in SIGNED else unsigned, *op.operands))]

    return rule


def power(op: Operation) -> Sequence[Value] | None:
    """The lowering reads only six bits of an integer exponent."""
    build, (base, exponent) = Builder(op), op.operands
    if element_of(base) in SIGNED:
        return [as_result(op, on_integers(op, "math.ipowi", base, exponent))]
    if element_of(base) not in UNSIGNED:
        return None
    # `ipowi` takes the top bit for a sign. An odd base to the power of that bit is one, and an even base is zero.
    low = build.apply("and", exponent, build.filled(exponent, (1 << bits_of(base) - 1) - 1))
    one = build.filled(base, 1)
    factor = build.apply("select", build.compare("EQ", low, exponent), one, build.apply("and", base, one))
    return [as_result(op, build.apply("multiply", factor, on_integers(op, "math.ipowi", base, low)))]


def _complex_extreme(build: Builder, direction: str, left: Value, right: Value) -> Value:
    """Complex numbers are ordered by their real parts, and then by their imaginary ones."""

    def compare(direction: str, part: str) -> Value:
        return build.compare(direction, *(build.part(part, side) for side in (left, right)))

    wins = build.apply("select", compare("EQ", "real"), compare(direction, "imag"), compare(direction, "real"))
    return build.apply("select", wins, left, right)


def extreme(direction: str) -> Rule:
    """The lowering ignores the imaginary parts where the real ones tie."""

    def rule(op: Operation) -> Sequence[Value] | None:
        if element_of(op.results[0]) not in COMPLEX:
            return None
        return [as_result(op, _complex_extreme(Builder(op), direction, *op.operands))]

    return rule


def clamp(op: Operation) -> Sequence[Value] | None:
    """The lowering has the fault of its `maximum`, and takes unsigned integers for signed ones."""
    build, (least, value, most) = Builder(op), op.operands
    if element_of(value) in SIGNED | FLOATS:
        return None
    least, most = (bound if bound.type.rank else build.spread(bound, value) for bound in (least, most))
    if element_of(value) in COMPLEX:
        return [as_result(op, _complex_extreme(build, "LT", _complex_extreme(build, "GT", value, least), most))]
    return [as_result(op, build.apply("minimum", build.apply("maximum", value, least), most))]


def is_finite(op: Operation) -> Sequence[Value] | None:
    """The lowering compares with an infinity, which some types lack."""
    return None if element_of(op.operands[0]) in IEEE_FLOATS else renamed("math.isfinite")(op)


def logistic(op: Operation) -> Sequence[Value] | None:
    """The lowering rounds each step of this library function."""
    build, element = Builder(op), element_of(op.results[0])
    wide = "complex<f64>" if element in COMPLEX else "f64"
    if element == wide:
        return None
    return [as_result(op, build.convert(build.apply("logistic", build.convert(op.operands[0], wide)), element))]


def convert(op: Operation) -> Sequence[Value] | None:
    """The lowering of a conversion to the same type is a copy, which would pass for a change of layout."""
    return [op.operands[0]] if op.operands[0].type == op.results[0].type else None


def bitcast(op: Operation) -> Sequence[Value] | None:
    """The lowering crashes on complex types, and cannot change the width."""
    source, result = op.operands[0], op.results[0]
    if element_of(source) == element_of(result):
        return [as_result(op, source)]
    if bits_of(source) == bits_of(result):
        return None
    if 0 in result.type.shape:
        return [Builder(op).constant(result.type.shape, element_of(result), 0)]
    return renamed(REGROUP_BITS)(op)


def as_result(op: Operation, value: Value) -> Value:
    """An op's result type may know more or less of the shape than its operands' types do."""
    return value if value.type == op.results[0].type else Builder(op).make("tensor.cast", op.results[0].type, value)
