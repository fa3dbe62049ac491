"""Damaged bytecode, and some invalid text, make MLIR crash, spin or fill memory. Here each becomes an error."""

import os
import resource
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import NamedTuple, Protocol

from prefold_core.errors import PrefoldError, Unfoldable
from prefold_core.ir.bindings import Bindings, Module
from prefold_core.tensors.workspace import Workspace
from prefold_core.workers.machine import OUT_OF_MEMORY
from prefold_kernels import explain_crashes

# A sound module needs under a tenth of these.
_SECONDS, _SECONDS_PER_BYTE = 3, 1e-5
_BYTES, _BYTES_PER_BYTE = 1 << 30, 500


@contextmanager
def _limited(kind: int, limit: float) -> Iterator[None]:
    soft, hard = resource.getrlimit(kind)
    resource.setrlimit(kind, (int(limit) if soft == resource.RLIM_INFINITY else min(soft, int(limit)), hard))
    try:
        yield
    finally:
        resource.setrlimit(kind, (soft, hard))


def _within_memory_limit(read: Callable[[], Module], size: int) -> Module:
    with ExitStack() as limits:
        with suppress(OSError), open("/proc/self/statm", "rb") as sizes:  # a sandbox may have no /proc
            used = int(sizes.read().split()[5]) * resource.getpagesize()
            limits.enter_context(_limited(resource.RLIMIT_DATA, used + _BYTES + size * _BYTES_PER_BYTE))
        return read()


def _seconds(size: int) -> float:
    return _SECONDS + size * _SECONDS_PER_BYTE


class Containment(Protocol):
    def read(self, bindings: Bindings, read: Callable[[], Module], size: int, failure: PrefoldError) -> Module:
        """Read `size` bytes of ops in the current context. `read` must pickle."""


class CrashHandler:
    """The containment for a process that exists only to run prefold: any crash ends it with an error's message."""

    def __init__(self, usual: PrefoldError) -> None:
        self._usual = usual
        self._end_with(usual)

    def read(self, bindings: Bindings, read: Callable[[], Module], size: int, failure: PrefoldError) -> Module:
        self._end_with(failure)
        try:
            with _limited(resource.RLIMIT_CPU, time.process_time() + 1 + _seconds(size)):
                return _within_memory_limit(read, size)
        finally:
            self._end_with(self._usual)

    def _end_with(self, error: PrefoldError) -> None:
        explain_crashes(os.fsencode(f"{error}\n"))


class TrialRun(NamedTuple):
    """The containment for a process that must live on: the worker reads the ops first."""

    workspace: Workspace

    def read(self, bindings: Bindings, read: Callable[[], Module], size: int, failure: PrefoldError) -> Module:
        from prefold_core.workers.worker import Task

        worker = self.workspace.worker
        try:
            # An error comes back too, because MLIR may have corrupted the heap on its way there.
            worker.run(partial(_trial, bindings, read, size), Task("MLIR's reader", 1 + _seconds(size)))
        except OSError:  # a caller that cannot start a process can still read sound modules
            pass
        except Unfoldable:
            raise failure from None
        except PrefoldError as error:
            raise (failure if error.cause.endswith(OUT_OF_MEMORY) else error) from None
        finally:
            worker.stop()
        return read()


def _trial(bindings: Bindings, read: Callable[[], Module], size: int, session: object) -> None:
    with bindings.context(), bindings.without_op_classes():
        _within_memory_limit(read, size)
