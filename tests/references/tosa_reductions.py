"""Cases of TOSA's reductions, windows and resizing, with their values by the specification's formulas.

Under `any_order`, the floats are such that every order of the terms gives the same sum.
"""

from functools import partial

import numpy as np

from prefold_core.dialects.tosa.admitted import FACTORS
from tests.references.cases import is_float
from tests.references.tosa_cases import (
    Draw,
    Shape,
    array,
    between,
    fits,
    flag,
    nan_mode,
    pick,
    shape_of,
    stored,
    tensor,
    zero_point,
)
from tests.references.tosa_elementwise import apply_scale


def _terms(rng, shape, element, any_order):
    if not is_float(element):
        # Where a product or a partial sum of the widest types overflows, the total may still be right.
        return tensor(rng, shape, element, edges=element in ("i4", "i8", "i16"))
    if not any_order:
        return tensor(rng, shape, element, edges=rng.random() < 0.4)
    special = rng.choice([np.inf, -np.inf, np.nan, -0.0], shape)
    return stored(
        np.where(rng.random(shape) < pick(rng, [0, 0, 0.05]), special, rng.integers(-8, 9, shape) / 2), element
    )


def _reduced(function, a, axis, attributes=""):
    values = function(a.exact, axis, keepdims=True)
    return Draw([a], [stored(values, a.element)], f"axis = {axis} : i32{attributes}")


def _axis(rng, a):
    return between(rng, 0, a.data.ndim - 1)


def logical(function, rng, element, any_order):
    a = tensor(rng, shape_of(rng, 1), element)
    return _reduced(function, a, _axis(rng, a))


def _greatest(element, ignores_nan):
    return (np.fmax if ignores_nan and is_float(element) else np.maximum).reduce


def extreme(sign, rng, element, any_order):
    a, (attribute, ignores_nan) = tensor(rng, shape_of(rng, 1), element), nan_mode(rng)
    greatest = _greatest(element, ignores_nan)
    return _reduced(lambda x, *axis, **how: sign * greatest(sign * x, *axis, **how), a, _axis(rng, a), f", {attribute}")


def total(rng, element, any_order):
    shape = shape_of(rng, 1)
    a = _terms(rng, shape, element, any_order) if is_float(element) else tensor(rng, shape, element)
    axis = _axis(rng, a)
    is_defined = fits(np.sum(a.exact, axis), element).all()
    if is_defined and not fits(np.cumsum(a.exact, axis), element).all():
        return None  # unpredictable, but the exact total is as good as any
    return _reduced(np.sum, a, axis)._replace(is_defined=is_defined)


def product(rng, element, any_order):
    shape = shape_of(rng, 1)
    a = _terms(rng, shape, element, any_order) if is_float(element) else tensor(rng, shape, element)
    return _reduced(np.prod, a, _axis(rng, a))


def argmax(rng, element, any_order):
    a, (attribute, ignores_nan) = tensor(rng, shape_of(rng, 1), element), nan_mode(rng)

    def first_greatest(row):
        nans = [position for position, x in enumerate(row) if x != x]
        others = [position for position, x in enumerate(row) if x == x]
        return nans[0] if nans and not (ignores_nan and others) else max(others, key=row.__getitem__)

    axis = _axis(rng, a)
    result = stored(np.apply_along_axis(first_greatest, axis, a.exact), pick(rng, ["i32", "i32", "i64"]))
    return Draw([a], [result], f"axis = {axis} : i32, {attribute}")


def _factors(rng, element, shapes, any_order, allowed=FACTORS):
    """The two factors, their zero points, the factors less those, and the result's element."""
    *elements, result = pick(rng, [types.split() for types in allowed if element in types.split()])
    factors = [_terms(rng, tuple(shape), e, any_order) for shape, e in zip(shapes, elements, strict=True)]
    zeros = [zero_point(rng, e) for e in elements]
    return factors, zeros, [x.exact - zero.exact[0] for x, zero in zip(factors, zeros, strict=True)], result


def _summed(operands, values, element, attributes=""):
    return Draw(operands, [stored(values, element)], attributes, fits(values, element).all())


def matmul(rng, element, any_order):
    batch, rows, inner, columns = shape_of(rng, 4, 4)
    shapes, allowed = [(batch, rows, inner), (batch, inner, columns)], [f for f in FACTORS if " i4 " not in f]
    factors, zeros, (a, b), result = _factors(rng, element, shapes, any_order, allowed)
    terms = a[..., None] * b[:, None]
    draw = _summed([*factors, *zeros], terms.sum(2), result)
    return draw if fits(np.cumsum(terms, 2), result).all() or not draw.is_defined else None


