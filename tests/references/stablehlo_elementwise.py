"""Cases of elementwise ops, in StableHLO and in CHLO."""

from fractions import Fraction

import ml_dtypes
import mpmath
import numpy as np

from prefold_core.dialects.stablehlo.elements import (
    ALL,
    COMPLEX,
    FLOATS,
    IEEE_FLOATS,
    INTEGERS,
    SCALE,
    SIGNED,
    UNSIGNED,
)
from prefold_core.dialects.stablehlo.rows import DIRECTIONS
from tests.references.cases import dtype_of, integer_range, random_shape, tensor_type
from tests.references.stablehlo_text import (
    FINITE_FLOATS,
    Tensor,
    can_hold,
    chance,
    draw,
    number,
    one_op,
    pick,
    tensor,
    widened,
)
from tests.support.ops import bits_of

# The ops whose results can leave a type's range. These only say where that happens.
_GROWING = {
    **{name: getattr(np, name) for name in "add subtract multiply divide power sqrt log tan ceil floor".split()},
    **{name: getattr(np, name) for name in "cosh sinh square".split()},
    **{name: getattr(np, f"arc{name[1:]}") for name in "acos acosh asin atanh".split()},
    "exponential": np.exp,
    "exponential_minus_one": np.expm1,
    "log_plus_one": np.log1p,
    "remainder": np.fmod,
    "rsqrt": lambda x: x**-0.5,
    "round_nearest_afz": lambda x: np.abs(x) + 0.5,
    "round_nearest_even": lambda x: np.abs(x) + 0.5,
}
# The references have no answer for these on complex numbers.
_BY_MPMATH = {
    "exponential_minus_one": mpmath.expm1,
    "log_plus_one": mpmath.log1p,
    "logistic": lambda z: 1 / (1 + mpmath.exp(-z)),
    "power": mpmath.power,
}
_BINARY = """add and atan2 complex divide maximum minimum mulhi multiply next_after or power remainder shift_left
    shift_right_arithmetic shift_right_logical subtract xor""".split()
_OTHER_UNARY = """abs asinh atan cbrt conj cosine count_leading_zeros erf erfc imag negate not popcnt real sign sine
    tanh""".split()
_PREDICATES = ["is_finite", "is_inf", "is_neg_inf", "is_pos_inf"]
_ACCURACIES = [
    "#stablehlo.result_accuracy<ulps = 0, mode = #stablehlo.result_accuracy_mode<HIGHEST>>",
    "#stablehlo.result_accuracy<atol = 1.0e-5, ulps = 2, mode = #stablehlo.result_accuracy_mode<TOLERANCE>>",
]


def _shapes(rng, row, count):
    """The operands' shapes, and the attribute that may say how they broadcast."""
    shape = random_shape(rng)
    if "broadcast_" not in row.name or chance(rng, 0.2):
        return [shape] * count, {}
    shapes = [tuple(pick(rng, [1, n, n]) for n in shape[number(rng, 0, len(shape)) :]) for _ in range(count)]
    low, high = min(map(len, shapes)), max(map(len, shapes))
    is_stated = count == 2 and low and chance(rng)
    return shapes, {
        "broadcast_dimensions": f"array<i64: {str(list(range(high - low, high)))[1:-1]}>"
    } if is_stated else {}


def _operands(rng, shapes, element, edges=True):
    """Now and then one value twice, or values that tie."""
    operands = [draw(rng, shape, element, edges) for shape in shapes]
    if len(shapes) == 2 and shapes[0] == shapes[1]:
        if chance(rng, 0.1):
            return operands[:1] * 2
        if chance(rng, 0.4):
            left, right = (operand.data.real if element in COMPLEX else operand.data for operand in operands)
            np.copyto(right, left, where=rng.random(shapes[0]) < 0.5)
    return operands


def _result_shape(operands):
    return np.broadcast_shapes(*(operand.data.shape for operand in operands))


