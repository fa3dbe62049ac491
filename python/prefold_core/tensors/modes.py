"""The arithmetic of layouts. An axis is a list of nested modes, outermost first, with no unit modes."""

from collections.abc import Iterable, Iterator
from math import prod

from prefold_core.tensors.tensor import Index, Mode, Shape, moved

Axis = tuple[Mode, ...]


def scaled(step: Index, times: int) -> Index:
    return tuple(times * by for by in step)


def axis_size(axis: Axis) -> int:
    return prod(mode.size for mode in axis)


def merged(modes: Iterable[Mode]) -> Axis:
    """The same walk in the fewest modes."""
    result: list[Mode] = []
    for size, step in modes:
        if result and result[-1].step == scaled(step, size):
            result[-1] = Mode(result[-1].size * size, step)
        elif size != 1:
            result.append(Mode(size, step))
    return tuple(result)


def regrouped(modes: Iterable[Mode], shape: Shape) -> list[Axis] | None:
    """The same walk with one axis for each size in `shape`, or None if an axis would end inside a row."""
    pending = list(reversed(merged(modes)))
    axes = []
    for wanted in shape:
        axis = []
        while wanted > 1:
            size, step = pending.pop()
            if wanted % size:
                if size % wanted:
                    return None
                pending.append(Mode(size // wanted, step))
                size, step = wanted, scaled(step, size // wanted)
            axis.append(Mode(size, step))
            wanted //= size
        axes.append(tuple(axis))
    return axes


def advanced(origin: Index, axis: Axis, position: int) -> Index:
    """The source index that lies at `position` along the axis."""
    for size, step in reversed(axis):
        position, digit = divmod(position, size)
        origin = moved(origin, step, digit)
    return origin


def sliced(axis: Axis, start: int, count: int, stride: int) -> Axis | None:
    """The modes of a slice, from its own first element, or None if it does not follow the nesting."""
    result: list[Mode] = []
    for size, step in reversed(axis):
        start, digit = divmod(start, size)
        if stride % size == 0:
            stride //= size
        elif 0 <= digit + (count - 1) * stride < size:
            return merged([Mode(count, scaled(step, stride)), *result])
        elif 0 <= digit < stride and size % stride == 0 and count % (size // stride) == 0:
            result.insert(0, Mode(size // stride, scaled(step, stride)))
            count, stride = count // (size // stride), 1
        else:
            return None
    return merged(result) if count == 1 else None


def segments(axis: Axis, start: int, stop: int) -> Iterator[tuple[int, Axis]]:
    """Cut a range into the fewest pieces that each follow the nesting. Yields each one's start and modes."""
    while start < stop:
        piece: list[Mode] = []
        inner = 1
        for size, step in reversed(axis):
            count = min(size - start // inner % size, (stop - start) // inner)
            if count > 1:
                piece.insert(0, Mode(count, step))
            if count < size:
                break
            inner *= size
        yield start, tuple(piece)
        start += axis_size(tuple(piece))
