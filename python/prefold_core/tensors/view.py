"""A tensor that is a layout over another. Views of views compose, so a chain is read in one copy."""

from collections.abc import Sequence
from itertools import chain, product

import numpy as np

from prefold_core.tensors.modes import Axis, advanced, axis_size, merged, segments, sliced
from prefold_core.tensors.stored import Stored
from prefold_core.tensors.tensor import Array, Box, Index, Mode, Tensor, moved


def unit_step(rank: int, axis: int, by: int = 1) -> Index:
    return (0,) * axis + (by,) + (0,) * (rank - axis - 1)


def _identity_axes(source: Tensor) -> list[Axis]:
    rank = len(source.shape)
    return [(Mode(size, unit_step(rank, axis)),) if size != 1 else () for axis, size in enumerate(source.shape)]


class View(Tensor):
    def __init__(self, source: Tensor, origin: Index, axes: Sequence[Axis]) -> None:
        self.source, self.origin, self.axes = source, origin, tuple(axes)
        self.shape, self.dtype = tuple(map(axis_size, axes)), source.dtype
        self.weight = source.weight + 1 if source.weight or isinstance(source, View) else 0
        moving = [any(mode.step) for mode in chain(*axes)]
        self.is_splat = source.is_splat or not any(moving)
        self.repeats = source.repeats or not all(moving)
        self.tile_bytes = source.tile_bytes
        self._nested = any(len(axis) > 1 for axis in axes)

    @staticmethod
    def over(source: Tensor) -> "View":
        """A view of all of `source` that does not compose with it."""
        return View(source, (0,) * len(source.shape), _identity_axes(source))

    @staticmethod
    def of(tensor: Tensor) -> "View":
        return tensor if isinstance(tensor, View) else View.over(tensor)

    def over_other(self, source: Stored) -> "View":
        """The same layout over other stored data. This view's own source must be stored too."""
        view = object.__new__(View)
        vars(view).update(vars(self), source=source, dtype=source.dtype)
        return view

    def composed(self, origin: Index, modes: Sequence[Mode]) -> "View | None":
        """A window of this view as a view of its source, or None if nested axes forbid that."""
        still = (0,) * len(self.origin)
        axes: list[Axis] = []
        for size, step in modes:
            crossed = [a for a, by in enumerate(step) if by and size > 1]
            if all(len(self.axes[a]) == 1 for a in crossed):
                total = still
                for a in crossed:
                    total = moved(total, self.axes[a][0].step, step[a])
                axes.append(merged([Mode(size, total)]))
                continue
            a = crossed[0]
            alone = len(crossed) == 1 and sum(mode.size > 1 and mode.step[a] != 0 for mode in modes) == 1
            axis = sliced(self.axes[a], origin[a], size, step[a]) if alone else None
            if axis is None:
                return None
            axes.append(axis)
        return View(self.source, self._source_index(origin), axes)

    @property
    def sources(self) -> Sequence[Tensor]:
        return (self.source,)

    @property
    def pitches(self) -> Index:
        inner = self.source.pitches
        return tuple(
            abs(sum(by * pitch for by, pitch in zip(axis[-1].step, inner, strict=True))) if axis else 0
            for axis in self.axes
        )

    def in_file_order(self) -> Tensor:
        modes = merged(chain(*self.axes))
        if modes == tuple(chain(*_identity_axes(self.source))):
            return self.source
        axes = tuple((mode,) for mode in modes)
        return self if axes == self.axes else View(self.source, self.origin, axes)

    def read(self, box: Box) -> Array:
        return super().read(box) if self._nested else self.source.window(*self._plain_window(box))

    def read_into(self, box: Box, out: Array) -> None:
        if not self._nested:
            self.source.window_into(*self._plain_window(box), out)
            return
        cuts = [list(segments(axis, span.start, span.stop)) for axis, span in zip(self.axes, box, strict=True)]
        for pieces in product(*cuts):
            modes = [mode for _, axis in pieces for mode in axis]
            part = out[
                tuple(
                    slice(start - span.start, start - span.start + axis_size(axis))
                    for (start, axis), span in zip(pieces, box, strict=True)
                )
            ]
            corner = self._source_index(tuple(start for start, _ in pieces))
            self.source.window_into(corner, modes, part.reshape([mode.size for mode in modes], copy=False))

    def take(self, indices: Sequence[Array]) -> Array:
        """The elements at positions that are in range. The source must be flat and stored."""
        flat = np.array(self.origin, np.int64)
        for axis, position in zip(self.axes, indices, strict=True):
            for depth, (size, (step,)) in enumerate(reversed(axis), 1):
                position, digit = (position, position) if depth == len(axis) else np.divmod(position, size)
                flat = flat + digit * step
        source = self.source.in_file_order()
        assert isinstance(source, Stored)
        return source.take(flat)

    def _source_index(self, index: Index) -> Index:
        result = self.origin
        for axis, position in zip(self.axes, index, strict=True):
            if position:
                result = advanced(result, axis, position)
        return result

    def _plain_window(self, box: Box) -> tuple[Index, list[Mode]]:
        still = (0,) * len(self.origin)
        modes = [Mode(len(span), axis[0].step if axis else still) for axis, span in zip(self.axes, box, strict=True)]
        return self._source_index(tuple(span.start for span in box)), modes
