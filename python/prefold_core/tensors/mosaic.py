"""A tensor assembled from parts, as concat, pad and insert_slice make."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from prefold_core.errors import undefined
from prefold_core.tensors.tensor import Array, Box, Index, Shape, Tensor, box_shape, section
from prefold_core.tensors.tiling import tiles
from prefold_core.tensors.uninitialised import Uninitialised


class Part(NamedTuple):
    place: tuple[range, ...]  # ascending, with any step
    tensor: Tensor


class _Overlap(NamedTuple):
    tensor: Tensor
    box: Box  # of the part
    target: tuple[slice, ...]  # of the box that is read


def _overlap(part: Part, box: Box) -> _Overlap | None:
    own, target = [], []
    for place, span in zip(part.place, box, strict=True):
        first, stop = (len(range(place.start, min(end, place.stop), place.step)) for end in (span.start, span.stop))
        if first >= stop:
            return None
        own.append(range(first, stop))
        target.append(slice(place[first] - span.start, place[stop - 1] - span.start + 1, place.step))
    return _Overlap(part.tensor, tuple(own), tuple(target))


class Mosaic(Tensor):
    """Later parts cover earlier ones, and together with `under` they cover the shape."""

    def __init__(self, shape: Shape, parts: Sequence[Part], under: "Mosaic | None" = None) -> None:
        self.shape, self.dtype = shape, parts[0].tensor.dtype
        # Linked, so that a chain of insertions does not copy the list at every link.
        self._own_parts, self._under = parts, under
        self.weight = (under.weight if under else 1) + sum(part.tensor.weight for part in parts)
        own = sum(part.tensor.size for part in parts if not isinstance(part.tensor, Uninitialised))
        self._painted: int = own + (under._painted if under else 0)
        self.has_holes = self._painted < self.size
        self.tile_bytes = min([under.tile_bytes if under else self.tile_bytes, *(p.tensor.tile_bytes for p in parts)])

    @cached_property
    def parts(self) -> list[Part]:
        layers: list[Mosaic] = [self]
        while (under := layers[-1]._under) is not None:
            layers.append(under)
        return [part for layer in reversed(layers) for part in layer._own_parts]

    @property
    def sources(self) -> Sequence[Tensor]:
        return [part.tensor for part in self.parts]

    @cached_property
    def may_fail(self) -> bool:
        defined = [source for source in self.sources if not isinstance(source, Uninitialised)]
        if self.has_holes or any(source.may_fail for source in defined):
            return True
        return len(defined) < len(self.parts) and any(_has_holes(self._visible(box), box) for box in tiles(self))

    @cached_property
    def pitches(self) -> Index:
        stored = [source for source in self.sources if not source.is_splat and not isinstance(source, Uninitialised)]
        return max(stored, key=lambda source: source.size).pitches if stored else super().pitches

    def read(self, box: Box) -> Array:
        visible = self._visible(box)
        if len(visible) == 1:
            return visible[0].tensor.read(visible[0].box)
        return super().read(box)

    def read_into(self, box: Box, out: Array) -> None:
        visible = self._visible(box)
        if _has_holes(visible, box):
            raise undefined("it reads part of a tensor.empty")
        for tensor, own, target in visible:
            if not isinstance(tensor, Uninitialised):
                tensor.read_into(own, section(out, target))

    @cached_property
    def _corners(self) -> Array:
        return np.array([[(span.start, span.stop) for span in part.place] for part in self.parts], np.int64)

    def _visible(self, box: Box) -> list[_Overlap]:
        """The parts that show in the box, lowest first."""
        starts, stops = self._corners[..., 0], self._corners[..., 1]
        near = ((starts < [span.stop for span in box]) & (stops > [span.start for span in box])).all(axis=1)
        visible = []
        for position in np.flatnonzero(near)[::-1].tolist():
            if overlap := _overlap(self.parts[position], box):
                visible.append(overlap)
                if box_shape(overlap.box) == box_shape(box):
                    break
        return visible[::-1]


def _has_holes(visible: list[_Overlap], box: Box) -> bool:
    if not any(isinstance(overlap.tensor, Uninitialised) for overlap in visible):
        return False
    holes = np.zeros(box_shape(box), bool)
    for tensor, _, target in visible:
        holes[target] = isinstance(tensor, Uninitialised)
    return bool(holes.any())
