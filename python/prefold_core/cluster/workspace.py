"""A workspace whose tiles are written by Dask's workers."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO

from distributed import Client, KilledWorker

from prefold_core.cluster.recipes import recipe_of, write_tiles
from prefold_core.errors import PrefoldError, Unfoldable
from prefold_core.formats.output import hidden_name
from prefold_core.tensors.memory import Memory, path_of
from prefold_core.tensors.stored import Stored
from prefold_core.tensors.stream import Placed, as_written
from prefold_core.tensors.tensor import raw_dtype
from prefold_core.tensors.tiling import tiles
from prefold_core.tensors.workspace import Workspace

_CONNECT_SECONDS, _NO_WORKER_SECONDS = 10, 30
# A task costs Dask about a millisecond. Several for each thread even out slow workers, and bound what a lost one costs.
_TASKS_PER_THREAD, _LARGEST_TASK_BYTES = 8, 128 << 20
_TILE_BYTES = 16 << 20


class ClusterWorkspace(Workspace):
    def __init__(self, jobs: int, address: str, folder: str) -> None:
        """Temporary files go in `folder`, which the workers must see."""
        super().__init__(jobs)
        self._address, self._folder, self._cleanup = address, folder, ExitStack()
        self._shared: dict[Memory, Stored] = {}
        try:
            self._client: Any = self._cleanup.enter_context(
                Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
            )
        except (OSError, ValueError, RuntimeError) as error:
            raise PrefoldError(address, f"cannot reach the scheduler: {error}") from None

    def close(self) -> None:
        super().close()
        self._cleanup.close()

    def _new_spill_file(self) -> BinaryIO:
        path = hidden_name(self._folder)
        file = open(path, "x+b")  # noqa: SIM115 (the workspace closes it)
        self._cleanup.callback(os.unlink, path)
        return file

    def _share(self, memory: Memory) -> Stored:
        if memory not in self._shared:
            data = Stored(memory, 0, memoryview(memory.buffer).nbytes, raw_dtype(1))
            shared = self._shared[memory] = self.shared(data.size, data.dtype)
            assert self._spill_file
            super()._write(self._spill_file.fileno(), [Placed(shared.offset, data)], False, lambda _: None)
        return self._shared[memory]

    def _write(self, descriptor: int, placed: Sequence[Placed], as_hex: bool, advance: Callable[[int], None]) -> None:
        path, local, remote = path_of(descriptor), [], []
        for offset, given in placed:
            tensor, encode = as_written(given, as_hex)
            boxes = list(tiles(tensor, _TILE_BYTES))
            if path and len(boxes) > 1:
                remote.append((recipe_of(tensor, self._share), boxes, tensor.nbytes, offset, encode))
            else:
                local.append(Placed(offset, given))
        super()._write(descriptor, local, as_hex, advance)
        if not (path and remote):
            return
        with self._faults():
            threads = max(2, sum(self._client.nthreads().values()))
            task_bytes = min(
                _LARGEST_TASK_BYTES, sum(size for _, _, size, _, _ in remote) // threads // _TASKS_PER_THREAD
            )
            tasks = []
            for recipe, boxes, size, offset, encode in remote:
                count = max(1, len(boxes) * task_bytes // size)
                tasks += [(recipe, boxes[at : at + count], path, offset, encode) for at in range(0, len(boxes), count)]
            self._publish(path)
            futures = self._client.map(write_tiles, *zip(*tasks, strict=True), pure=False)
            try:
                # In order, so that the failure is the one that a local run would meet.
                for future in futures:
                    advance(self._result(future))
            finally:
                self._client.cancel([future for future in futures if not future.done()])
            self._publish(path)

    def _publish(self, path: str) -> None:
        """A network file system exchanges changes when a file is opened or closed."""
        spill = path_of(self._spill_file.fileno()) if self._spill_file else None
        for name in filter(None, {path, spill}):
            os.close(os.open(name, os.O_RDWR))

    def _result(self, future: Any) -> int:
        idle_seconds = 0
        while idle_seconds < _NO_WORKER_SECONDS:
            try:
                return int(future.result(timeout=1))
            except TimeoutError:
                idle_seconds = 0 if self._client.nthreads() else idle_seconds + 1
        raise PrefoldError(self._address, f"the scheduler has had no workers for {_NO_WORKER_SECONDS} seconds")

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except (PrefoldError, Unfoldable):
            raise
        except KilledWorker:
            raise PrefoldError(self._address, "several workers died on the same tiles; see their logs") from None
        except Exception as error:
            cause = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
            advice = "the scheduler and the workers need the same version of prefold"
            raise PrefoldError(self._address, f"the cluster failed: {cause}; {advice}") from None
