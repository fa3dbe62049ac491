"""Writes tensors into a file, tile by tile and by offset."""

import errno
import os
import threading
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from prefold_core.tensors.stored import Hex
from prefold_core.tensors.tensor import Array, Box, Tensor, box_shape, contiguous, row_major_strides, whole
from prefold_core.tensors.tiling import TILE_BYTES, run_axis, tiles
from prefold_core.tensors.view import View
from prefold_core.workers.threads import Task
from prefold_kernels import encode_hex

# What all threads together may hold in large tiles.
_TILE_BUDGET_BYTES = 32 << 20
_SMALL_BYTES = 32 << 10


def write_at(descriptor: int, data: bytes | memoryview | Array, offset: int) -> None:
    rest = memoryview(data)  # type: ignore[arg-type]
    while rest:
        written = os.pwrite(descriptor, rest, offset)
        rest, offset = rest[written:], offset + written


def reserve(descriptor: int, offset: int, size: int) -> None:
    """Reserved blocks are faster to fill, and a full disk shows before any work is done."""
    try:
        if size and hasattr(os, "posix_fallocate"):
            os.posix_fallocate(descriptor, offset, size)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.EOPNOTSUPP):
            raise


def simplest(tensor: Tensor) -> Tensor:
    while (simpler := tensor.in_file_order()) is not tensor:
        tensor = simpler
    return tensor


def as_written(tensor: Tensor, as_hex: bool) -> tuple[Tensor, bool]:
    """What to cut into tiles, and whether they need encoding."""
    tensor = simplest(tensor)
    return (tensor.digits(), False) if as_hex and isinstance(tensor, Hex) else (tensor, as_hex)


class Placed(NamedTuple):
    offset: int  # in the file
    tensor: Tensor


class _Buffers(threading.local):
    """Reused from tile to tile, so that their pages stay mapped and cached."""

    def __init__(self) -> None:
        self._arrays: dict[str, Array] = {}

    def get(self, purpose: str, size: int) -> Array:
        array = self._arrays.get(purpose)
        if array is None or array.size < size:
            array = self._arrays[purpose] = np.empty(max(size, TILE_BYTES), np.uint8)
        return array[:size]


class TensorWriter:
    def __init__(self, descriptor: int, jobs: int, advance: Callable[[int], None], as_hex: bool = False) -> None:
        """`advance` hears how many bytes of the file each tile fills."""
        self._descriptor, self._advance, self._as_hex = descriptor, advance, as_hex
        self._largest_tile = max(TILE_BYTES, _TILE_BUDGET_BYTES // max(jobs, 2))
        self._buffers = _Buffers()

    def tasks(self, tensor: Tensor, offset: int) -> Iterator[Task]:
        """The tasks that write a tensor. A small one is written at once, as threads would only take turns at it."""
        if 0 < tensor.nbytes <= _SMALL_BYTES and not isinstance(tensor, Hex):  # whose digits are copied as they are
            self._write_whole(tensor, offset)
            return
        tensor, encode = as_written(tensor, self._as_hex)
        for box in tiles(tensor, self._largest_tile):
            yield partial(self.write_tile, tensor, box, offset, encode)

    def _write_whole(self, tensor: Tensor, offset: int) -> None:
        data = contiguous(tensor.read(whole(tensor.shape))).reshape(-1).view(np.uint8)
        self._write_run(data, offset, self._as_hex)
        self._advance(data.size * (2 if self._as_hex else 1))

    def _tile_bytes(self, tensor: Tensor, box: Box) -> Array:
        shape = box_shape(box)
        if not tensor.sources or (isinstance(tensor, View) and len(shape) == 1 and tensor.pitches == (1,)):
            return np.ascontiguousarray(tensor.read(box)).reshape(-1).view(np.uint8)
        tile = self._buffers.get("tile", prod(shape) * tensor.dtype.itemsize)
        tensor.read_into(box, tile.view(tensor.dtype).reshape(shape))
        return tile

    def write_tile(self, tensor: Tensor, box: Box, offset: int, encode: bool) -> None:
        data = self._tile_bytes(tensor, box)
        cell = tensor.dtype.itemsize * (2 if encode else 1)
        strides = [stride * cell for stride in row_major_strides(tensor.shape)]
        outer = run_axis(box_shape(box), tensor.shape)
        offset += sum(span.start * stride for span, stride in zip(box[outer:], strides[outer:], strict=True))
        rows = [[at * stride for at in span] for span, stride in zip(box[:outer], strides, strict=False)]
        starts = [offset + sum(parts) for parts in product(*rows)]
        for start, run in zip(starts, data.reshape(len(starts), -1), strict=True):
            self._write_run(run, start, encode)
        self._advance(data.size * (2 if encode else 1))

    def _write_run(self, run: Array, offset: int, encode: bool) -> None:
        if not encode:
            write_at(self._descriptor, run, offset)
            return
        for at in range(0, run.size, TILE_BYTES // 2):
            piece = run[at : at + TILE_BYTES // 2]
            digits = self._buffers.get("digits", 2 * piece.size)
            encode_hex(piece, digits)
            write_at(self._descriptor, digits, offset + 2 * at)
