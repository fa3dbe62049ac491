"""Ops on floats. A type narrower than f32 is computed in f32, which has enough bits for rounding again to be exact."""

from collections.abc import Callable
from functools import partial

import numpy as np

import prefold_kernels as kernels
from prefold_core.ir.types import Element
from prefold_core.numerics.integers import unsigned, with_sign_promise
from prefold_core.numerics.lanes import (
    F64,
    Lanes,
    Meaning,
    Op,
    checked_cast,
    flags,
    joined,
    real,
    rounded,
    signed,
    spread,
)
from prefold_core.tensors.tensor import Array, contiguous

# Without these bits, an f64 holds any integer of 64.
LOW_BITS = 0xFFF
_Binary = Callable[[Array, Array], Array]


def arithmetic(function: Callable[..., Array], element: Element, *operands: Lanes) -> Lanes:
    result = rounded(function(*map(real, operands)), element)
    return result._replace(poison=joined(result.poison, *(operand.poison for operand in operands)))


def _arithmetic(function: Callable[..., Array]) -> Meaning:
    return lambda op, *operands: rounded(function(*map(real, operands)), op.result)


def _library(name: str, element: Element, *arguments: Array) -> Lanes:
    wide = spread(*(argument.astype(np.float64, copy=False) for argument in arguments))
    result = np.empty(wide[0].shape, np.float64)
    a, b, c = (wide * 3)[:3]
    kernels.real_function(name, element != F64, a, b, c, result)
    return rounded(result, element)


def _library_op(name: str) -> Meaning:
    return lambda op, *operands: _library(name, op.result, *map(real, operands))


def _extreme(larger: bool, skip_nan: bool = False) -> Callable[[Op, Lanes, Lanes], Lanes]:
    """NumPy's choice between 0 and -0 depends on the CPU."""

    def meaning(op: Op, a: Lanes, b: Lanes) -> Lanes:
        left, right = sorted((real(a), real(b)), key=lambda side: -side.size)
        left, right = (contiguous(left), right) if right.size == 1 else spread(left, right)
        result = np.empty(left.shape, left.dtype)
        kernels.extreme(larger, skip_nan, left, right, result)
        return rounded(result, op.result) if op.result.bits < 32 else Lanes(result.view(a.bits.dtype), op.result)

    return meaning


_maximum, _minimum = _extreme(larger=True), _extreme(larger=False)


def _round_away(x: Array) -> Array:
    whole = np.trunc(x)
    return np.copysign(np.abs(whole) + (np.abs(x - whole) >= 0.5), x)  # type: ignore[no-any-return]


def _unordered(a: Array, b: Array) -> Array:
    return (a != a) | (b != b)  # type: ignore[no-any-return]


# In MLIR's order, from `false` to `ord`. Each of the other eight is the negation of one of these.
_ORDERED: list[_Binary] = [
    lambda a, b: np.zeros(np.broadcast_shapes(a.shape, b.shape), bool),
    np.equal,
    np.greater,
    np.greater_equal,
    np.less,
    np.less_equal,
    lambda a, b: (a < b) | (a > b),
    lambda a, b: ~_unordered(a, b),
]
_NEGATED = [6, 5, 4, 3, 2, 1, 7, 0]


def _compare(op: Op, a: Lanes, b: Lanes) -> Lanes:
    predicate = op.step.get("predicate")
    if predicate < 8:
        return flags(_ORDERED[predicate](real(a), real(b)))
    return flags(~_ORDERED[_NEGATED[predicate - 8]](real(a), real(b)))


def has_plain_sign(element: Element) -> bool:
    """Whether the top bit is only a sign. FNUZ types have their NaN where -0 would be, and FNU types have no sign."""
    return "FNU" not in element.name


def _sign_op(on_bits: Callable[..., Array], on_values: Callable[..., Array]) -> Callable[..., Lanes]:
    """These change one bit, so a NaN keeps its payload."""

    def changed(*operands: Lanes) -> Lanes:
        element = operands[0].element
        if not has_plain_sign(element):
            return rounded(on_values(*map(real, operands)), element)
        sign = operands[0].bits.dtype.type(1 << element.bits - 1)
        return Lanes(on_bits(sign, *(operand.bits for operand in operands)), element)

    return changed


negated = _sign_op(lambda sign, a: a ^ sign, np.negative)
_absolute = _sign_op(lambda sign, a: a & ~sign, np.abs)
_with_sign = _sign_op(lambda sign, a, b: a & ~sign | b & sign, np.copysign)


