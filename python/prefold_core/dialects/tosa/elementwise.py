"""The elementwise ops whose stock lowerings miss an overflow, a sign, a NaN or a rounding."""

from collections.abc import Callable
from functools import partial

from prefold_core.dialects.rewriting import Rule
from prefold_core.dialects.tosa.modifiers import has_mode, ignores_nan, integer
from prefold_core.dialects.tosa.writer import (
    Scalar,
    Term,
    Writer,
    bits_of,
    element_of,
    integer_range,
    is_float,
    written,
)
from prefold_core.ir.bindings import Operation


def on_elements(body: Callable[..., Term], operands: int) -> Rule:
    """The correction that applies `body(writer, op, *elements)` to the op's first operands."""
    return written(lambda w, op, *terms: w.map(terms[:operands], element_of(op.results[0]), partial(body, w, op)))


def checked(name: str) -> Rule:
    """A sum or a difference, whose integer overflow is unpredictable."""
    return on_elements(lambda w, op, a, b: w.arithmetic(name, a, b, wraps=False), 2)


def comparison(relation: str) -> Rule:
    return on_elements(lambda w, op, a, b: w.compare(relation, a, b), 2)


def _choose(relation: str, w: Writer, op: Operation, a: Term, b: Term) -> Term:
    """The first operand if the relation holds. That also says which of two zeros wins."""
    first = w.compare(relation, a, b)
    if is_float(a.element):
        first = w.op("ori", first, w.is_nan(b if ignores_nan(op) else a))
    return w.select(first, a, b)


maximum, minimum = partial(_choose, "ge"), partial(_choose, "lt")


def clamp(w: Writer, op: Operation, a: Term) -> Term:
    least, most = (w.scalar(op.attributes[name].value, a.element) for name in ("min_val", "max_val"))
    return minimum(w, op, maximum(w, op, a, least), most)


def absolute(w: Writer, op: Operation, a: Term) -> Term:
    if is_float(a.element):
        return w.op("math.absf", a)
    return w.op("maxsi", a, w.arithmetic("sub", w.scalar(0, a.element), a, wraps=False))


def negate(w: Writer, op: Operation, a: Term) -> Term:
    if is_float(a.element):
        return w.op("negf", a)
    if bits_of(a.element) >= 32:
        return w.arithmetic("sub", w.scalar(0, a.element), a, wraps=False)
    zero_points = w.scalar(integer(op.operands[1]) + integer(op.operands[2]), "i32")
    return saturated(w, w.op("subi", zero_points, w.convert(a, "i32")), a.element)


def saturated(w: Writer, a: Term, element: str) -> Term:
    return w.convert(w.clip(a, *integer_range(element)), element)


def multiply(w: Writer, op: Operation, a: Term, b: Term) -> Term:
    element, shift = element_of(op.results[0]), integer(op.operands[2])
    if not shift:
        return w.arithmetic("mul", w.convert(a, element), w.convert(b, element))
    # Halving last keeps the rounding term from overflowing.
    doubled = w.op("shrsi", w.op("muli", w.convert(a, "i64"), w.convert(b, "i64")), shift - 1)
    return w.convert(w.op("shrsi", w.op("addi", doubled, 1), 1), element, wraps=False)


def shift_right(w: Writer, op: Operation, a: Term, by: Term) -> Term:
    shifted = w.op("shrsi", a, by)
    if not op.attributes["round"].value:
        return shifted
    last_lost = w.op("andi", w.op("shrsi", a, w.op("subi", by, 1)), 1)
    return w.op("addi", shifted, w.select(w.compare("eq", by, 0), 0, last_lost))


def sigmoid(w: Writer, op: Operation, a: Term) -> Term:
    wide = w.convert(a, "f64")
    power = w.op("math.exp", w.op("negf", w.op("math.absf", wide)))  # which cannot overflow
    return w.convert(w.op("divf", w.select(w.compare("ge", wide, 0), 1, power), w.op("addf", power, 1)), a.element)


def cast(w: Writer, op: Operation, a: Term) -> Term:
    element = element_of(op.results[0])
    if element == "i1":
        return w.compare("ne", a, 0)
    if is_float(element) or not is_float(a.element):
        return w.convert(a, element)
    # The bounds that are compared are powers of two, which a float holds exactly. A NaN has no value.
    least, most = integer_range(element)
    whole = w.op("math.roundeven", a if a.element == "f64" else w.convert(a, "f32"))
    below_most = w.select(w.compare("le", whole, least), least, w.convert(whole, element))
    return w.select(w.compare("ge", whole, most + 1), most, below_most)


def scaled(w: Writer, value: Term, multiplier: Term, shift: Term, nudge: Scalar = 0) -> Term:
    """`value * multiplier / 2 ** shift` on i64, with halves rounded up."""
    half = w.op("shli", w.scalar(1, "i64"), w.op("subi", shift, 1))
    return w.op("shrsi", w.op("addi", w.op("addi", w.op("muli", value, multiplier), half), nudge), shift)


def apply_scale(w: Writer, op: Operation, *operands: Term) -> Term:
    value, multiplier, shift = (w.convert(operand, "i64") for operand in operands)
    w.require(w.compare("ge", multiplier, 0), "a multiplier that is not negative")
    w.require_within(shift, 2, 62, "a shift from 2 to 62")
    if operands[1].element == "i32":
        bound = w.op("shli", w.scalar(1, "i64"), w.op("subi", shift, 1))
        w.require_within(value, w.op("muli", bound, -1), w.op("subi", bound, 1), "a value that fits in its shift")
    nudge: Scalar = 0
    if has_mode(op, "rounding_mode", "DOUBLE_ROUND"):
        outward = w.select(w.compare("lt", value, 0), -1 << 30, w.scalar(1 << 30, "i64"))
        nudge = w.select(w.compare("le", shift, 31), 0, outward)
    return w.convert(scaled(w, value, multiplier, shift, nudge), "i32", wraps=False)


def _rescale_element(w: Writer, op: Operation, a: Term, multiplier: Term, shift: Term) -> Term:
    def side(name: str, element: str, position: int) -> tuple[str, int]:
        """An attribute says whether the side is unsigned, and with it its zero point."""
        bits, zero_point = bits_of(element), integer(op.operands[position])
        return (f"ui{bits}", zero_point % (1 << bits)) if op.attributes[name].value else (element, zero_point)

    source, input_zero = side("input_unsigned", a.element, 3)
    target, output_zero = side("output_unsigned", element_of(op.results[0]), 4)
    value = w.op("subi", w.convert(a._replace(element=source), "i64"), input_zero)
    return saturated(w, w.arithmetic("add", apply_scale(w, op, value, multiplier, shift), output_zero, False), target)


def rescale(w: Writer, op: Operation, a: Term, *modifiers: Term) -> Term:
    scales = modifiers[:2]
    if not a.sizes:
        scales = tuple(w.emit(f"tensor.collapse_shape {t} [] : {t.type} into", t.element, ()) for t in scales)
    return w.map([a, *scales], element_of(op.results[0]), partial(_rescale_element, w, op))
