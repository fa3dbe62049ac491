"""Bytes that tensors are read from, on the heap or in a mapped file."""

import mmap
import os
from typing import Any

# A fault may map this much around the byte that it needs.
_GRANULE_BITS = 21
_RESIDENT_GRANULES = 14


class Memory:
    def __init__(self, buffer: Any) -> None:
        self.buffer = buffer

    def touch(self, start: int, stop: int) -> None:
        """Announce that these bytes are about to be read."""


class MappedFile(Memory):
    """A shared mapping that gives its pages back as reading moves on, so few are ever resident."""

    def __init__(self, descriptor: int, writable: bool = False) -> None:
        access = mmap.ACCESS_WRITE if writable else mmap.ACCESS_READ
        empty = os.fstat(descriptor).st_size == 0
        super().__init__(b"" if empty else mmap.mmap(descriptor, 0, access=access))
        self._resident: set[int] = set()

    def touch(self, start: int, stop: int) -> None:
        granules = range(start >> _GRANULE_BITS, ((stop - 1) >> _GRANULE_BITS) + 1)
        self._resident.update(granules)
        if len(self._resident) > _RESIDENT_GRANULES:
            self._resident = set(granules)
            # A thread that is still reading only faults its pages in again.
            self.buffer.madvise(mmap.MADV_DONTNEED)
