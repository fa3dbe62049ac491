"""Cases of TOSA's elementwise ops, with their values by the specification's formulas."""

import math
import operator
from functools import partial

import numpy as np

from prefold_core.dialects.tosa import TABLE
from prefold_core.dialects.tosa.admitted import ONLY_READ
from tests.references.cases import dtype_of, integer_range, is_float
from tests.references.tosa_cases import (
    Draw,
    Tensor,
    between,
    fits,
    flag,
    literal,
    nan_mode,
    pick,
    scalar,
    shape_of,
    stored,
    tensor,
    zero_point,
)
from tests.support.ops import bits_of


def _operands(rng, *elements):
    """Some axes are broadcast, and the last operand may repeat the one before."""
    shape = shape_of(rng)
    found = [tensor(rng, tuple(size if rng.random() < 0.8 else 1 for size in shape), e) for e in elements]
    return [*found[:-1], found[-2]] if elements[-2] == elements[-1] and rng.random() < 0.1 else found


def _mostly(rng, operand, is_good, otherwise):
    """Usually without the elements that would leave the whole result undefined."""
    if np.all(is_good) or rng.random() < 0.25:
        return operand
    return operand._replace(data=np.where(is_good, operand.data, np.array(otherwise, operand.data.dtype)))


def _each(function, *values):
    return np.asarray(np.frompyfunc(function, len(values), 1)(*values), object)


def unary(function, rng, element):
    a = tensor(rng, shape_of(rng), element)
    return Draw([a], [stored(function(a.exact), element)])


def binary(function, rng, element, result=None):
    a, b = _operands(rng, element, element)
    return Draw([a, b], [stored(_each(function, a.exact, b.exact), result or element)])


def power(rng, element):
    a, b = _operands(rng, element, element)
    if rng.random() < 0.5:
        a, b = (
            stored(abs(tensor(rng, a.data.shape, element, False).exact), element),
            tensor(rng, b.data.shape, element, False),
        )
    return Draw([a, b], [stored(np.power(a.exact, b.exact), element)])


def checked(function, rng, element):
    a, b = _operands(rng, element, element)
    b = _mostly(rng, b, fits(_each(function, a.exact, b.exact), element), 0)
    values = _each(function, a.exact, b.exact)
    return Draw([a, b], [stored(values, element)], is_defined=fits(values, element).all())


def divide(rng, element):
    a, b = _operands(rng, element, element)
    b = _mostly(rng, b, b.data != 0, 3)
    values = _each(lambda x, y: y and abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1), a.exact, b.exact)
    return Draw([a, b], [stored(values, element)], is_defined=b.data.all() and fits(values, element).all())


def _choose(relation, ignores_nan, a, b):
    if a != a or b != b:
        return (b if a != a else a) if ignores_nan else math.nan
    return a if relation(a, b) else b


def extreme(relation, rng, element):
    attribute, ignores_nan = nan_mode(rng)
    return binary(partial(_choose, relation, ignores_nan), rng, element)._replace(attributes=attribute)


def clamp(rng, element):
    a, bounds, (attribute, ignores_nan) = tensor(rng, shape_of(rng), element), tensor(rng, (2,), element), nan_mode(rng)
    if any(bound != bound for bound in bounds.exact):
        return None
    least, most = sorted(bounds.exact.tolist())
    values = _each(
        lambda x: _choose(operator.lt, ignores_nan, _choose(operator.ge, ignores_nan, x, least), most), a.exact
    )
    low, high = (
        f"{literal(bound, element)} : {element}"
        for bound in stored(np.array([least, most], object if not is_float(element) else "f8"), element).data
    )
    return Draw([a], [stored(values, element)], f"min_val = {low}, max_val = {high}, {attribute}")


def absolute(rng, element):
    a = tensor(rng, shape_of(rng), element)
    a = _mostly(rng, a, fits(_each(abs, a.exact), element), -7)
    return Draw([a], [stored(_each(abs, a.exact), element)], is_defined=fits(_each(abs, a.exact), element).all())


def negate(rng, element):
    a, zeros = tensor(rng, shape_of(rng), element), [zero_point(rng, element) for _ in range(2)]
    values = _each(operator.neg, a.exact)
    if element in ("i4", "i8", "i16"):
        values = np.clip(values + zeros[0].exact[0] + zeros[1].exact[0], *integer_range(element))
    return Draw([a, *zeros], [stored(values, element)], is_defined=fits(values, element).all())


