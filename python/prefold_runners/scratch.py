"""A file that holds one call's tensors at a time."""

import mmap
import os

import numpy as np

from prefold_core.tensors.stream import reserve
from prefold_core.tensors.tensor import Array
from prefold_core.tensors.workspace import temporary_file, temporary_storage
from prefold_runners.protocol import GRANULE, Slot


class Scratch:
    """It has no name, so nothing is left however prefold ends. Its pages are reused from call to call."""

    def __init__(self) -> None:
        with temporary_storage():
            self._file = temporary_file()
        self.path = f"/proc/{os.getpid()}/fd/{self._file.fileno()}"
        self.bytes: Array = np.empty(0, np.uint8)

    def close(self) -> None:
        self._file.close()

    def make_room(self, size: int) -> None:
        if max(size, GRANULE) > self.bytes.size:
            size, descriptor = max(size, GRANULE), self._file.fileno()
            with temporary_storage():
                os.ftruncate(descriptor, size)
                reserve(descriptor, 0, size)
                self.bytes = np.frombuffer(mmap.mmap(descriptor, size), np.uint8)

    def data(self, slot: Slot) -> Array:
        return self.bytes[slot.bits : slot.bits + slot.nbytes]

    def swap_bytes(self, slot: Slot) -> None:
        self.data(slot).view(slot.type.element.part.dtype).byteswap(inplace=True)
