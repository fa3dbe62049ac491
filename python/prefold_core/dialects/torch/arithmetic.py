"""Elementwise arithmetic."""

from functools import partial
from operator import and_, invert, mod, mul, neg, or_, truediv, xor

from prefold_core.dialects.torch.definitions import LIBRARY, ROUNDED_ONCE, defines
from prefold_core.dialects.torch.elements import (
    BITS,
    BOOL,
    FLOATS,
    HALVES,
    NUMBERS,
    STANDARD,
    is_float,
    is_signed,
    working,
)
from prefold_core.dialects.torch.loops import Body, each
from prefold_core.dialects.torch.promotion import Operand, common_type, computed, float_type, in_common_type, type_of
from prefold_core.dialects.torch.scalars import Number, Scalar, apply, cast, fitted, is_literally, require, select
from prefold_core.dialects.torch.tensors import Tensor, count_of, filled


def factor(number: Number, element: str) -> Scalar:
    """An `alpha` or the like."""
    require(is_float(element) or not is_float(type_of(number)), "with a float factor on integers")
    require(element == BOOL or type_of(number) != BOOL, "with a boolean factor on numbers")
    return fitted(number, element)


def _multiply_add(a: Scalar, b: Number, c: Scalar) -> Scalar:
    """Eager's kernels fuse these."""
    return apply("math.fma", a, b, c) if is_float(a.element) else a * b + c


def _sum(sign: int, x: Operand, y: Operand, alpha: Number) -> Tensor:
    element = common_type(x, y)
    scale = factor(alpha, element)
    if is_literally(alpha, 1):
        return in_common_type(lambda a, b: a + b if sign > 0 else a - b, x, y)
    if sign < 0:
        scale = factor(-alpha, element) if is_signed(element) else cast(-alpha, element)
    return computed(lambda a, b: _multiply_add(b, scale, a), element, working(element), x, y)


defines("add.Tensor add.Scalar", STANDARD, ROUNDED_ONCE)(partial(_sum, 1))


@defines("sub.Tensor sub.Scalar", NUMBERS, ROUNDED_ONCE)
def _subtract(x: Operand, y: Operand, alpha: Number) -> Tensor:
    require(BOOL not in (type_of(x), type_of(y)), "on a boolean")
    return _sum(-1, x, y, alpha)


defines("rsub.Scalar", NUMBERS, ROUNDED_ONCE)(lambda x, y, alpha: _subtract(y, x, alpha))


def _is_unrounded(y: Operand, element: str) -> bool:
    """On 16-bit floats, eager does not round a second operand of one element to them first."""
    return element in HALVES and (not isinstance(y, Tensor) or (y.element != element and bool(count_of(y.shape) == 1)))


def _scaled(body: Body, element: str, x: Tensor, y: Operand) -> Tensor:
    if _is_unrounded(y, element):
        return each(lambda a, b: cast(body(cast(cast(a, element), "f32"), cast(b, "f32")), element), x, y)
    return computed(body, element, element, x, y)


@defines("mul.Tensor mul.Scalar", STANDARD)
def multiply(x: Tensor, y: Operand) -> Tensor:
    return _scaled(mul, common_type(x, y), x, y)