def multiply(rng, element):
    wider = {"i8": ["i16", "i32", "i32", "i64"], "i16": ["i32", "i32", "i64"], "i32": ["i32", "i32", "i64"]}
    result, (a, b) = pick(rng, [element, *wider.get(element, [])]), _operands(rng, element, element)
    shift = pick(rng, [0, 1, 31, 63, between(rng, 0, 63)]) if element == result == "i32" else 0
    values = _each(lambda x, y: (x * y + (1 << shift - 1)) >> shift if shift else x * y, a.exact, b.exact)
    return Draw(
        [a, b, scalar(shift, "i8")], [stored(values, result)], is_defined=not shift or fits(values, result).all()
    )


def shift(function, rng, element, attributes=""):
    (a, b), bits = _operands(rng, element, element), bits_of(element)
    b = _mostly(rng, b, (b.data >= 0) & (b.data < bits), pick(rng, [0, 1, bits - 1, between(rng, 0, bits - 1)]))
    values = _each(lambda x, by: function(x, by % bits, bits), a.exact, b.exact)
    return Draw([a, b], [stored(values, element)], attributes, np.all((b.data >= 0) & (b.data < bits)))


def arithmetic_shift(rng, element):
    rounds = between(rng, 0, 1)
    return shift(lambda x, by, _: (x + rounds * (1 << by >> 1)) >> by, rng, element, f"round = {flag(rounds)}")


def leading_zeros(rng, element):
    bits = bits_of(element)
    return unary(partial(_each, lambda x: bits - (x % (1 << bits)).bit_length()), rng, element)


def invert(rng, element):
    return unary(partial(_each, operator.not_ if element == "i1" else operator.invert), rng, element)


def select(rng, element):
    condition, a, b = _operands(rng, "i1", element, element)
    return Draw([condition, a, b], [Tensor(np.where(condition.data, a.data, b.data), element)])


def cast(rng, element):
    common = ["i1", "i8", "i16", "i32", "f16", "bf16", "f32"]
    other = pick(rng, common if rng.random() < 0.5 else sorted(TABLE["tosa.cast"].types - ONLY_READ))
    source, target = (element, other) if element in ONLY_READ or rng.random() < 0.5 else (other, element)
    a = tensor(rng, shape_of(rng), source)
    if target == "i1" or is_float(target) or not is_float(source):
        result = stored(a.exact != 0 if target == "i1" else a.exact, target)
        # This type has no infinity to overflow to.
        is_lost = target == "f8E4M3FN" and np.any(np.isnan(result.exact) & (a.exact == a.exact))
        return Draw([a], [result], is_defined=not is_lost)
    a, (least, most) = _mostly(rng, a, ~np.isnan(a.exact), 2.5), integer_range(target)
    values = _each(lambda x: x == x and round(min(max(x, least), most)), a.exact)
    return Draw([a], [stored(values, target)], is_defined=not np.isnan(a.exact).any())


def apply_scale(value, multiplier, shift, is_32=True, rounds_twice=False):
    """None where it is unpredictable."""
    if multiplier < 0 or not 2 <= shift <= 62 or (is_32 and not -(1 << shift - 1) <= value < 1 << shift - 1):
        return None
    half = (1 << shift - 1) + ((1 << 30 if value >= 0 else -1 << 30) if rounds_twice and shift > 31 else 0)
    result = (value * multiplier + half) >> shift
    return result if -(1 << 31) <= result < 1 << 31 else None


def _scales(rng, shape, is_32, values):
    """Multipliers and shifts, which mostly suit the values."""
    element = "i32" if is_32 else "i16"
    multipliers = np.asarray(rng.integers(0, integer_range(element)[1], shape, dtype_of(element), endpoint=True))
    multipliers = np.where(rng.random(shape) < 0.3, 1 << bits_of(element) - 2, multipliers).astype(multipliers.dtype)
    least = max(int(np.max(abs(values))).bit_length() + 1, bits_of(element) - 4)
    shifts = np.asarray(rng.integers(least, pick(rng, [min(least + 9, 63), 63]), shape), "i1")
    if rng.random() < 0.15:
        return pick(
            rng,
            [
                (tensor(rng, shape, element), Tensor(shifts, "i8")),
                (Tensor(multipliers, element), tensor(rng, shape, "i8")),
            ],
        )
    return Tensor(multipliers, element), Tensor(shifts, "i8")


def _rounding(rng, is_32):
    twice = is_32 and rng.random() < 0.5
    return f"rounding_mode = #tosa.rounding_mode<{'DOUBLE' if twice else 'SINGLE'}_ROUND>", twice


def _unless_none(operands, values, element, attributes):
    is_defined = None not in values.ravel().tolist()
    return Draw(operands, [stored(_each(lambda x: x or 0, values), element)], attributes, is_defined)


