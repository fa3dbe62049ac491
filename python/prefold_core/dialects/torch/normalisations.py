"""Softmax, and the normalisations of layers and batches. They are computed in f64, and rounded once."""

from functools import partial

from prefold_core.dialects.table import Tolerance
from prefold_core.dialects.torch.definitions import defines
from prefold_core.dialects.torch.elements import FLOATS, HALVES, STANDARD, element_for
from prefold_core.dialects.torch.loops import converted, each
from prefold_core.dialects.torch.reductions import Axes, moments
from prefold_core.dialects.torch.scalars import Number, apply, cast, require
from prefold_core.dialects.torch.tensors import Sizes, Tensor, is_empty, require_shape, reshaped

_SOFTMAX = Tolerance(ulps=8)
# These subtract numbers of about the size of 1, or of the data.
_LOG_SOFTMAX = Tolerance(ulps=8, floor=1, signed_zeros=False)
_NORMALISED = Tolerance(ulps=32, floor=1, signed_zeros=False)


def _softmax(logarithm: bool, x: Tensor, dim: int, dtype: int | None) -> Tensor:
    require((element := element_for(dtype, x.element)) in FLOATS, f"with a result of {element}")
    x = converted(x, element)
    axes = Axes(x, [dim])
    shifted = each(lambda a, largest: cast(a, "f64") - largest, x, axes.extreme(x, largest=True))
    powers = each(partial(apply, "math.exp"), shifted)
    if logarithm:
        return each(lambda a, b: cast(a - b, element), shifted, each(partial(apply, "math.log"), axes.total(powers)))
    return each(lambda power, total: cast(power / total, element), powers, axes.total(powers))


def _plain_softmax(logarithm: bool, x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    require(not half_to_float, "with half_to_float")
    return _softmax(logarithm, x, dim, None)


defines("softmax.int", STANDARD, _SOFTMAX)(partial(_softmax, False))
defines("log_softmax.int", STANDARD, _LOG_SOFTMAX)(partial(_softmax, True))
defines("_softmax", FLOATS, _SOFTMAX)(partial(_plain_softmax, False))
defines("_log_softmax", FLOATS, _LOG_SOFTMAX)(partial(_plain_softmax, True))


def _affine_type(x: Tensor, shape: Sizes, *affine: Tensor | None) -> str:
    """Eager lets the scale, shift and statistics of a 16-bit tensor be f32."""
    given = [term for term in affine if term is not None]
    for parameter in given:
        require_shape(parameter.shape, shape)
    elements = {parameter.element for parameter in given} or {x.element}
    require(elements == {x.element} or (elements == {"f32"} and x.element in HALVES), "on mixed types")
    return elements.pop()


def _reciprocal_deviation(variance: Tensor, epsilon: Number) -> Tensor:
    return each(lambda v: 1 / apply("math.sqrt", cast(v, "f64") + epsilon), variance)


@defines("native_layer_norm", FLOATS, _NORMALISED)
def _layer_norm(
    x: Tensor, shape: Sizes, weight: Tensor | None, bias: Tensor | None, epsilon: Number
) -> tuple[Tensor, Tensor, Tensor]:
    require(0 < len(shape) <= x.rank and not is_empty(shape), "with such a shape to normalise")
    require_shape(x.shape[x.rank - len(shape) :], shape)
    element = _affine_type(x, shape, weight, bias)
    mean, variance = moments(x, Axes(x, range(x.rank - len(shape), x.rank)), 0)
    scale = _reciprocal_deviation(variance, epsilon)
    operands = x, mean, scale, weight or 1, bias or 0
    result = each(lambda a, m, s, w, b: cast((cast(a, "f64") - m) * s * w + b, x.element), *operands)
    # Eager's running mean makes NaN of an infinity.
    return result, each(lambda m: cast(m + (m - m), element), mean), converted(scale, element)


defines("layer_norm", FLOATS, _NORMALISED)(lambda *operands: _layer_norm(*operands[:5])[0])


@defines("batch_norm", FLOATS, _NORMALISED)
def _batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor | None,
    variance: Tensor | None,
    training: bool,
    momentum: Number,
    epsilon: Number,
    cudnn: bool,
) -> Tensor:
    require(not training and mean is not None and variance is not None, "in training")
    require(x.rank >= 2, "on fewer than two dimensions")
    _affine_type(x, x.shape[1:2], weight, bias, mean, variance)
    assert mean and variance

    def by_channel(parameter: Tensor) -> Tensor:
        return reshaped(parameter, [x.shape[1], *[1] * (x.rank - 2)])

    # Eager makes one factor and one term for each channel, which decides where infinities become NaN.
    factor = each(lambda s, w: s * w, _reciprocal_deviation(variance, epsilon), weight or 1)
    term = each(lambda f, m, b: apply("math.fma", -f, m, b), factor, mean, bias or 0)
    return each(lambda a, f, t: cast(apply("math.fma", f, a, t), x.element), x, by_channel(factor), by_channel(term))
