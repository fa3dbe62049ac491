"""Library functions and activations."""

import math
from functools import partial

from prefold_core.dialects.table import Tolerance
from prefold_core.dialects.torch.definitions import LIBRARY, defines
from prefold_core.dialects.torch.elements import FLOATS, STANDARD, working
from prefold_core.dialects.torch.loops import Body
from prefold_core.dialects.torch.promotion import computed, float_type
from prefold_core.dialects.torch.scalars import Number, Scalar, apply, cast, fitted, require, select
from prefold_core.dialects.torch.tensors import Tensor

_FORMULA = Tolerance(ulps=4)


def _library(op: str, *operands: Tensor) -> Tensor:
    element = float_type(*operands)
    return computed(partial(apply, op), element, working(element), *operands)


for _name in (
    *("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cos", "cosh", "erf", "exp", "exp2"),
    *("expm1", "log", "log10", "log1p", "log2", "rsqrt", "sin", "sinh", "sqrt", "tan", "tanh"),
):
    defines(_name, STANDARD, LIBRARY)(partial(_library, f"math.{_name}"))
defines("sqrt", STANDARD, LIBRARY, prefix="torch.prims.")(partial(_library, "math.sqrt"))


def _formula(body: Body, x: Tensor) -> Tensor:
    return computed(body, float_type(x), "f64", x)


def _soft_plus(a: Scalar) -> Scalar:
    return apply("math.log1p", apply("math.exp", a))


def _ramp(a: Scalar) -> Scalar:
    return (a + 3).maximum(0).minimum(6)


defines("sigmoid", STANDARD, _FORMULA)(partial(_formula, lambda a: 1 / (1 + apply("math.exp", -a))))
defines("silu", FLOATS, _FORMULA)(partial(_formula, lambda a: a / (1 + apply("math.exp", -a))))
defines("mish", FLOATS, _FORMULA)(partial(_formula, lambda a: a * apply("math.tanh", _soft_plus(a))))
defines("hardsigmoid", FLOATS)(lambda x: computed(lambda a: _ramp(a) / 6, x.element, working(x.element), x))
defines("hardswish", FLOATS)(lambda x: computed(lambda a: a * _ramp(a) / 6, x.element, working(x.element), x))


# For negative inputs, eager adds 1 to a number near -1.
@defines("gelu", FLOATS, Tolerance(ulps=4, floor=1))
def _gelu(x: Tensor, approximate: str) -> Tensor:
    require(approximate in ("none", "tanh"), f"with the approximation {approximate}")

    def body(a: Scalar) -> Scalar:
        if approximate == "none":
            return a * 0.5 * (1 + apply("math.erf", a * math.sqrt(0.5)))
        return a * 0.5 * (1 + apply("math.tanh", math.sqrt(2 / math.pi) * (a + 0.044715 * (a * a * a))))

    return _formula(body, x)


@defines("softplus", FLOATS, _FORMULA)
def _softplus(x: Tensor, beta: Number, threshold: Number) -> Tensor:
    inner = working(x.element)
    scale, limit = fitted(beta, inner), fitted(threshold, inner)
    return _formula(lambda a: select(cast(a, inner) * scale > limit, a, _soft_plus(a * beta) / beta), x)


@defines("elu", FLOATS, _FORMULA)
def _elu(x: Tensor, alpha: Number, scale: Number, input_scale: Number) -> Tensor:
    inner = working(x.element)
    positive, rate = fitted(scale, inner), fitted(input_scale, inner)
    negative = fitted(alpha, inner) * positive
    return computed(
        lambda a: select(a < 0, apply("math.expm1", a * rate) * negative, a * positive), x.element, inner, x
    )


@defines("leaky_relu", FLOATS)
def _leaky_relu(x: Tensor, slope: Number) -> Tensor:
    inner = working(x.element)
    factor = fitted(slope, inner)
    return computed(lambda a: select(a > 0, a, a * factor), x.element, inner, x)