def scale(rng, element):
    shape, is_32 = shape_of(rng), element in ("i8", "i32")
    a, (attribute, twice) = tensor(rng, shape, "i48" if element == "i48" else "i32"), _rounding(rng, is_32)
    operands = [a, *_scales(rng, shape, is_32, a.exact)]
    values = _each(partial(apply_scale, is_32=is_32, rounds_twice=twice), *(operand.exact for operand in operands))
    return _unless_none(operands, values, "i32", attribute)


def rescale(rng, element):
    other = pick(rng, ["i8", "i16"] if element[0] == "u" else ["i8", "i16", "i32"])
    sides = (element, other) if element == "i48" or rng.random() < 0.5 else (other, element)
    meant = list(sides)
    if set(sides) <= {"i8", "i16"} and rng.random() < 0.6:
        unsigned = between(rng, 0, 1)
        meant[unsigned] = "u" + sides[unsigned]
    choices = {"i8": [0, -128, 127, -3], "ui8": [0, 128, 255, 3], "ui16": [0, 32768]}
    zeros = [pick(rng, choices.get(type, [0])) for type in meant]
    a, is_32 = tensor(rng, shape_of(rng), sides[0]), sides[0] != "i48" and rng.random() < 0.6
    per_channel, (attribute, twice) = a.data.ndim and rng.random() < 0.5, _rounding(rng, is_32)
    centred = _each(lambda x: x - zeros[0], stored(a.exact, meant[0]).exact)
    scales = _scales(rng, a.data.shape[-1:] if per_channel else (1,), is_32, centred)

    def rescaled(value, multiplier, shift):
        found, (least, most) = apply_scale(value, multiplier, shift, is_32, twice), integer_range(meant[1])
        return None if found is None or not fits(found + zeros[1], "i32") else min(max(found + zeros[1], least), most)

    values = _each(rescaled, centred, *(scale.exact for scale in scales)).reshape(a.data.shape)
    points = [stored([zero], side)._replace(is_inline=True) for zero, side in zip(zeros, sides, strict=True)]
    attributes = f"""{attribute}, scale32 = {flag(is_32)}, per_channel = {flag(per_channel)},
        input_unsigned = {flag(meant[0][0] == "u")}, output_unsigned = {flag(meant[1][0] == "u")}"""
    return _unless_none([a, *(s._replace(is_inline=True) for s in scales), *points], values, sides[1], attributes)


def table(rng, element):
    source = "i8" if element == "i8" else "i16"
    a, entries = tensor(rng, shape_of(rng), source), tensor(rng, (256 if source == "i8" else 513,), source)
    if source == "i8":
        return Draw([a, entries], [stored(entries.data[a.data.astype(int) + 128], "i8")])
    entries = entries._replace(data=entries.data // pick(rng, [1, 2, 2]))
    index, fraction = np.divmod(a.data.astype(int) + 32768, 128)
    base = entries.data.astype(int)[index]
    slope = entries.data.astype(int)[index + 1] - base
    return Draw([a, entries], [stored(base * 128 + slope * fraction, "i32")], is_defined=fits(slope, "i16").all())


def _sigmoid(x):
    return (1 / (1 + np.exp(-x.astype(np.longdouble)))).astype("f8")


_UNARY = {
    **{name: getattr(np, name) for name in ("ceil", "cos", "exp", "floor", "log", "reciprocal", "sin", "tanh")},
    "erf": np.vectorize(math.erf, otypes=["f8"]),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": _sigmoid,
}
_BITS = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
_RELATIONS = {"equal": operator.eq, "greater": operator.gt, "greater_equal": operator.ge}

GENERATORS = {
    **{name: partial(unary, function) for name, function in _UNARY.items()},
    **{f"{kind}_{name}": partial(binary, _BITS[name]) for name in _BITS for kind in ("bitwise", "logical")},
    **{name: partial(binary, relation, result="i1") for name, relation in _RELATIONS.items()},
    "abs": absolute,
    "add": partial(checked, operator.add),
    "apply_scale": scale,
    "arithmetic_right_shift": arithmetic_shift,
    "bitwise_not": invert,
    "cast": cast,
    "clamp": clamp,
    "clz": leading_zeros,
    "intdiv": divide,
    "logical_left_shift": partial(shift, lambda x, by, bits: x << by),
    "logical_not": invert,
    "logical_right_shift": partial(shift, lambda x, by, bits: x % (1 << bits) >> by),
    "maximum": partial(extreme, operator.ge),
    "minimum": partial(extreme, operator.lt),
    "mul": multiply,
    "negate": negate,
    "pow": power,
    "rescale": rescale,
    "select": select,
    "sub": partial(checked, operator.sub),
    "table": table,
}
