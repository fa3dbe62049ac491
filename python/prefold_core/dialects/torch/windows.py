"""Convolution and pooling."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from prefold_core.dialects.torch.definitions import EITHER_ZERO, PRODUCTS, defines
from prefold_core.dialects.torch.elements import BOOL, FLOATS, HALVES, LONG, NUMBERS, is_float, precise
from prefold_core.dialects.torch.loops import Body, Read, converted, each, mapped, position, reduced, whole
from prefold_core.dialects.torch.products import require_one_type, sum_of_products
from prefold_core.dialects.torch.reductions import worst
from prefold_core.dialects.torch.scalars import Scalar, cast, require, select
from prefold_core.dialects.torch.tensors import Tensor, element_at, filled, is_empty, padded, require_shape, reshaped

_Ints = Sequence[int]


class _Window(NamedTuple):
    """How a kernel slides along one axis."""

    size: int  # of the input
    kernel: int
    stride: int
    padding: int
    dilation: int

    @property
    def reach(self) -> int:
        return self.dilation * (self.kernel - 1) + 1

    def steps(self, ceil: bool = False) -> int:
        """The size of the result. Rounding up adds no window that starts beyond the input."""
        count = (self.size + 2 * self.padding - self.reach + ceil * (self.stride - 1)) // self.stride + 1
        count -= ceil and (count - 1) * self.stride >= self.size + self.padding
        require(count > 0, "with a kernel larger than the input")
        return count


def _per_axis(numbers: _Ints, axes: int) -> list[int]:
    require(len(numbers) in (1, axes), "with a list of the wrong length")
    return [int(number) for number in numbers] * (axes // len(numbers))


def _windows(x: Tensor, axes: int, *lists: _Ints) -> list[_Window]:
    """The lists are a window's fields, from the kernel on."""
    sizes = map(int, x.shape[x.rank - axes :])
    windows = [_Window(*fields) for fields in zip(sizes, *(_per_axis(each, axes) for each in lists), strict=True)]
    require(
        all(min(w.size, w.kernel, w.stride, w.dilation) > 0 and w.padding >= 0 for w in windows), "with such windows"
    )
    return windows


def _slid(x: Tensor, windows: list[_Window], steps: _Ints, margin: Scalar, outer: _Ints, first: int, last: int) -> Read:
    """The padded input, read by loops over the steps from `first` on, and over the kernel from `last` on."""
    after = [max(0, (n - 1) * w.stride + w.reach - w.size - w.padding) for w, n in zip(windows, steps, strict=True)]
    x = padded(x, [*[0] * len(outer), *(w.padding for w in windows)], [*[0] * len(outer), *after], margin)
    return Read(
        x, [*outer, *(f"d{first + n} * {w.stride} + d{last + n} * {w.dilation}" for n, w in enumerate(windows))]
    )


