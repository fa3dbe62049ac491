"""Flat tensors whose elements lie in memory, raw or as hex digits."""

import mmap
from collections.abc import Sequence

import numpy as np

from prefold_core.tensors.memory import Memory
from prefold_core.tensors.tensor import Array, Box, DType, Index, Mode, Tensor, bounding_box, contiguous, raw_dtype
from prefold_kernels import decode_hex

# The most input that one window may have resident.
SPAN_BYTES = 10 << 20


class Stored(Tensor):
    chars_per_byte = 1
    tile_bytes = 3 << 20  # a copy is so quick that the steps around each tile count

    def __init__(self, memory: Memory, offset: int, size: int, dtype: DType) -> None:
        self.memory, self.offset = memory, offset
        self.shape, self.dtype = (size,), dtype
        self._cell = dtype.itemsize * self.chars_per_byte

    def retyped(self, dtype: DType) -> "Stored":
        return type(self)(self.memory, self.offset, self.nbytes // dtype.itemsize, dtype)

    def address(self) -> int:
        return int(np.frombuffer(self.memory.buffer, np.uint8).__array_interface__["data"][0]) + self.offset

    def starts_unevenly(self) -> bool:
        """Whether its first two elements are stored differently. This is quicker than any read."""
        start, middle, stop = self.offset, self.offset + self._cell, self.offset + 2 * self._cell
        self.memory.touch(start, stop)
        return self.size > 1 and self._normalised(start, middle) != self._normalised(middle, stop)

    def _normalised(self, start: int, stop: int) -> bytes:
        buffer = self.memory.buffer
        return bytes(
            buffer[start:stop] if isinstance(buffer, mmap.mmap) else np.frombuffer(buffer, np.uint8)[start:stop]
        )

    def read(self, box: Box) -> Array:
        return self.window((box[0].start,), [Mode(len(box[0]), (1,))])

    def take(self, positions: Array) -> Array:
        cells = np.ndarray(self.shape, raw_dtype(self._cell), self.memory.buffer, self.offset)

        def near(some: Array) -> Array:
            self.memory.touch(*(self.offset + int(at) * self._cell for at in (some.min(), some.max() + 1)))
            return cells[some]

        if self.size * self._cell <= SPAN_BYTES or np.ptp(positions) * self._cell <= SPAN_BYTES:
            return self._decoded(near(positions))
        # One stretch of the file at a time, so that few pages are resident.
        flat, found = positions.ravel(), np.empty(positions.size, cells.dtype)
        stretches = flat // (SPAN_BYTES // self._cell)
        order = np.argsort(stretches, kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(stretches[order])) + 1):
            found[group] = near(flat[group])
        return self._decoded(found.reshape(positions.shape))

    def _decoded(self, cells: Array) -> Array:
        return cells

    def _is_compact(self, origin: Index, modes: Sequence[Mode]) -> bool:
        return sum((size - 1) * abs(step[0]) for size, step in modes) * self._cell <= SPAN_BYTES

    def _compact_window(self, origin: Index, modes: Sequence[Mode]) -> Array:
        (span,), cell = bounding_box(origin, modes), self._cell
        self.memory.touch(self.offset + span.start * cell, self.offset + span.stop * cell)
        shape, strides = [mode.size for mode in modes], [mode.step[0] * cell for mode in modes]
        return np.ndarray(shape, raw_dtype(cell), self.memory.buffer, self.offset + origin[0] * cell, strides)


class Hex(Stored):
    chars_per_byte = 2

    def _normalised(self, start: int, stop: int) -> bytes:
        return super()._normalised(start, stop).upper()

    def digits(self) -> Stored:
        return Stored(self.memory, self.offset, 2 * self.nbytes, raw_dtype(1))

    def _decoded(self, cells: Array) -> Array:
        decoded = np.empty(cells.shape, self.dtype)
        decode_hex(contiguous(cells), decoded)
        return decoded

    def _compact_window(self, origin: Index, modes: Sequence[Mode]) -> Array:
        # Decoding runs in the file's order, once for each distinct element.
        order = sorted(range(len(modes)), key=lambda axis: -abs(modes[axis].step[0]))
        digits = super()._compact_window(origin, [modes[a] if modes[a].step[0] else Mode(1, (0,)) for a in order])
        decoded = self._decoded(digits).transpose([order.index(axis) for axis in range(len(modes))])
        shape = tuple(mode.size for mode in modes)
        return decoded if decoded.shape == shape else np.broadcast_to(decoded, shape)


def in_memory(data: bytes | memoryview | Array, dtype: DType) -> Stored:
    """Contiguous bytes as a flat tensor, without a copy."""
    size = len(data) if isinstance(data, bytes) else data.nbytes
    return Stored(Memory(data), 0, size // dtype.itemsize, dtype)