def _as_odd_f64(values: Array) -> Array:
    """Integers rounded to odd, so that rounding again gives what rounding them directly would."""
    if values.itemsize < 8:
        return values.astype(np.float64)
    sticky = values & ~values.dtype.type(0xFFF) | ((values & 0xFFF) != 0).astype(values.dtype) << 11
    return np.where(np.abs(values.astype(np.float64)) < 2.0**53, values, sticky).astype(np.float64)


def _from_integer(read: Callable[[Lanes], Array]) -> Meaning:
    def meaning(op: Op, a: Lanes) -> Lanes:
        if op.result.bits >= 32 or a.element.bits <= 24:
            values = read(a).astype(np.float64 if op.result == F64 else np.float32)
        else:
            values = _as_odd_f64(read(a))
        return with_sign_promise(op, a, rounded(values, op.result))

    return meaning


def _to_integer(is_signed: bool) -> Meaning:
    def meaning(op: Op, a: Lanes) -> Lanes:
        kernel = partial(kernels.truncate_floats, op.result.bits, is_signed)
        return checked_cast(kernel, real(a), op.result, f"a float does not fit in {op.result.name}")

    return meaning


def converted(a: Lanes, element: Element) -> Lanes:
    values = real(a)
    if values.itemsize * 8 == element.bits and a.element.bits >= 32:
        values = values.copy()
    return rounded(values, element)


def _scaling_extend(op: Op, a: Lanes, scale: Lanes) -> Lanes:
    return arithmetic(np.multiply, op.result, converted(a, op.result), converted(scale, op.result))


def _scaling_truncate(op: Op, a: Lanes, scale: Lanes) -> Lanes:
    quotient = arithmetic(np.divide, a.element, a, converted(scale, a.element))
    result = converted(quotient, op.result)
    return result._replace(poison=joined(result.poison, quotient.poison))


def _integer_power(op: Op, base: Lanes, exponent: Lanes) -> Lanes:
    whole = signed(exponent).astype(np.int64)
    return _library("fpowi", op.result, real(base), whole & ~LOW_BITS, whole & LOW_BITS)


def _is_normal(op: Op, a: Lanes) -> Lanes:
    smallest = Lanes(np.full(1, 1 << a.element.mantissa_bits, a.bits.dtype), a.element)
    return flags(np.isfinite(real(a)) & (np.abs(real(a)) >= real(smallest)))


MEANINGS: dict[str, Meaning] = {
    **{f"math.{name}": _library_op(name) for name in kernels.real_functions()},
    "arith.addf": _arithmetic(np.add),
    "arith.cmpf": _compare,
    "arith.convertf": lambda op, a: converted(a, op.result),
    "arith.divf": _arithmetic(np.divide),
    "arith.extf": lambda op, a: converted(a, op.result),
    "arith.fptosi": _to_integer(True),
    "arith.fptoui": _to_integer(False),
    "arith.maximumf": _maximum,
    "arith.maxnumf": _extreme(larger=True, skip_nan=True),
    "arith.minimumf": _minimum,
    "arith.minnumf": _extreme(larger=False, skip_nan=True),
    "arith.mulf": _arithmetic(np.multiply),
    "arith.negf": lambda op, a: negated(a),
    "arith.remf": _arithmetic(np.fmod),
    "arith.scaling_extf": _scaling_extend,
    "arith.scaling_truncf": _scaling_truncate,
    "arith.sitofp": _from_integer(signed),
    "arith.subf": _arithmetic(np.subtract),
    "arith.truncf": lambda op, a: converted(a, op.result),
    "arith.uitofp": _from_integer(unsigned),
    "math.absf": lambda op, a: _absolute(a),
    "math.ceil": _arithmetic(np.ceil),
    "math.clampf": lambda op, x, low, high: _maximum(op, _minimum(op, x, high), low),
    "math.copysign": lambda op, a, b: _with_sign(a, b),
    "math.floor": _arithmetic(np.floor),
    "math.fpowi": _integer_power,
    "math.isfinite": lambda op, a: flags(np.isfinite(real(a))),
    "math.isinf": lambda op, a: flags(np.isinf(real(a))),
    "math.isnan": lambda op, a: flags(np.isnan(real(a))),
    "math.isnormal": _is_normal,
    "math.round": _arithmetic(_round_away),
    "math.roundeven": _arithmetic(np.rint),
    "math.sincos": lambda op, a: (_library("sin", op.result, real(a)), _library("cos", op.result, real(a))),
    "math.sqrt": _arithmetic(np.sqrt),
    "math.trunc": _arithmetic(np.trunc),
}

FALLIBLE = frozenset(["arith.fptosi", "arith.fptoui", "arith.scaling_truncf"])
