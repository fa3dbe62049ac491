"""Cuts a tensor into tiles that are cheap both to read and to write."""

from collections.abc import Iterable, Iterator
from itertools import product
from math import prod

from prefold_core.tensors.stored import SPAN_BYTES
from prefold_core.tensors.tensor import Box, Shape, Tensor

TILE_BYTES = Tensor.tile_bytes
# Reading less of each row than this wastes cache lines.
_CACHED_RUN_BYTES = 256
# When the source is too large to stay resident, each visit to a row costs a page fault too.
_PAGED_RUN_BYTES = 4096


def _grow(tile: list[int], shape: Shape, axes: Iterable[int], volume: int) -> None:
    """Lengthen the tile along each axis in turn until it has about `volume` elements."""
    for axis in axes:
        length = max(tile[axis], volume * tile[axis] // prod(tile))
        if length < shape[axis]:
            tile[axis] = max(tile[axis], length - length % 64) if length > 64 else length
            return
        tile[axis] = shape[axis]


def tile_shape(tensor: Tensor, largest_bytes: int = TILE_BYTES) -> Shape:
    """First a run that is contiguous in the source, then as long a run of the output as fits."""
    shape, item, pitches = tensor.shape, tensor.dtype.itemsize, tensor.pitches
    source_order = sorted((axis for axis, pitch in enumerate(pitches) if pitch), key=pitches.__getitem__)

    def shaped(run_bytes: int, tile_bytes: int) -> Shape:
        tile = [1] * len(shape)
        _grow(tile, shape, source_order, run_bytes // item)
        _grow(tile, shape, reversed(range(len(shape))), tile_bytes // item)
        return tuple(tile)

    small = shaped(_CACHED_RUN_BYTES, tensor.tile_bytes)
    span = sum((length - 1) * pitch for length, pitch in zip(small, pitches, strict=True)) * item
    scattered = any(small[axis] < shape[axis] for axis in source_order[:-1]) and span > SPAN_BYTES
    if scattered or _output_run(small, shape) * item < min(tensor.tile_bytes // 16, tensor.nbytes):
        return shaped(_PAGED_RUN_BYTES if scattered else _CACHED_RUN_BYTES, largest_bytes)
    return small


def block_shape(shape: Shape, volume: int) -> Shape:
    """About `volume` elements that follow each other in row-major order."""
    block = [1] * len(shape)
    _grow(block, shape, reversed(range(len(shape))), volume)
    return tuple(block)


def run_axis(tile: Shape, shape: Shape) -> int:
    """The first axis of the part of a tile that is contiguous in the output."""
    return max((axis for axis, length in enumerate(tile) if length < shape[axis]), default=0)


def _output_run(tile: Shape, shape: Shape) -> int:
    return prod(tile[run_axis(tile, shape) :])


def boxes(box: Box, tile: Shape) -> Iterator[Box]:
    """Cut a box into tiles, in row-major order."""
    starts = [span[::length] for span, length in zip(box, tile, strict=True)]
    for corner in product(*starts):
        yield tuple(range(at, min(at + length, span.stop)) for at, length, span in zip(corner, tile, box, strict=True))


def tiles(tensor: Tensor, largest_bytes: int = TILE_BYTES) -> Iterator[Box]:
    everything = tuple(map(range, tensor.shape))
    if tensor.nbytes <= tensor.tile_bytes:
        return iter([everything] if tensor.size else [])
    return boxes(everything, tile_shape(tensor, largest_bytes))
