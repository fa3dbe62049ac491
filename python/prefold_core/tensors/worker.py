"""Runs tasks in a forked process, so that a crash or a hang there fails only one task.

A fork starts in milliseconds with MLIR loaded, and sees the parent's tensors and mappings without a copy.
"""

import ctypes
import faulthandler
import os
import pickle
import resource
import select
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, BinaryIO, NoReturn, TypeVar

from prefold_core.errors import PrefoldError, Refusal, Unfoldable, unsupported
from prefold_core.tensors.progress import stage

# Work is counted, not timed. This only ends a hang inside LLVM, where nothing can be counted.
_HANG_SECONDS = 1800
_SET_PARENT_DEATH_SIGNAL = 1

T = TypeVar("T")
# Ends the task with a failure, from where an exception cannot pass.
Abandon = Callable[[Refusal], NoReturn]


def run_in_worker(tasks: Sequence[Callable[[Abandon], T]]) -> Iterator[T | Refusal]:
    """The outcome of each task. If a worker ends early, the next is forked after the outcomes so far were taken."""
    done = 0
    while done < len(tasks):
        parent, (reading, writing) = os.getpid(), os.pipe()
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # our own threads are idle
            worker = os.fork()
        if not worker:
            os.close(reading)
            _serve(tasks[done:], os.fdopen(writing, "wb"), parent)
        os.close(writing)
        try:
            with open(reading, "rb", 0) as pipe, stage("compiling", len(tasks)) as advance:
                advance(done)
                alive = True
                while alive and done < len(tasks):
                    outcome, alive = _receive(pipe, advance)
                    if isinstance(outcome, PrefoldError):
                        raise outcome
                    done += 1
                    advance(1)
                    yield outcome
        finally:
            with suppress(ChildProcessError, ProcessLookupError):  # the caller may ignore SIGCHLD
                os.kill(worker, signal.SIGKILL)
                os.waitpid(worker, 0)


def _receive(pipe: Any, advance: Callable[[int], None]) -> tuple[Any, bool]:
    """An outcome, and whether the worker goes on."""
    watcher = select.poll()
    watcher.register(pipe, select.POLLIN)
    for _ in range(4 * _HANG_SECONDS):
        if watcher.poll(250):
            break
        advance(0)
    else:
        return unsupported(f"MLIR gave no answer in {_HANG_SECONDS} seconds").refusal, False
    size = int.from_bytes(pipe.read(8), "little")
    message = bytearray()
    while len(message) < size and (chunk := pipe.read(size - len(message))):
        message += chunk
    if not size or len(message) < size:
        return unsupported("MLIR or the compiled code crashed on it").refusal, False
    return pickle.loads(message)  # type: ignore[no-any-return]


def _serve(tasks: Sequence[Callable[[Abandon], Any]], pipe: BinaryIO, parent: int) -> NoReturn:
    def send(outcome: Any, alive: bool) -> None:
        message = pickle.dumps((outcome, alive))
        pipe.write(len(message).to_bytes(8, "little") + message)
        pipe.flush()

    def abandon(refusal: Refusal) -> NoReturn:
        send(refusal, False)
        os._exit(0)

    try:
        _silence()
        end_with_parent(parent)
        for task in tasks:
            try:
                send(task(abandon), True)
            except Unfoldable as failure:
                send(failure.refusal, True)
            except PrefoldError as error:
                send(error, False)
            except Exception as error:  # a dialect's own stage may raise anything
                abandon(unsupported(f"{type(error).__name__}: {str(error).strip()[:300]}").refusal)
    finally:
        os._exit(0)


def _silence() -> None:
    faulthandler.disable()
    for stream in 1, 2:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)


def end_with_parent(parent: int) -> None:
    """And leave no core file when crashing."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.SIG_DFL)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    if os.getppid() != parent:  # it has ended already
        os._exit(1)