def _geometry(rng, rank, is_pool=False):
    """For each axis: the image's size, the kernel's, the stride, the dilation, both paddings and the result's size."""
    axes = []
    while len(axes) < rank:
        kernel, stride, count = (between(rng, 1, 3) for _ in range(3))
        dilation = 1 if is_pool else between(rng, 1, 2)
        low, high = (between(rng, 0, kernel - 1 if is_pool else 2) * between(rng, 0, 1) for _ in range(2))
        size = (count - 1) * stride + (kernel - 1) * dilation + 1 - low - high
        axes += [(size, kernel, stride, dilation, low, high, count)] * (size > 0)
    sizes, kernel, strides, dilations, low, high, _ = zip(*axes, strict=True)
    return sizes, kernel, strides, dilations, [extra for pair in zip(low, high, strict=True) for extra in pair]


def _windows(image, kernel, strides, dilations, pad, background=0):
    """Its axes are the batch, the window's position, the channel and the place in the window."""
    widths = [(0, 0), *zip(pad[::2], pad[1::2], strict=True), (0, 0)]
    padded = np.where(
        np.pad(np.ones(image.shape, bool), widths), np.pad(image, widths), np.array(background, image.dtype)
    )
    spans = [(size - 1) * dilation + 1 for size, dilation in zip(kernel, dilations, strict=True)]
    every = np.lib.stride_tricks.sliding_window_view(padded, spans, range(1, 1 + len(kernel)))
    chosen = every[tuple(slice(None, None, step) for step in (1, *strides, 1, *dilations))]
    return chosen.reshape(*chosen.shape[: image.ndim], -1)


def _pool(draw, is_adaptive, kernel, strides, pad):
    if is_adaptive:
        return draw._replace(operands=[*draw.operands, *map(Shape, (kernel, strides, pad))])
    return draw._replace(
        attributes=", ".join([draw.attributes, *map(array, ("kernel", "stride", "pad"), (kernel, strides, pad))])
    )


def max_pool(is_adaptive, rng, element, any_order):
    (sizes, kernel, strides, dilations, pad), (attribute, ignores_nan) = _geometry(rng, 2, True), nan_mode(rng)
    a = tensor(rng, (between(rng, 1, 2), *sizes, between(rng, 1, 3)), element)
    background = np.nan if ignores_nan and is_float(element) else -np.inf
    values = _greatest(element, ignores_nan)(_windows(a.exact, kernel, strides, dilations, pad, background), -1)
    return _pool(Draw([a], [stored(values, element)], attribute), is_adaptive, kernel, strides, pad)


def _accumulator(rng, source, result):
    if not is_float(result):
        return f"acc_type = {'i32' if result == 'i32' else 'i48'}"
    choices = ["f32"] if result != "f16" else ["f16"] if source.startswith("f8") else ["f16", "f32"]
    return f"acc_type = {pick(rng, choices)}"


