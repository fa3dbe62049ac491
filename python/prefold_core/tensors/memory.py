"""Bytes that tensors are read from, on the heap or in a mapped file."""

import mmap
import os
import weakref
from collections import deque
from contextlib import suppress
from typing import Any

OPEN_FILES = "/proc/self/fd"
# A fault may map this much around the byte that it needs.
_GRANULE_BITS = 21
_RESIDENT_GRANULES = 14
# However many shards an archive has, only the files that were read last keep any pages.
_RESIDENT_FILES = 3


def path_of(descriptor: int) -> str | None:
    """None if the file has no name."""
    with suppress(OSError):
        path = os.readlink(f"{OPEN_FILES}/{descriptor}")
        return path if os.path.samestat(os.stat(path), os.fstat(descriptor)) else None
    return None


class Memory:
    def __init__(self, buffer: Any) -> None:
        self.buffer = buffer

    def touch(self, start: int, stop: int) -> None:
        """Announce that these bytes are about to be read."""


class MappedFile(Memory):
    """A shared mapping that gives its pages back as reading moves on, so few are ever resident."""

    _recent: deque["weakref.ref[MappedFile]"] = deque()

    def __init__(self, descriptor: int, writable: bool = False) -> None:
        access = mmap.ACCESS_WRITE if writable else mmap.ACCESS_READ
        self.status, self.path, self.is_writable = os.fstat(descriptor), path_of(descriptor), writable
        super().__init__(mmap.mmap(descriptor, 0, access=access) if self.status.st_size else b"")
        self._resident: set[int] = set()

    def touch(self, start: int, stop: int) -> None:
        granules = range(start >> _GRANULE_BITS, ((stop - 1) >> _GRANULE_BITS) + 1)
        if granules and not self._resident:
            self._recent.append(weakref.ref(self))
            if len(self._recent) > _RESIDENT_FILES and (oldest := self._recent.popleft()()):
                oldest._release(set())
        self._resident.update(granules)
        if len(self._resident) > _RESIDENT_GRANULES:
            self._release(set(granules))

    def _release(self, wanted: set[int]) -> None:
        self._resident = wanted
        # A thread that is still reading only faults its pages in again.
        self.buffer.madvise(mmap.MADV_DONTNEED)
