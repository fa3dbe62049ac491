"""A result of a structured op, as a lazy tensor that runs the op's body on the part that is read."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np

from prefold_core.ir.affine import AffineMap
from prefold_core.ir.steps import Region, Step
from prefold_core.ir.types import Element
from prefold_core.numerics import body as bodies
from prefold_core.numerics.body import Frame, gather, inputs_of
from prefold_core.numerics.lanes import Lanes, Op, load, stored
from prefold_core.numerics.reduction import Reduction
from prefold_core.numerics.scalars import affine_value
from prefold_core.tensors.tensor import Array, Box, Index, Shape, Tensor, box_shape, contiguous, section, whole
from prefold_core.tensors.tiling import block_shape, boxes
from prefold_core.tensors.view import View
from prefold_kernels import copy

# Enough to hide the time spent holding the GIL, and few enough for the intermediates to stay cached.
BLOCK_LANES = 1 << 19
_EVERYWHERE = Op(Step("", (), ()))

# Freeing a large block makes glibc keep the memory of smaller ones, which each tile would otherwise map afresh.
np.empty(24 << 20, np.uint8)


class Feed(NamedTuple):
    """The source of a value of the body: a tensor along the nest's axes, or a table and a map that is not linear."""

    tensor: Tensor
    element: Element
    map: AffineMap | None = None


class Nest(NamedTuple):
    body: Region
    sizes: Shape  # of its axes: the reduction loops, then the others in the result's order
    axes: Index  # the axis of each loop
    feeds: Mapping[int, Feed]
    tables: Mapping[int, View]
    reduction: Reduction | None
    carried: Sequence[int]  # the values that hold the results so far
    reduced: int  # how many axes
    uniform: dict[int, Lanes]  # feeds of one element, once they have been read

    def frame(self, box: Box, wanted: Sequence[int]) -> Frame:
        def index(loop: int) -> Array:
            axis = self.axes[loop]
            return np.arange(box[axis].start, box[axis].stop, dtype=np.int64).reshape(-1, *[1] * (len(box) - axis - 1))

        values = {}
        for value in wanted:
            tensor, element, map = self.feeds[value]
            if value in self.uniform:
                values[value] = self.uniform[value]
                continue
            if map is None:
                values[value] = _lanes(tensor, element, box)
                if not tensor.shape:
                    self.uniform[value] = values[value]
                continue
            loops = [index(loop) for loop in range(len(self.axes))]
            assert isinstance(tensor, View)
            positions = [affine_value(_EVERYWHERE, result, loops) for result in map.results]
            values[value] = load(gather(_EVERYWHERE, tensor, positions), element)
        return Frame(self.tables, index, len(box), values)


def _lanes(tensor: Tensor, element: Element, box: Box) -> Lanes:
    """A tensor of size one along an axis, or of rank zero, stands for every position."""
    own = tuple(span if size > 1 else range(1) for span, size in zip(box, tensor.shape, strict=False))
    if isinstance(tensor, Computed) and tensor.element == element and prod(map(len, own)) <= 2 * BLOCK_LANES:
        return tensor.lanes(own)  # poison comes along, and a select here may still discard it
    array = tensor.read(own)
    if 0 in array.strides:
        array = array[tuple(slice(None) if stride else slice(1) for stride in array.strides)]
    return load(contiguous(array if array.ndim else array.reshape(1)), element)