@np.errstate(all="ignore")
def _undefined(name, operands):
    """Where the result has no value, or may have none."""
    element, values = operands[0].element, [operand.data for operand in operands]
    if element in FINITE_FLOATS and name in _GROWING:
        result = _GROWING[name](*map(widened, operands))
        return ~can_hold(element, result) | ((element in SCALE) & (result < 2.0**-127))
    if element in INTEGERS and name in ("divide", "remainder"):
        overflows = (values[0] == integer_range(element)[0]) & (values[1] == -1) & (name == "divide")
        return (values[1] == 0) | overflows
    if element in SIGNED and name == "power":
        return (values[0] == 0) & (values[1] < 0)
    return np.zeros(_result_shape(operands), bool)


def _replace(operands, where, value):
    """Change every element that takes part in a result at one of these places."""
    for operand in operands:
        shape = (1,) * (where.ndim - operand.data.ndim) + operand.data.shape
        repeated = tuple(axis for axis, size in enumerate(shape) if size == 1)
        operand.data[np.reshape(np.any(where, repeated), operand.data.shape)] = value


def _by_mpmath(name, operands):
    for operand in operands:
        operand.data[...] /= 8  # so that no power overflows
        if name == "logistic":  # the specification's formula cancels near the poles, at odd multiples of pi
            operand.data.imag = np.fmod(operand.data.imag, 2)
    with mpmath.workprec(200):
        values = np.frompyfunc(lambda *z: complex(_BY_MPMATH[name](*map(mpmath.mpc, z))), len(operands), 1)
        return [tensor(values(*map(widened, operands)), operands[0].element).data]


def arithmetic(row, rng, element):
    """Any op whose operands all have one element type."""
    name, options = row.name.partition(".")[2].removeprefix("broadcast_"), {}
    if name in _PREDICATES and element == "i1":
        element = pick(rng, FLOATS)
    result = "i1" if name in _PREDICATES else element
    if name == "complex":
        element = element.removeprefix("complex<").removesuffix(">")
        result = f"complex<{element}>"
    elif name in ("abs", "real", "imag") and element in COMPLEX:
        result = element[len("complex<") : -1]
    shapes, attributes = _shapes(rng, row, 2 if name in _BINARY else 1)
    needs_mpmath = element in COMPLEX and name in _BY_MPMATH
    operands = _operands(rng, shapes, element, edges=not needs_mpmath)
    if needs_mpmath:
        options["expected"] = _by_mpmath(name, operands)
    if element in INTEGERS and _undefined(name, operands).any() and chance(rng, 0.2):
        options["is_defined"] = False
    else:
        for harmless in 1, 0.5, 1:
            _replace(operands, np.asarray(_undefined(name, operands)), harmless if element in FLOATS else 1)
        if _undefined(name, operands).any():
            return None
    if "result_accuracy" in row.attributes and chance(rng, 0.3):
        attributes["result_accuracy"] = pick(rng, _ACCURACIES)
    return one_op(row.name, operands, [tensor_type(_result_shape(operands), result)], attributes, **options)


def total_order_ranks(operand):
    """From IEEE 754: by sign, and then by the other bits, which descend among the negative numbers."""
    bits, sign = operand.data.view(f"u{operand.data.itemsize}").astype(np.uint64), 1 << bits_of(operand.element) - 1
    magnitude = (bits & np.uint64(sign - 1)).astype(np.int64)
    return np.where(bits >= sign, -1 - magnitude, magnitude)


def compare(row, rng, element):
    dialect, (shapes, attributes) = row.name.partition(".")[0], _shapes(rng, row, 2)
    operands, direction = _operands(rng, shapes, element), pick(rng, DIRECTIONS)
    natural = "SIGNED" if element in SIGNED else "UNSIGNED" if element in UNSIGNED | {"i1"} else "FLOAT"
    kind = pick(rng, [None, "NOTYPE", natural, *["TOTALORDER"] * 2 * (element in FLOATS | SCALE)])
    attributes["comparison_direction"] = f"#{dialect}<comparison_direction {direction}>"
    attributes["compare_type"] = kind and f"#{dialect}<comparison_type {kind}>"
    expected = None
    if kind == "TOTALORDER":
        left, right = np.broadcast_arrays(*map(total_order_ranks, operands))
        expected = [np.asarray(getattr(left, f"__{direction.lower()}__")(right))]
    return one_op(row.name, operands, [tensor_type(_result_shape(operands), "i1")], attributes, expected=expected)


