"""Ops that put a tensor together from pieces."""

from collections.abc import Sequence
from functools import partial, reduce
from operator import ge, le

from prefold_core.dialects.torch.definitions import defines
from prefold_core.dialects.torch.elements import COMPLEX, NUMBERS, STANDARD, STORED, promoted
from prefold_core.dialects.torch.layouts import checked_index, flip, span, unsqueeze
from prefold_core.dialects.torch.loops import Body, converted, expanded, mapped, position, whole
from prefold_core.dialects.torch.scalars import Number, Size, choose, fitted, is_literally, magnitude, require, select
from prefold_core.dialects.torch.tensors import (
    Tensor,
    count_of,
    is_empty,
    joined,
    overwritten,
    padded,
    require_shape,
    reshaped,
    retyped,
    sliced,
)


@defines("cat", STORED)
def _cat(parts: Sequence[Tensor], dim: int) -> Tensor:
    require(len(parts) > 0 and all(part.rank for part in parts), "on no tensors, or on one without dimensions")
    element = reduce(promoted, (part.element for part in parts))
    # An empty vector may stand among tensors of any shape.
    parts = [part for part in parts if not (part.rank == 1 and is_empty(part.shape))] or parts[:1]
    axis = parts[0].axis(dim)
    for part in parts:
        require(part.rank == parts[0].rank, "on operands whose ranks do not match")
        require_shape(part.resized(axis), parts[0].resized(axis))
    return joined([converted(part, element) for part in parts], axis)


@defines("stack", STORED)
def _stack(parts: Sequence[Tensor], dim: int) -> Tensor:
    return _cat([unsqueeze(part, dim) for part in parts], dim)


@defines("roll", STORED)
def _roll(x: Tensor, shifts: Sequence[Size], dims: Sequence[int]) -> Tensor:
    if not dims and len(shifts) == 1:
        return reshaped(_roll(reshaped(x, [count_of(x.shape)]), shifts, [0]), x.shape)
    require(len(shifts) == len(dims) > 0, "with other numbers of shifts and dimensions")
    for shift, axis in zip(shifts, map(x.axis, dims), strict=True):
        if not is_empty(x.shape):
            size = x.shape[axis]
            moving = shift % choose(size == 0, 1, size)
            x = joined([sliced(x, axis, size - moving, moving), sliced(x, axis, 0, size - moving)], axis)
    return x


@defines("slice_scatter", STORED)
def _slice_scatter(x: Tensor, part: Tensor, dim: int, start: Size | None, end: Size | None, step: Size) -> Tensor:
    axis = x.axis(dim)
    first, length, step = span(x.shape[axis], start, end, step)
    require_shape(part.shape, shape := x.resized(axis, length))
    return overwritten(x, retyped(converted(part, x.element), shape), axis, first, step)


@defines("select_scatter", STORED)
def _select_scatter(x: Tensor, part: Tensor, dim: int, index: Size) -> Tensor:
    index = checked_index(index, x.shape[x.axis(dim)])
    return _slice_scatter(x, unsqueeze(part, x.axis(dim)), dim, index, index + 1, 1)


def _widths(x: Tensor, widths: Sequence[int]) -> list[tuple[int, int, int]]:
    """Each padded axis, with the widths before and after it. Eager lists the last axis first."""
    require(len(widths) % 2 == 0 and len(widths) <= 2 * x.rank, "with this number of widths")
    return [(x.rank - 1 - n // 2, int(widths[n]), int(widths[n + 1])) for n in range(0, len(widths), 2)]


@defines("constant_pad_nd", STANDARD | COMPLEX)
def _pad_with(x: Tensor, widths: Sequence[int], value: Number) -> Tensor:
    before, after = [0] * x.rank, [0] * x.rank
    for axis, low, high in _widths(x, widths):
        if low < 0 or high < 0:
            length = x.shape[axis] + min(low, 0) + min(high, 0)
            require(length >= 0, "with widths that remove more than all elements")
            x = sliced(x, axis, max(-low, 0), length)
        before[axis], after[axis] = max(low, 0), max(high, 0)
    return padded(x, before, after, fitted(value, x.element))


def _margins(x: Tensor, axis: int, low: int, high: int, mode: str) -> tuple[Tensor, Tensor]:
    size = int(x.shape[axis])
    if mode == "replicate":
        first, last = sliced(x, axis, 0, 1), sliced(x, axis, size - 1, 1)
        return expanded(first, x.resized(axis, low)), expanded(last, x.resized(axis, high))
    require(max(low, high) <= size - (mode == "reflect"), "with a width beyond the tensor's size")
    if mode == "reflect":
        return flip(sliced(x, axis, 1, low), [axis]), flip(sliced(x, axis, size - 1 - high, high), [axis])
    return sliced(x, axis, size - low, low), sliced(x, axis, 0, high)


@defines("pad", STANDARD | COMPLEX)
def _pad(x: Tensor, widths: Sequence[int], mode: str, value: Number | None) -> Tensor:
    if mode == "constant":
        return _pad_with(x, widths, 0 if value is None else value)
    require(mode in ("reflect", "replicate", "circular"), f"with the mode {mode}")
    require(value is None or is_literally(value, 0), f"with a value in the mode {mode}")
    require(x.element in NUMBERS and not is_empty(x.shape), f"in the mode {mode} on such a tensor")
    require(len(widths) in (2, 4, 6) and x.rank - len(widths) // 2 in (1, 2), "with this number of widths")
    for axis, low, high in _widths(x, widths):
        require(min(low, high) >= 0, f"with a negative width in the mode {mode}")
        before, after = _margins(x, axis, low, high, mode)
        x = joined([before, x, after], axis)
    return x


def _triangle(is_inside: Body, x: Tensor, offset: Size) -> Tensor:
    require(x.rank >= 2, "on fewer than two dimensions")
    require(magnitude(offset) < 2**62, "with an offset that overflows")
    return mapped(
        x.shape, [whole(x)], lambda a: select(is_inside(position(x.rank - 1) - position(x.rank - 2), offset), a, 0)
    )


defines("tril", STANDARD | COMPLEX)(partial(_triangle, le))
defines("triu", STANDARD | COMPLEX)(partial(_triangle, ge))
