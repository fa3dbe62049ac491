"""Ops that rearrange one tensor's elements."""

from collections.abc import Sequence

from prefold_core.dialects.torch.definitions import defines
from prefold_core.dialects.torch.elements import COMPLEX, STANDARD, STORED
from prefold_core.dialects.torch.loops import Read, expanded, moved, permuted
from prefold_core.dialects.torch.numbers import item_of
from prefold_core.dialects.torch.scalars import Size, choose, is_literally, require
from prefold_core.dialects.torch.tensors import Sizes, Tensor, count_of, reshaped, sliced, with_an_axis, wrapped_axis


def _resolved(sizes: Sizes, count: Size) -> Sizes:
    """The sizes, of which one may be -1, as a shape with this many elements."""
    known = [size for size in sizes if not is_literally(size, -1)]
    require(len(known) >= len(sizes) - 1, "with more than one size to infer")
    for size in known:
        require(size >= 0, "with a negative size")
    if len(known) < len(sizes):
        require(count_of(known) != 0, "with a size that cannot be inferred")
        sizes = [count // count_of(known) if is_literally(size, -1) else size for size in sizes]
    require(count_of(sizes) == count, "with a shape that has another number of elements")
    return sizes


@defines("view reshape _unsafe_view view_copy", STORED)
def _view(x: Tensor, sizes: Sizes) -> Tensor:
    return reshaped(x, _resolved(sizes, count_of(x.shape)))


@defines("flatten.using_ints", STORED)
def _flatten(x: Tensor, first: int, last: int) -> Tensor:
    x = with_an_axis(x)
    first, last = x.axis(first), x.axis(last)
    require(first <= last, "with its dimensions in the wrong order")
    return reshaped(x, (*x.shape[:first], count_of(x.shape[first : last + 1]), *x.shape[last + 1 :]))


@defines("unflatten.int", STORED)
def _unflatten(x: Tensor, dim: int, sizes: Sizes) -> Tensor:
    require(len(sizes) > 0, "without sizes")
    return reshaped(x, x.resized(x.axis(dim), *_resolved(sizes, x.shape[dim])))


@defines("unsqueeze", STORED)
def unsqueeze(x: Tensor, dim: int) -> Tensor:
    axis = wrapped_axis(dim, x.rank + 1)
    return reshaped(x, (*x.shape[:axis], 1, *x.shape[axis:]))


def _without_ones(x: Tensor, axes: Sequence[int]) -> Tensor:
    return reshaped(x, [size for axis, size in enumerate(x.shape) if axis not in axes or size != 1])


defines("squeeze", STORED)(lambda x: _without_ones(x, range(x.rank)))
defines("squeeze.dim", STORED)(lambda x, dim: _without_ones(x, x.axes([dim])))


@defines("squeeze", STORED, prefix="torch.prims.")
def _squeeze_all(x: Tensor, dims: Sequence[int]) -> Tensor:
    require(all(int(dim) >= 0 for dim in dims), "with a negative dimension")
    axes = [x.axis(dim) for dim in dims]
    for axis in x.axes(axes):
        require(x.shape[axis] == 1, "on a dimension that has not one element")
    return reshaped(x, [size for axis, size in enumerate(x.shape) if axis not in axes])


@defines("permute permute_copy", STORED)
def _permute(x: Tensor, dims: Sequence[int]) -> Tensor:
    require(len(dims) == x.rank, "with too few or too many dimensions")
    return permuted(x, x.axes(dims))


@defines("transpose.int", STORED)
def transpose(x: Tensor, first: int, second: int) -> Tensor:
    swapped, order = x.axes([first]) + x.axes([second]), list(range(x.rank))
    for axis, other in zip(swapped, reversed(swapped), strict=True):
        order[axis] = other
    return permuted(x, order)


@defines("t", STORED)
def _t(x: Tensor) -> Tensor:
    require(x.rank <= 2, "on more than two dimensions")
    return transpose(x, 0, -1)


@defines("movedim.int", STORED)
def move_axis(x: Tensor, source: int, destination: int) -> Tensor:
    order = list(range(x.rank))
    for axis, place in zip(x.axes([source]), x.axes([destination]), strict=True):
        order.insert(place, order.pop(axis))
    return permuted(x, order)


@defines("expand broadcast_to", STORED)
def _expand(x: Tensor, sizes: Sizes, implicit: bool = False) -> Tensor:
    new = len(sizes) - x.rank
    require(new >= 0, "with too few sizes")
    shape = [*sizes[:new], *(own if is_literally(n, -1) else n for n, own in zip(sizes[new:], x.shape, strict=True))]
    return expanded(x, shape)


defines("expand_as", STORED)(lambda x, other: expanded(x, other.shape))


@defines("repeat", STORED)
def _repeat(x: Tensor, repeats: Sizes) -> Tensor:
    require(len(repeats) >= x.rank, "with too few sizes")
    pairs = list(zip(repeats, [*[1] * (len(repeats) - x.rank), *x.shape], strict=True))
    loops = [size for pair in pairs for size in pair]
    copies = moved(loops, Read(x, range(len(loops) - 2 * x.rank + 1, len(loops), 2)))
    return reshaped(copies, [times * size for times, size in pairs])


defines("tile", STORED)(lambda x, repeats: _repeat(x, [*[1] * (x.rank - len(repeats)), *repeats]))


def span(size: Size, start: Size | None, end: Size | None, step: Size) -> tuple[Size, Size, Size]:
    """The first index, the length and the step of a Python slice."""
    require(step > 0, "with a step that is not positive")

    def clipped(index: Size, least: Size) -> Size:
        index = choose(index < 0, index + size, index)
        return choose(index < least, least, choose(index > size, size, index))

    first = 0 if start is None else clipped(start, 0)
    last = size if end is None else clipped(end, first)
    length = (last - first - 1) // step + 1
    return first, length, 1 if is_literally(length, 1) else step


@defines("slice.Tensor", STORED)
def _slice(x: Tensor, dim: int, start: Size | None, end: Size | None, step: Size) -> Tensor:
    return sliced(x, x.axis(dim), *span(x.shape[dim], start, end, step))


@defines("narrow", STORED)
def _narrow(x: Tensor, dim: int, start: Size, length: Size) -> Tensor:
    size = x.shape[x.axis(dim)]
    start = choose(start < 0, start + size, start)
    require((start >= 0) & (length >= 0) & (length <= size - start), "with a range beyond the tensor")
    return sliced(x, x.axis(dim), start, length)


@defines("narrow.Tensor", STORED)
def _narrow_from_tensor(x: Tensor, dim: int, start: Tensor, length: Size) -> Tensor:
    require(start.rank == 0 and start.element in ("si32", "si64"), "with a start that is not one integer")
    return _narrow(x, dim, item_of(start), length)


def checked_index(index: Size, size: Size) -> Size:
    require((index >= -size) & (index < size), "with an index out of range")
    return choose(index < 0, index + size, index)


@defines("select.int", STORED)
def _select(x: Tensor, dim: int, index: Size) -> Tensor:
    axis = x.axis(dim)
    return reshaped(sliced(x, axis, checked_index(index, x.shape[axis]), 1), x.resized(axis))


@defines("flip", STANDARD | COMPLEX)
def flip(x: Tensor, dims: Sequence[int]) -> Tensor:
    axes = x.axes(dims)
    return moved(x.shape, Read(x, [f"{int(n) - 1} - d{a}" if a in axes else a for a, n in enumerate(x.shape)]))


@defines("diagonal", STORED)
def diagonal(x: Tensor, offset: int, first: int, second: int) -> Tensor:
    first, second = x.axis(first), x.axis(second)
    require(first != second, "with a repeated dimension")
    starts = {first: max(-int(offset), 0), second: max(offset, 0)}
    length = max(0, min(int(x.shape[axis]) - start for axis, start in starts.items()))
    others = [axis for axis in range(x.rank) if axis not in starts]
    for axis, start in starts.items():
        x = sliced(x, axis, start, length)
    axes = [len(others) if axis in starts else others.index(axis) for axis in range(x.rank)]
    return moved([*(x.shape[axis] for axis in others), length], Read(x, axes))


@defines("unfold", STORED)
def _unfold(x: Tensor, dim: int, size: int, step: int) -> Tensor:
    source = with_an_axis(x)
    axis, length = source.axis(dim), int(source.shape[source.axis(dim)])
    require(0 <= int(size) <= length and int(step) > 0, "with a window that does not fit")
    if not x.rank:
        return sliced(source, 0, 0, size)
    axes = [f"d{a} * {min(step, length)} + d{x.rank}" if a == axis else a for a in range(x.rank)]
    return moved([*x.resized(axis, (length - size) // step + 1), size], Read(x, axes))


@defines("pixel_shuffle", STANDARD | COMPLEX)
def _pixel_shuffle(x: Tensor, factor: int) -> Tensor:
    require(x.rank >= 3 and int(factor) > 0, "on too few dimensions, or with a factor that is not positive")
    *batch, channels, height, width = x.shape
    require(channels % factor**2 == 0, "on channels that the factor does not divide")
    split = reshaped(x, [count_of(batch), channels // factor**2, factor, factor, height, width])
    return reshaped(permuted(split, [0, 1, 4, 2, 5, 3]), [*batch, split.shape[1], height * factor, width * factor])