def select(row, rng, element):
    (first, *shapes), _ = _shapes(rng, row, 3)
    operands = [draw(rng, pick(rng, [first, first, ()]), "i1"), *_operands(rng, shapes, element)]
    return one_op(row.name, operands, [tensor_type(_result_shape(operands), element)])


def clamp(row, rng, element):
    shape = random_shape(rng)
    least, value = _operands(rng, [pick(rng, [shape, ()]), shape], element)
    return one_op(row.name, [least, value, draw(rng, pick(rng, [shape, ()]), element)], [value.type])


def reduce_precision(row, rng, element):
    operand, format = draw(rng, random_shape(rng), element), ml_dtypes.finfo(dtype_of(element))
    exponent, mantissa = number(rng, 1, format.nexp + 1), number(rng, 0, format.nmant + 1)
    attributes = {"exponent_bits": f"{exponent} : i32", "mantissa_bits": f"{mantissa} : i32"}
    return one_op(row.name, [operand], [operand.type], attributes)


def _rounded_once(integer, bits):
    """To this many significant bits, and to even on a tie."""
    unit = 1 << max(0, abs(integer).bit_length() - bits)
    return float(round(Fraction(integer, unit)) * unit)


@np.errstate(all="ignore")
def convert(row, rng, element):
    source, result = (element, pick(rng, ALL))[:: pick(rng, [1, -1])]
    operand, options = draw(rng, random_shape(rng), source), {}
    values = widened(operand).real
    if result in INTEGERS and source not in INTEGERS | {"i1"}:
        least, most = integer_range(result)
        undefined = np.asarray(~((np.trunc(values) >= least) & (np.trunc(values) < float(most + 1))))
        options["is_defined"] = not (undefined.any() and chance(rng, 0.2))
        operand.data[undefined & options["is_defined"]] = 1
    elif result in FINITE_FLOATS:
        operand.data[~can_hold(result, values) | ((result in SCALE) & ~(values >= 2.0**-126))] = 1
    elif source in ("i64", "ui64") and result in IEEE_FLOATS | COMPLEX:
        rounded = np.frompyfunc(_rounded_once, 2, 1)(
            operand.data.astype(object), ml_dtypes.finfo(dtype_of(result)).nmant + 1
        )
        options["expected"] = [tensor(np.asarray(rounded, np.float64), result).data]
    return one_op(row.name, [operand], [tensor_type(operand.data.shape, result)], **options)


def bitcast_convert(row, rng, element):
    def width(element):
        return bits_of(element) * (1 + (element in COMPLEX))

    others = [other for other in sorted(ALL) if (other in COMPLEX) == (element in COMPLEX)]
    others = [other for other in others if max(width(other), width(element)) % min(width(other), width(element)) == 0]
    others = pick(rng, [others, others, [other for other in others if width(other) == width(element)]])
    source, result = (element, pick(rng, others))[:: pick(rng, [1, -1])]
    shape = random_shape(rng, most_rank=3)

    def shape_of(this, other):
        return (*shape, width(other) // width(this)) if width(this) < width(other) else shape

    operand = draw(rng, shape_of(source, result), source)
    # The lowest bits come first.
    raw = np.unpackbits(operand.data.reshape(-1, 1).view(np.uint8), axis=1, bitorder="little")[:, : width(source)]
    packed = np.packbits(raw.reshape(-1, width(result)), axis=1, bitorder="little")
    expected = packed.view(dtype_of(result)).reshape(shape_of(result, source))
    if result in ("i2", "i4"):
        expected = np.asarray(expected << 8 - width(result) >> 8 - width(result))
    return one_op(row.name, [operand], [Tensor(expected, result).type], expected=[expected])


GENERATORS = {
    generator.__name__: generator for generator in (compare, select, clamp, reduce_precision, convert, bitcast_convert)
}
GENERATORS |= dict.fromkeys([*_BINARY, *_PREDICATES, *_GROWING, *_BY_MPMATH], arithmetic)
GENERATORS |= dict.fromkeys(
    _OTHER_UNARY,
    arithmetic,
)
