"""Runs tasks in another process, so that a crash or a hang there fails only one task."""

import os
import select
import signal
import socket
from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple, TypeVar

from prefold_core.errors import BEFORE_EXPORT, PrefoldError, Reason, Unfoldable
from prefold_core.workers.channel import receive, send
from prefold_core.workers.launch import can_fork, end, fork, spawn
from prefold_core.workers.machine import OUT_OF_MEMORY, shortage_in
from prefold_core.workers.progress import pulse
from prefold_core.workers.serving import Reply, Session

_POLL_SECONDS = 0.25
# A task that is blocked, or on a busy machine, may take this many times its processor time.
_PATIENCE = 6
_LOG_BYTES = 4096

T = TypeVar("T")


class Task(NamedTuple):
    """What the worker is told about a function that it runs."""

    subject: str  # for messages: "the lowering of 'tosa.add'"
    # Of processor time. Work is counted, not timed: this is far above any sound task's, and only ends one that spins.
    seconds: float
    file: int | None = None  # a descriptor that the worker gets a copy of


class Crash(Unfoldable):
    """A task ended its worker, or never ended."""

    def __init__(self, cause: str) -> None:
        super().__init__(Reason.UNSUPPORTED, f"{cause[0].upper()}{cause[1:]}. {BEFORE_EXPORT}")


def _unnamed_file() -> int:
    """A descriptor. Conda builds Python without `memfd_create`."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("prefold")
    import tempfile

    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


class Worker:
    """It starts with its first task, and again after a task has ended it."""

    def __init__(self) -> None:
        self._process: int | None = None
        self._cleanup, self._was_spawned = ExitStack(), False

    @property
    def is_fork(self) -> bool:
        """Whether the next task will find the caller's state in its process."""
        return can_fork() and not self._was_spawned

    def run(self, function: Callable[[Session], T], task: Task) -> T:
        """The function and its result must pickle. Raises what it raises, Crash, or an error of the machine."""
        if self._process is None:
            self._start()
        try:
            send(self._channel, (function, task.seconds), task.file)
            self._wait(task)
            reply: Reply = receive(self._channel)[0]
        except (ConnectionError, EOFError):
            raise self._cause_of_death(task) from None
        if reply.is_last:
            self.stop()
        if isinstance(reply.outcome, PrefoldError | Unfoldable):
            raise reply.outcome
        result: T = reply.outcome
        return result

    def stop(self) -> int | None:
        """Free all that the worker holds. Returns the signal that it died of."""
        with self._cleanup:
            process, self._process = self._process, None
            return None if process is None else end(process)

    def _start(self) -> None:
        self.stop()  # an earlier start may have failed half way
        self._log = _unnamed_file()
        self._cleanup.callback(os.close, self._log)
        self._channel, theirs = socket.socketpair()
        self._cleanup.enter_context(self._channel)
        with theirs:
            self._channel.setblocking(True)
            theirs.setblocking(True)
            self._was_spawned = not can_fork()
            self._process = (spawn if self._was_spawned else fork)(theirs, self._log)

    def _wait(self, task: Task) -> None:
        watcher = select.poll()
        watcher.register(self._channel, select.POLLIN)
        for _ in range(int(_PATIENCE * task.seconds / _POLL_SECONDS)):
            if watcher.poll(1000 * _POLL_SECONDS):
                return
            pulse()
        raise PrefoldError("prefold", f"{task.subject} gave no answer in {_PATIENCE * task.seconds:.0f} seconds")

    def _cause_of_death(self, task: Task) -> Exception:
        size = os.fstat(self._log).st_size
        last_words = os.pread(self._log, _LOG_BYTES, max(0, size - _LOG_BYTES)).decode(errors="replace")
        number = self.stop()
        if number == signal.SIGKILL:  # from the kernel, when memory is short
            return PrefoldError("prefold", f"{task.subject} was killed, most likely for running {OUT_OF_MEMORY}")
        if number == signal.SIGXCPU:
            return PrefoldError("prefold", f"{task.subject} ran out of processor time; raise the limit with ulimit -t")
        if shortage := shortage_in(last_words):
            return PrefoldError("prefold", f"{task.subject} ran {shortage}")
        return Crash(f"{task.subject} {'never ends' if number == signal.SIGPROF else 'crashed'}")
