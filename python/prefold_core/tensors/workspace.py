"""The threads and the temporary storage that turn lazy tensors into bytes."""

import errno
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import groupby
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from prefold_core.errors import PrefoldError, Unfoldable, too_much_work
from prefold_core.tensors.memory import MappedFile
from prefold_core.tensors.spill import Awaited, PendingCall, Spill
from prefold_core.tensors.stored import Stored, in_memory
from prefold_core.tensors.stream import Placed, TensorWriter, reserve, simplest
from prefold_core.tensors.tensor import Array, Box, DType, Tensor, section, whole
from prefold_core.tensors.tiling import tiles
from prefold_core.workers.progress import stage
from prefold_core.workers.threads import run_tasks

if TYPE_CHECKING:
    from prefold_core.workers.worker import Worker

_IN_MEMORY_BYTES = 16 << 10
# Spills share files, each twice the size of the last, because each mapping holds a file descriptor.
_FIRST_FILE_BYTES = 16 << 20
_MOST_SPILLED_ELEMENTS = 1 << 35


def temporary_file() -> BinaryIO:
    import tempfile  # slow to import, and most runs need none

    return tempfile.TemporaryFile()


class Workspace:
    def __init__(self, jobs: int) -> None:
        self.jobs = jobs
        self._spill_file: BinaryIO | None = None
        self._spill_memory: MappedFile
        self._file_bytes = self._spilled_bytes = 0

    def close(self) -> None:
        """What was spilled stays readable."""
        self._close_spill_file()
        if "worker" in vars(self):
            self.worker.stop()

    @cached_property
    def worker(self) -> "Worker":
        from prefold_core.workers.worker import Worker  # most modules need none

        return Worker()

    def _close_spill_file(self) -> None:
        if self._spill_file:
            self._spill_file.close()
            self._spill_file = None

    def _new_spill_file(self) -> BinaryIO:
        return temporary_file()

    def write(self, descriptor: int, placed: Sequence[Placed], label: str, as_hex: bool = False) -> None:
        """Write prepared tensors into a file. `label` is for the progress bar."""
        with stage(label, sum(tensor.nbytes for _, tensor in placed) * (2 if as_hex else 1)) as advance:
            self._write(descriptor, placed, as_hex, advance)

    def _write(self, descriptor: int, placed: Sequence[Placed], as_hex: bool, advance: Callable[[int], None]) -> None:
        writer = TensorWriter(descriptor, self.jobs, advance, as_hex)
        run_tasks((task for offset, tensor in placed for task in writer.tasks(tensor, offset)), self.jobs)

    def run_calls(self, tensors: Iterable[Tensor]) -> None:
        """Run all the calls that these tensors wait for. A failure shows when its tensor is prepared."""
        waiting = (below for below in _lowest_first(tensors) if isinstance(below, Awaited) and below.is_waiting)
        calls = dict.fromkeys(output.call for output in waiting)
        for is_external, alike in groupby(calls, lambda call: call.is_external):
            batch = list(alike)
            with stage("running routines" if is_external else "compiling", len(batch)) as advance:
                for call in batch:
                    self._run_call(call)
                    advance(1)

    def _run_call(self, call: PendingCall) -> None:
        try:
            for tensor in call.inputs:
                self.prepare(tensor)
            for output, stored in zip(call.outputs, call.run(self), strict=True):
                output.settle(stored)
        except Unfoldable as failure:
            for output in call.outputs:
                output.failure = failure.refusal

    def prepare(self, tensor: Tensor) -> None:
        """Settle every spill below the tensor, lowest first. After this it can be read."""
        spills = [below for below in _lowest_first([tensor]) if isinstance(below, Spill)]
        if any(isinstance(spill, Awaited) and spill.is_waiting for spill in spills):
            self.run_calls([tensor])
        for spill in spills:
            if spill.source is not None and not spill.failure:
                try:
                    spill.settle(self._store(spill.source))
                except Unfoldable as failure:
                    spill.failure = failure.refusal
            if spill.failure:
                raise Unfoldable(*spill.failure)

    def store(self, tensor: Tensor) -> Stored:
        """Compute all of a tensor now, into memory if it is small and a temporary file if not."""
        self.prepare(tensor)
        return self._store(tensor)

    def copy_of(self, data: Array, dtype: DType) -> Stored:
        """Bytes that their owner will overwrite."""
        return self._store(in_memory(data, dtype))

    def array(self, tensor: Tensor, out: Array | None = None) -> Array:
        """All of a tensor, contiguous in memory."""
        self.prepare(tensor)
        return self._array(tensor, out)

    def _array(self, tensor: Tensor, room: Array | None = None) -> Array:
        out = np.empty(tensor.shape, tensor.dtype) if room is None else room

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
        if tensor.size > _MOST_SPILLED_ELEMENTS:
            raise too_much_work(f"it has to store {tensor.size:,} elements on the way")
        stored = self.shared(tensor.size, tensor.dtype)
        assert self._spill_file
        # Writing may need more room, and so start another file.
        with temporary_storage(), open(os.dup(self._spill_file.fileno()), "wb", 0) as file:
            self.write(file.fileno(), [Placed(stored.offset, tensor)], "evaluating")
        return stored

    def shared(self, size: int, dtype: DType) -> Stored:
        """Room in a temporary file."""
        nbytes = size * dtype.itemsize
        with temporary_storage():
            if not self._spill_file or self._spilled_bytes + nbytes > self._file_bytes:
                self._close_spill_file()
                file = self._spill_file = self._new_spill_file()
                self._file_bytes = max(nbytes, min(2 * self._file_bytes, 1 << 30), _FIRST_FILE_BYTES)
                os.ftruncate(file.fileno(), self._file_bytes)
                self._spill_memory, self._spilled_bytes = MappedFile(file.fileno(), writable=True), 0
            offset = self._spilled_bytes
            reserve(self._spill_file.fileno(), offset, nbytes)
        self._spilled_bytes += nbytes + -nbytes % 64
        return Stored(self._spill_memory, offset, size, dtype)


@contextmanager
def temporary_storage() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM):
            raise
        raise PrefoldError("temporary file", f"{error.strerror}; set TMPDIR to a folder with room") from None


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
