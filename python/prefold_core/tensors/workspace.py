"""The threads and the temporary storage that turn lazy tensors into bytes."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from typing import BinaryIO

import numpy as np

from prefold_core.errors import PrefoldError
from prefold_core.tensors.memory import MappedFile
from prefold_core.tensors.spill import Spill
from prefold_core.tensors.stored import Stored, in_memory
from prefold_core.tensors.stream import TensorWriter, simplest
from prefold_core.tensors.tensor import Array, Box, Tensor, section, whole
from prefold_core.tensors.threads import run_tasks
from prefold_core.tensors.tiling import tiles

_IN_MEMORY_BYTES = 16 << 10
# Spills share sparse files of this size, because each mapping holds a file descriptor.
_SPILL_FILE_BYTES = 1 << 30


def temporary_file() -> BinaryIO:
    import tempfile  # slow to import, and most runs need none

    return tempfile.TemporaryFile()


class Workspace:
    def __init__(self, jobs: int) -> None:
        self.jobs = jobs
        self._spill_file: tuple[BinaryIO, MappedFile] | None = None
        self._spilled_bytes = 0

    def close(self) -> None:
        """What was spilled stays readable."""
        if self._spill_file:
            self._spill_file[0].close()
            self._spill_file = None

    def prepare(self, tensor: Tensor) -> None:
        """Settle every spill below the tensor, lowest first. After this it can be read."""
        for below in _lowest_first([tensor]):
            if isinstance(below, Spill) and below.source is not None:
                below.settle(self._store(below.source))

    def store(self, tensor: Tensor) -> Stored:
        """Compute all of a tensor now, into memory if it is small and a temporary file if not."""
        self.prepare(tensor)
        return self._store(tensor)

    def array(self, tensor: Tensor) -> Array:
        """All of a tensor, contiguous in memory."""
        self.prepare(tensor)
        return self._array(tensor)

    def _array(self, tensor: Tensor) -> Array:
        out = np.empty(tensor.shape, tensor.dtype)

        def fill(box: Box) -> None:
            tensor.read_into(box, section(out, (slice(span.start, span.stop) for span in box)))

        if 0 < out.nbytes <= _IN_MEMORY_BYTES:
            fill(whole(tensor.shape))
        else:
            run_tasks((partial(fill, box) for box in tiles(tensor)), self.jobs)
        return out

    def _store(self, tensor: Tensor) -> Stored:
        tensor = simplest(tensor)
        if tensor.nbytes <= _IN_MEMORY_BYTES:
            return in_memory(self._array(tensor), tensor.dtype)
        try:
            file, mapping, offset = self._allocate(tensor.nbytes)
            run_tasks(TensorWriter(file.fileno(), self.jobs).tasks(tensor, offset), self.jobs)
        except OSError as error:
            raise PrefoldError("temporary file", f"{error.strerror}; set TMPDIR to a folder with room") from None
        return Stored(mapping, offset, tensor.size, tensor.dtype)

    def _allocate(self, size: int) -> tuple[BinaryIO, MappedFile, int]:
        if not self._spill_file or self._spilled_bytes + size > _SPILL_FILE_BYTES:
            self.close()
            file = temporary_file()
            os.ftruncate(file.fileno(), max(size, _SPILL_FILE_BYTES))
            self._spill_file, self._spilled_bytes = (file, MappedFile(file.fileno())), 0
        offset = self._spilled_bytes
        self._spilled_bytes += size + -size % 4096
        return *self._spill_file, offset


def _lowest_first(tensors: Iterable[Tensor]) -> Iterator[Tensor]:
    seen: set[Tensor] = set()
    stack = [(tensor, False) for tensor in tensors]
    while stack:
        tensor, expanded = stack.pop()
        if expanded:
            yield tensor
        elif tensor not in seen:
            seen.add(tensor)
            stack.append((tensor, True))
            stack += [(source, False) for source in tensor.sources]