def _floor_quotient(a: Scalar, b: Scalar) -> Scalar:
    if is_signed(a.element):
        # The least integer wraps when it is negated, but has no quotient by -1.
        return select(b == -1, -a, a // select(b == -1, 1, b))
    if not is_float(a.element):
        return a // b
    rest, plain = a.fmod(b), a / b
    quotient = (a - rest) / b
    quotient = select((rest != 0) & ((b < 0) ^ (rest < 0)), quotient - 1, quotient)
    floor = apply("math.floor", quotient)
    floor = select(quotient - floor > 0.5, floor + 1, floor)
    return select(b == 0, plain, select(quotient == 0, apply("math.copysign", quotient, plain), floor))


def _truncated_quotient(a: Scalar, b: Scalar) -> Scalar:
    return apply("math.trunc", a / b) if is_float(a.element) else a / b


@defines("div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode", STANDARD)
def _divide(x: Tensor, y: Operand, mode: str | None = None) -> Tensor:
    if mode is None:
        return _scaled(truediv, float_type(x, y), x, y)
    require(mode in ("floor", "trunc"), f"with the rounding mode {mode}")
    # On 16-bit floats, eager's vector and scalar loops round different steps.
    require((element := common_type(x, y)) not in (*HALVES, BOOL), f"with a rounding mode on {element}")
    return in_common_type(_floor_quotient if mode == "floor" else _truncated_quotient, x, y)


defines("floor_divide floor_divide.Scalar", STANDARD - HALVES)(lambda x, y: _divide(x, y, "floor"))


def _remainder(body: Body, x: Tensor, y: Operand) -> Tensor:
    require((element := common_type(x, y)) != BOOL, "on booleans")
    return computed(body, element, working(element), x, y)


defines("remainder.Tensor remainder.Scalar", STANDARD, ROUNDED_ONCE)(partial(_remainder, mod))
defines("fmod.Tensor fmod.Scalar", STANDARD, ROUNDED_ONCE)(partial(_remainder, Scalar.fmod))


def _power(a: Scalar, b: Scalar) -> Scalar:
    if is_float(a.element):
        return apply("math.powf", a, b)
    a, b = cast(a, "si64"), cast(b, "si64")
    # With a negative exponent, eager gives 0 even for a base of 0.
    return apply("math.ipowi", select((b < 0) & (a == 0), 2, a), b)


@defines("pow.Tensor_Tensor", STANDARD, LIBRARY)
def _tensor_power(x: Operand, y: Tensor) -> Tensor:
    require((element := common_type(x, y)) != BOOL, "on booleans")
    return computed(_power, element, working(element), x, y)


@defines("pow.Scalar", STANDARD, LIBRARY)
def _number_power(base: Number, y: Tensor) -> Tensor:
    return _tensor_power(base, y)


# Eager has other kernels for these exponents, with their own zeros, infinities and roundings.
_SPECIAL_POWERS: dict[float, Body] = {
    0.5: lambda a: apply("math.sqrt", a),
    -0.5: lambda a: 1 / apply("math.sqrt", a),
    -1: lambda a: 1 / a,
    2: lambda a: a * a,
    3: lambda a: a * a * a,
    -2: lambda a: 1 / (a * a),
}


@defines("pow.Tensor_Scalar", STANDARD, LIBRARY)
def _power_of_number(x: Tensor, exponent: Number) -> Tensor:
    require((element := common_type(x, exponent)) != BOOL, "on booleans")
    require(is_float(x.element) or is_float(type_of(exponent)) or exponent >= 0, "with a negative power of integers")
    scalar_exponent = fitted(exponent, element)
    if is_literally(exponent, 0):
        return filled(x.shape, cast(1, element))
    special = _SPECIAL_POWERS if is_float(element) and element != "f16" else {}

    def power(a: Scalar) -> Scalar:
        if not isinstance(exponent, Scalar):
            return special[exponent](a) if exponent in special else _power(a, cast(scalar_exponent, a.element))
        result = _power(a, cast(scalar_exponent, a.element))
        for value, body in special.items():
            result = select(cast(exponent, "f64") == value, body(a), result)
        return result

    return computed(power, element, working(element), x)


defines("square", STANDARD)(lambda x: _power_of_number(x, 2))
defines("neg", NUMBERS)(partial(each, neg))
defines("abs", NUMBERS)(partial(each, abs))
defines("sign", STANDARD)(partial(each, lambda a: cast(a > 0, a.element) - cast(a < 0, a.element)))
defines("frac", FLOATS)(partial(each, lambda a: a - apply("math.trunc", a)))


@defines("reciprocal", STANDARD)
def _reciprocal(x: Tensor) -> Tensor:
    return computed(lambda a: 1 / a, float_type(x), float_type(x), x)


def _whole(op: str, x: Tensor) -> Tensor:
    return each(partial(apply, op), x) if is_float(x.element) else x


for _name, _op in {"ceil": "ceil", "floor": "floor", "round": "roundeven", "trunc": "trunc"}.items():
    defines(_name, NUMBERS)(partial(_whole, f"math.{_op}"))


@defines("round.decimals", FLOATS)
def _round_to_decimals(x: Tensor, decimals: int) -> Tensor:
    require(abs(int(decimals)) <= 22, "with more than 22 decimals")  # the largest power of ten that f64 holds
    scale, nearest = 10.0 ** abs(decimals), partial(apply, "math.roundeven")
    body: Body = (lambda a: nearest(a / scale) * scale) if decimals < 0 else (lambda a: nearest(a * scale) / scale)
    return computed(body, x.element, working(x.element), x)


@defines("addcmul", NUMBERS, ROUNDED_ONCE)
def _add_product(x: Tensor, y: Tensor, z: Tensor, value: Number) -> Tensor:
    element = common_type(x, y, z)
    scale = factor(value, working(element))
    return computed(lambda a, b, c: _multiply_add(scale * b, c, a), element, working(element), x, y, z)


@defines("lerp.Tensor lerp.Scalar", FLOATS, ROUNDED_ONCE)
def _interpolate(x: Tensor, end: Tensor, weight: Operand) -> Tensor:
    element, inner = x.element, working(x.element)
    require(end.element == element and (not isinstance(weight, Tensor) or weight.element == element), "on mixed types")

    def body(a: Scalar, b: Scalar, w: Scalar) -> Scalar:
        a, b, w = (cast(number, inner) for number in (a, b, w))
        is_near_start = abs(w) < 0.5
        return cast(_multiply_add(select(is_near_start, w, w - 1), b - a, select(is_near_start, a, b)), element)

    return each(body, x, end, weight if isinstance(weight, Tensor) else fitted(weight, inner))


def _bitwise(body: Body, *operands: Operand) -> Tensor:
    require(not is_float(common_type(*operands)), "with a float")
    return in_common_type(body, *operands)


defines("bitwise_and.Tensor bitwise_and.Scalar __and__.Tensor", BITS)(partial(_bitwise, and_))
defines("bitwise_or.Tensor __or__.Tensor", BITS)(partial(_bitwise, or_))
defines("bitwise_xor.Tensor", BITS)(partial(_bitwise, xor))
defines("bitwise_not", BITS)(partial(_bitwise, invert))