def average_pool(is_adaptive, rng, element, any_order):
    sizes, *geometry = _geometry(rng, 2, True)
    a = _terms(rng, (between(rng, 1, 2), *sizes, between(rng, 1, 3)), element, any_order)
    zeros = [zero_point(rng, element) for _ in range(2)]
    sums, counts = (_windows(x, *geometry).sum(-1) for x in (a.exact - zeros[0].exact[0], np.ones_like(a.exact)))

    def mean(total, count):
        bits = (count - 1).bit_length()
        found = apply_scale(total, (((1 << 30) + 1) << bits) // count, 30 + bits) + zeros[1].exact[0]
        return np.clip(found, np.iinfo(a.data.dtype).min, np.iinfo(a.data.dtype).max)

    values = sums / counts if is_float(element) else np.frompyfunc(mean, 2, 1)(sums, counts)
    draw = Draw(
        [a, *zeros], [stored(values, element)], _accumulator(rng, element, element if is_float(element) else "i32")
    )
    return _pool(draw, is_adaptive, geometry[0], geometry[1], geometry[3])


def _biased(rng, factors, zeros, sums, result, any_order, **arrays):
    bias = _terms(rng, (pick(rng, [1, sums.shape[-1]]),), result, any_order)
    attributes = [_accumulator(rng, factors[0].element, result), f"local_bound = {flag(between(rng, 0, 1))}"]
    attributes += [array(name, values) for name, values in arrays.items()]
    return _summed([*factors, bias, *zeros], sums + bias.exact, result, ", ".join(attributes))


def convolution(rank, is_depthwise, rng, element, any_order):
    sizes, kernel, strides, dilations, pad = _geometry(rng, rank)
    batch, inputs, outputs = (between(rng, 1, 3) for _ in range(3))
    shapes = (batch, *sizes, inputs), (*kernel, inputs, outputs) if is_depthwise else (outputs, *kernel, inputs)
    factors, zeros, (image, weights), result = _factors(rng, element, shapes, any_order)
    windows, inside = (
        _windows(x, kernel, strides, dilations, pad)[..., None] for x in (image, np.ones(image.shape, bool))
    )
    if is_depthwise:
        sums = np.where(inside, windows * weights.reshape(-1, inputs, outputs).transpose(1, 0, 2), 0).sum(-2)
        sums = sums.reshape(*sums.shape[:3], -1)
    else:
        sums = np.where(inside, windows * weights.reshape(outputs, -1, inputs).T, 0).sum((-3, -2))
    return _biased(rng, factors, zeros, sums, result, any_order, pad=pad, stride=strides, dilation=dilations)


def transposed_convolution(rng, element, any_order):
    batch, height, width, inputs, outputs, rows, columns, down, across = (between(rng, 1, 3) for _ in range(9))
    pad = [between(rng, 1 - size, 2) * between(rng, 0, 1) for size in (rows, rows, columns, columns)]
    shapes = (batch, height, width, inputs), (outputs, rows, columns, inputs)
    factors, zeros, (image, weights), result = _factors(rng, element, shapes, any_order)
    sizes = (height - 1) * down + pad[0] + pad[1] + rows, (width - 1) * across + pad[2] + pad[3] + columns
    if min(sizes) < 1:
        return None
    sums = np.zeros((batch, *sizes, outputs), image.dtype)
    for y, x, row, column in np.ndindex(height, width, rows, columns):
        to_y, to_x = y * down + pad[0] + row, x * across + pad[2] + column
        if 0 <= to_y < sizes[0] and 0 <= to_x < sizes[1]:
            sums[:, to_y, to_x] += (image[:, y, x, None] * weights[:, row, column]).sum(-1)
    return _biased(rng, factors, zeros, sums, result, any_order, out_pad=pad, stride=[down, across])


def fourier(is_real, rng, element, any_order):
    shape, inverse = (between(rng, 1, 2), 1 << between(rng, 0, 3), 1 << between(rng, 0, 3)), between(rng, 0, 1)
    parts, attributes = (
        [tensor(rng, shape, element, False) for _ in range(2 - is_real)],
        f"local_bound = {flag(between(rng, 0, 1))}",
    )
    if is_real:
        spectrum = np.fft.rfft2(parts[0].exact)
    else:
        signal, attributes = parts[0].exact + 1j * parts[1].exact, f"{attributes}, inverse = {flag(inverse)}"
        spectrum = np.fft.ifft2(signal, norm="forward") if inverse else np.fft.fft2(signal)
    return Draw(parts, [stored(spectrum.real, element), stored(spectrum.imag, element)], attributes)


def _samples(rng, size, any_order):
    """An axis's parameters, and for each sample its two neighbours and its distance from the first."""
    while True:
        unit, step = pick(rng, [1, 2, 4, 8] if any_order else [1, 2, 3, 4, 6, 7]), between(rng, 1, 5)
        offset, border = between(rng, -unit, unit), between(rng, -unit, unit - 1)
        span = (size - 1) * unit - offset + border
        if span >= 0 and span % step == 0:
            before, distance = np.divmod(np.arange(span // step + 1) * step + offset, unit)
            return (unit, step, offset, border), np.maximum(before, 0), np.minimum(before + 1, size - 1), distance


def resize(rng, element, any_order):
    shape = tuple(between(rng, 1, 4) for _ in range(4))
    blended = element if is_float(element) else {"i8": "i32", "i16": "i48"}.get(element)
    is_bilinear = blended and rng.random() < 0.6
    a = _terms(rng, shape, element, any_order) if is_bilinear else tensor(rng, shape, element)
    values, parameters = a.exact, []
    for axis in 1, 2:
        own, before, after, distance = _samples(rng, shape[axis], any_order)
        parameters.append(own)
        first, second, distance = (
            values.take(before, axis),
            values.take(after, axis),
            distance.reshape(-1, *[1] * (3 - axis)),
        )
        if is_bilinear:
            whole, weight = (1, distance / own[0]) if is_float(element) else (own[0], distance)
            values = first * (whole - weight) + second * weight
        else:
            values = np.where(2 * distance >= own[0], second, first)
    units, steps, offsets, borders = zip(*parameters, strict=True)
    shapes = map(Shape, ([units[0], steps[0], units[1], steps[1]], offsets, borders))
    mode = f"mode = #tosa.resize_mode<{'BILINEAR' if is_bilinear else 'NEAREST_NEIGHBOR'}>"
    return Draw([a, *shapes], [stored(values, blended if is_bilinear else element)], mode)


GENERATORS = {
    "argmax": argmax,
    "avg_pool2d": partial(average_pool, False),
    "avg_pool2d_adaptive": partial(average_pool, True),
    "conv2d": partial(convolution, 2, False),
    "conv3d": partial(convolution, 3, False),
    "depthwise_conv2d": partial(convolution, 2, True),
    "fft2d": partial(fourier, False),
    "matmul": matmul,
    "max_pool2d": partial(max_pool, False),
    "max_pool2d_adaptive": partial(max_pool, True),
    "reduce_all": partial(logical, np.all),
    "reduce_any": partial(logical, np.any),
    "reduce_max": partial(extreme, 1),
    "reduce_min": partial(extreme, -1),
    "reduce_product": product,
    "reduce_sum": total,
    "resize": resize,
    "rfft2d": partial(fourier, True),
    "transpose_conv2d": transposed_convolution,
}
