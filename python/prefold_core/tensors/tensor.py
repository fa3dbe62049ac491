"""What every lazy tensor can do: produce any box of itself, or any strided window."""

from collections.abc import Iterable, Sequence
from functools import cache
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prefold_kernels import copy

Array = NDArray[Any]
DType = np.dtype[Any]
Shape = tuple[int, ...]
Index = tuple[int, ...]
Box = tuple[range, ...]  # with unit steps


class Mode(NamedTuple):
    """A loop over a source: each of its `size` trips moves the source's index by `step`."""

    size: int
    step: Index


@cache
def raw_dtype(item_size: int) -> DType:
    """Tensors hold bits. What they mean is for the interpreter to say."""
    return np.dtype(f"u{item_size}" if item_size in (1, 2, 4, 8) else f"V{item_size}")


def whole(shape: Shape) -> Box:
    return tuple(map(range, shape))


def box_shape(box: Box) -> Shape:
    return tuple(map(len, box))


def section(array: Array, slices: Iterable[slice]) -> Array:
    """Always a view, where plain indexing would turn an array of rank 0 into a scalar."""
    index: Any = (*slices, ...)
    return array[index]  # type: ignore[no-any-return]


def contiguous(array: Array) -> Array:
    if array.flags.c_contiguous:
        return array
    packed = np.empty(array.shape, array.dtype)
    copy(array, packed)
    return packed


def row_major_strides(shape: Shape) -> Index:
    return tuple(prod(shape[axis + 1 :]) for axis in range(len(shape)))


def moved(index: Index, step: Index, times: int) -> Index:
    return tuple(at + times * by for at, by in zip(index, step, strict=True))


def bounding_box(origin: Index, modes: Sequence[Mode]) -> Box:
    low, high = list(origin), list(origin)
    for size, step in modes:
        for axis, by in enumerate(step):
            (low if by < 0 else high)[axis] += (size - 1) * by
    return tuple(range(first, last + 1) for first, last in zip(low, high, strict=True))


class Tensor:
    """A subclass overrides `read`, `read_into` or both. Arrays that come back may be shared: never write to them."""

    shape: Shape
    dtype: DType
    weight = 0  # bounds how many other tensors one read visits, and so how deep it recurses
    tile_bytes = 1 << 20  # stays in the L2 cache between being made and being written
    is_splat = False  # known from the structure alone to have one value
    has_holes = False  # known from the structure alone to have uninitialised elements
    repeats = False  # holds copies of its source's elements, as a broadcast does

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def sources(self) -> Sequence["Tensor"]:
        return ()

    @property
    def may_fail(self) -> bool:
        """Whether a read can raise Unfoldable."""
        return any(source.may_fail for source in self.sources)

    @property
    def pitches(self) -> Index:
        """How far a step along each axis moves in the stored data, in elements. Tiles are shaped by this."""
        return row_major_strides(self.shape)

    def in_file_order(self) -> "Tensor":
        """The simplest tensor that has the same elements in the same order, whatever its shape."""
        return self

    def read(self, box: Box) -> Array:
        out = np.empty(box_shape(box), self.dtype)
        self.read_into(box, out)
        return out

    def read_into(self, box: Box, out: Array) -> None:
        copy(self.read(box), out)

    def window(self, origin: Index, modes: Sequence[Mode]) -> Array:
        """The elements that the modes visit from `origin`, with one axis for each mode."""
        if self._is_compact(origin, modes):
            return self._compact_window(origin, modes)
        out = np.empty([mode.size for mode in modes], self.dtype)
        self.window_into(origin, modes, out)
        return out

    def window_into(self, origin: Index, modes: Sequence[Mode], out: Array) -> None:
        if self._is_compact(origin, modes):
            copy(self._compact_window(origin, modes), out)
            return
        # Halving the coarsest mode keeps the halves apart in the source.
        axis = max(range(len(modes)), key=lambda a: max(map(abs, modes[a].step)) if modes[a].size > 1 else 0)
        size, step = modes[axis]
        for start, stop in (0, size // 2), (size // 2, size):
            half = [*modes[:axis], Mode(stop - start, step), *modes[axis + 1 :]]
            self.window_into(moved(origin, step, start), half, out[(slice(None),) * axis + (slice(start, stop),)])

    def _is_compact(self, origin: Index, modes: Sequence[Mode]) -> bool:
        """Whether to take the window in one piece, which costs its whole bounding box."""
        return prod(box_shape(bounding_box(origin, modes))) <= max(1 << 16, 2 * prod(mode.size for mode in modes))

    def _compact_window(self, origin: Index, modes: Sequence[Mode]) -> Array:
        box = bounding_box(origin, modes)
        bounds = self.read(box)
        corner = section(bounds, (slice(at - span.start, None) for at, span in zip(origin, box, strict=True)))
        strides = [sum(by * stride for by, stride in zip(step, bounds.strides, strict=True)) for _, step in modes]
        return np.lib.stride_tricks.as_strided(corner, [mode.size for mode in modes], strides, writeable=False)