class Computed(Tensor):
    def __init__(self, nest: Nest, result: int, element: Element, counts: bool) -> None:
        self._nest, self._result, self.element = nest, result, element
        self.shape, self.dtype, self.repeats = nest.sizes[nest.reduced :], element.dtype, counts
        self.weight = 1 + sum(source.weight for source in self.sources)
        self.tile_bytes = min([self.tile_bytes, *(source.tile_bytes for source in self.sources)])
        if nest.reduction:  # small, but much work to share among the threads
            self.tile_bytes = min(self.tile_bytes, max(1024, self.size // 8) * self.dtype.itemsize)

    @cached_property
    def _last_uses(self) -> list[list[int]]:
        return bodies.last_uses(self._nest.body)

    @property
    def sources(self) -> Sequence[Tensor]:
        return [*(feed.tensor for feed in self._nest.feeds.values()), *self._nest.tables.values()]

    @property
    def may_fail(self) -> bool:
        gathers = any(feed.map for feed in self._nest.feeds.values())
        return gathers or bodies.may_fail(self._nest.body.instructions) or super().may_fail

    @property
    def pitches(self) -> Index:
        full = (feed.tensor for feed in self._nest.feeds.values() if feed.tensor.shape == self._nest.sizes)
        leader = next((tensor for tensor in full if not tensor.is_splat), None)
        return leader.pitches if leader and not self._nest.reduction else super().pitches

    def read(self, box: Box) -> Array:
        return self._defined(box) if prod(map(len, box)) <= BLOCK_LANES else super().read(box)

    def read_into(self, box: Box, out: Array) -> None:
        for block in boxes(box, block_shape(box_shape(box), BLOCK_LANES)):
            where = (slice(b.start - a.start, b.stop - a.start) for a, b in zip(box, block, strict=True))
            copy(self._defined(block), section(out, where))

    def _defined(self, box: Box) -> Array:
        lanes = self.lanes(box)
        _EVERYWHERE.require_defined(lanes)
        bits, shape = stored(lanes), box_shape(box)
        return bits.reshape(shape) if bits.size == prod(shape) else np.broadcast_to(bits, shape)

    @np.errstate(all="ignore")
    def lanes(self, box: Box) -> Lanes:
        nest = self._nest
        if nest.reduction:
            return self._reduced(nest.reduction, box)
        frame = nest.frame(box, list(nest.feeds))
        for instruction, dead in zip(nest.body.instructions, self._last_uses, strict=True):
            frame.run([instruction])
            for value in dead:
                frame.values.pop(value, None)  # the next result reuses its memory while that is still cached
        return frame.values[nest.body.yields[self._result]]

    def _reduced(self, reduction: Reduction, box: Box) -> Lanes:
        nest = self._nest
        trips = nest.sizes[: nest.reduced]
        first = nest.frame((range(1),) * nest.reduced + box, [value for value in nest.carried if value in nest.feeds])
        # A result that the body never reads starts from nothing.
        carried = [first.values.get(value) or load(np.zeros(1, self.dtype), self.element) for value in nest.carried]
        wanted = [value for value in nest.feeds if value not in nest.carried]
        chunk = block_shape(trips, max(1, BLOCK_LANES // self._lanes_per_trip(reduction, box)))
        for part in boxes(whole(trips), chunk):
            frame = nest.frame(part + box, wanted)
            frame.run(reduction.steady)
            carried = reduction.advance(frame, carried, box_shape(part + box))

        def without_trips(array: Array) -> Array:
            return array.reshape(array.shape[max(0, array.ndim - len(box)) :] or (1,))

        bits, element, poison = carried[self._result]
        return Lanes(without_trips(bits), element, {cause: without_trips(where) for cause, where in poison.items()})

    def _lanes_per_trip(self, reduction: Reduction, box: Box) -> int:
        """The size of the largest array that one trip needs. A matmul's factors are far smaller than its result."""
        nest = self._nest
        everything = frozenset(range(len(box)))
        varies = {
            value: frozenset(axis for axis, size in enumerate(feed.tensor.shape[nest.reduced :]) if size > 1)
            for value, feed in nest.feeds.items()
            if value not in nest.carried and not feed.map
        }
        for instruction in reduction.steady:
            sets = [varies.get(value, everything) for value in inputs_of(instruction)] or [everything]
            varies.update(dict.fromkeys(instruction.results, frozenset().union(*sets)))
        if not reduction.sums_products or any(feed.map for feed in nest.feeds.values()):
            return prod(map(len, box))
        return max((prod(len(box[axis]) for axis in axes) for axes in varies.values()), default=1)