@defines("convolution", FLOATS | {LONG}, PRODUCTS)
def _convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: _Ints,
    padding: _Ints,
    dilation: _Ints,
    transposed: bool,
    output_padding: _Ints,
    groups: int,
) -> Tensor:
    require(3 <= x.rank == weight.rank <= 5, "on operands of these ranks")
    require(not is_empty([*x.shape[1:], *weight.shape]), "on an empty tensor")
    require(int(groups) > 0 and int(weight.shape[0]) % groups == 0, "with groups that do not divide the channels")
    require_one_type(x, weight, bias)
    windows = _windows(x, x.rank - 2, list(map(int, weight.shape[2:])), stride, padding, dilation)
    require(is_float(x.element) or not (transposed or any(w.dilation > 1 for w in windows)), "of this kind on integers")
    extra = _per_axis(output_padding, len(windows))
    require(min(extra) >= 0, "with a negative output padding")
    # Eager's libraries multiply by zeros of their own, so where an infinity makes NaN depends on the CPU.
    if x.element in HALVES:
        _require_finite(x)
    if x.element in HALVES or (x.element == "f32" and (transposed or any(window.padding for window in windows))):
        _require_finite(weight)
    weight = reshaped(weight, [groups, weight.shape[0] // groups, *weight.shape[1:]])
    depth = weight.shape[1 if transposed else 2]
    require_shape([x.shape[1]], [groups * depth])
    x = reshaped(x, [x.shape[0], groups, depth, *x.shape[2:]])
    sums = _spread_sums(x, weight, windows, extra) if transposed else _gathered_sums(x, weight, windows)
    sums = reshaped(sums, [x.shape[0], groups * sums.shape[2], *sums.shape[3:]])
    if bias is None:
        return converted(sums, x.element)
    require_shape(bias.shape, sums.shape[1:2])
    return mapped(sums.shape, [whole(sums), Read(bias, [1])], lambda total, term: cast(total + term, x.element))


def _require_finite(x: Tensor) -> None:
    def checked(a: Scalar) -> Scalar:
        require(abs(a) < math.inf, "on an infinity or NaN, whose convolution depends on the CPU")
        return a

    each(checked, x)


def _gathered_sums(x: Tensor, weight: Tensor, windows: list[_Window]) -> Tensor:
    """The loops are batch, group, output channel and steps, then input channel and kernel."""
    steps, channel = [window.steps() for window in windows], 3 + len(windows)
    loops = [x.shape[0], *weight.shape[:2], *steps, *weight.shape[2:]]
    inputs = _slid(x, windows, steps, cast(0, x.element), [0, 1, channel], 3, channel + 1)
    return sum_of_products(loops, range(channel), [inputs, Read(weight, [1, 2, *range(channel, len(loops))])])


def _spread_sums(x: Tensor, weight: Tensor, windows: list[_Window], extra: _Ints) -> Tensor:
    """A transposed convolution, with the same loops. Zeros between the inputs would make NaN of an infinite weight."""
    pairs, channel = list(zip(windows, extra, strict=True)), 3 + len(windows)
    require(all(more < max(w.stride, w.dilation) for w, more in pairs), "with too large an output padding")
    sizes = [(w.size - 1) * w.stride - 2 * w.padding + w.reach + more for w, more in pairs]
    require(min(sizes) > 0, "with a padding larger than the result")
    loops = [x.shape[0], weight.shape[0], weight.shape[2], *sizes, weight.shape[1], *weight.shape[3:]]

    def body(total: Scalar, factor: Scalar) -> Scalar:
        place, is_met = [position(0), position(1), position(channel)], cast(True, BOOL)
        for n, w in enumerate(windows):
            offset = position(3 + n) + w.padding - position(channel + 1 + n) * w.dilation
            place.append((offset / w.stride).maximum(0).minimum(w.size - 1))
            is_met &= place[-1] * w.stride == offset
        return total + select(is_met, cast(element_at(x, place), "f64") * factor, 0)

    reads = [Read(weight, [1, channel, 2, *range(channel + 1, len(loops))])]
    return reduced(loops, range(channel), reads, cast(0, "f64"), body)


@defines("conv2d", FLOATS | {LONG}, PRODUCTS)
def _conv2d(
    x: Tensor, weight: Tensor, bias: Tensor | None, stride: _Ints, padding: _Ints, dilation: _Ints, groups: int
) -> Tensor:
    require(x.rank in (3, 4), "on operands of these ranks")
    batch = x if x.rank == 4 else reshaped(x, [1, *x.shape])
    result = _convolution(batch, weight, bias, stride, padding, dilation, False, [0], groups)
    return reshaped(result, result.shape[4 - x.rank :])


@defines("conv2d.padding", FLOATS | {LONG}, PRODUCTS)
def _conv2d_by_name(
    x: Tensor, weight: Tensor, bias: Tensor | None, stride: _Ints, padding: str, dilation: _Ints, groups: int
) -> Tensor:
    require(padding in ("valid", "same") and weight.rank == 4 and x.rank in (3, 4), f"with the padding {padding}")
    if padding == "same":
        windows = _windows(x, 2, list(map(int, weight.shape[2:])), stride, [0], dilation)
        require(all(window.stride == 1 for window in windows), "with a stride and the padding 'same'")
        none = [0] * (x.rank - 2)
        before, after = ([*none, *((w.reach - odd) // 2 for w in windows)] for odd in (1, 0))
        x = padded(x, before, after, cast(0, x.element))
    return _conv2d(x, weight, bias, stride, [0], dilation, groups)


def _pool_windows(x: Tensor, kernel: _Ints, stride: _Ints, padding: _Ints, dilation: _Ints) -> list[_Window]:
    require(x.rank in (3, 4) and not is_empty(x.shape[-3:]), "on a tensor of this shape")
    windows = _windows(x, 2, kernel, stride or kernel, padding, dilation)
    require(all(2 * window.padding <= window.kernel for window in windows), "with a padding over half the kernel")
    return windows


def _pooled(x: Tensor, windows: list[_Window], ceil: bool, margin: Scalar, start: Scalar, combine: Body) -> Tensor:
    steps, kernel = [window.steps(ceil) for window in windows], [window.kernel for window in windows]
    inputs = _slid(x, windows, steps, margin, range(x.rank - 2), x.rank - 2, x.rank)
    extent = Read(filled(kernel, start), [x.rank, x.rank + 1])  # only gives the kernel's loops their sizes
    loops = [*x.shape[:-2], *steps, *kernel]
    return reduced(loops, range(x.rank), [inputs, extent], start, lambda so_far, a, _: combine(so_far, a))


@defines("max_pool2d", NUMBERS, EITHER_ZERO)
def _max_pool(x: Tensor, kernel: _Ints, stride: _Ints, padding: _Ints, dilation: _Ints, ceil: bool) -> Tensor:
    least = worst(x.element, largest=True)
    return _pooled(x, _pool_windows(x, kernel, stride, padding, dilation), ceil, least, least, Scalar.maximum)


@defines("avg_pool2d", FLOATS | {LONG}, PRODUCTS)
def _average_pool(
    x: Tensor, kernel: _Ints, stride: _Ints, padding: _Ints, ceil: bool, counts_padding: bool, divisor: int | None
) -> Tensor:
    require(divisor is None or int(divisor) > 0, "with a divisor that is not positive")
    windows = _pool_windows(x, kernel, stride, padding, [1])
    sums = _pooled(x, windows, ceil, cast(0, x.element), cast(0, precise(x.element)), Scalar.__add__)

    def covered(w: _Window, loop: int) -> Scalar:
        start, margin = position(loop) * w.stride - w.padding, w.padding if counts_padding else 0
        return (start + w.kernel).minimum(w.size + margin) - start.maximum(-margin)

    def body(total: Scalar) -> Scalar:
        count = divisor or covered(windows[0], x.rank - 2) * covered(windows[1], x.rank - 1)
        return cast(total / count, x.element)

    return mapped(sums.shape, [whole(sums)], body)
