"""Damaged bytecode, and some invalid text, make MLIR crash, spin or fill memory. Here each becomes an error."""

import os
import resource
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TypeVar

from prefold_core.errors import PrefoldError
from prefold_kernels import explain_crashes

# A sound module needs under a tenth of these.
_SECONDS, _SECONDS_PER_BYTE = 3, 1e-5
_BYTES, _BYTES_PER_BYTE = 1 << 30, 500

T = TypeVar("T")
_last_words: list[PrefoldError] = []


def end_crashes_with(error: PrefoldError) -> None:
    """For a process that exists only to run prefold."""
    _last_words[:] = [error]
    explain_crashes(os.fsencode(f"{error}\n"))


@contextmanager
def _limited(kind: int, limit: float) -> Iterator[None]:
    soft, hard = resource.getrlimit(kind)
    resource.setrlimit(kind, (int(limit) if soft == resource.RLIM_INFINITY else min(soft, int(limit)), hard))
    try:
        yield
    finally:
        resource.setrlimit(kind, (soft, hard))


def _within_limits(read: Callable[[], T], size: int) -> T:
    with ExitStack() as limits:
        seconds = time.process_time() + 1 + _SECONDS + size * _SECONDS_PER_BYTE
        limits.enter_context(_limited(resource.RLIMIT_CPU, seconds))
        with suppress(OSError), open("/proc/self/statm", "rb") as sizes:  # a sandbox may have no /proc
            held = int(sizes.read().split()[5]) * resource.getpagesize()
            limits.enter_context(_limited(resource.RLIMIT_DATA, held + _BYTES + size * _BYTES_PER_BYTE))
        return read()


def contained(read: Callable[[], T], size: int, failure: PrefoldError) -> T:
    """Read `size` bytes of ops. A process that must live on tries it in a fork first."""
    if _last_words:
        (usual,) = _last_words
        end_crashes_with(failure)
        try:
            return _within_limits(read, size)
        finally:
            end_crashes_with(usual)
    from prefold_core.tensors.worker import run_in_worker

    def trial(abandon: object) -> None:
        # An error comes back too, because MLIR may have corrupted the heap on its way there.
        _within_limits(read, size)

    with suppress(OSError):  # a caller that cannot fork can still read sound modules
        if list(run_in_worker([trial])) != [None]:
            raise failure
    return read()
