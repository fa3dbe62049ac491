"""The worker's side, which runs one task after another until its parent ends."""

import ctypes
import faulthandler
import os
import resource
import signal
import socket
import sys
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn, TypeVar

from prefold_core.errors import PrefoldError, Unfoldable, unsupported
from prefold_core.workers.channel import receive, send
from prefold_core.workers.machine import shortage_behind

_SET_PARENT_DEATH_SIGNAL = 1
# How deep compiled code can recurse must not depend on the caller's limit.
_STACK_BYTES = 8 << 20
# MLIR frees nothing before its context ends, so past this a new worker takes over.
_MOST_KEPT_BYTES = 64 << 20

T = TypeVar("T")


class Reply(NamedTuple):
    """What became of a task."""

    outcome: Any  # its result, or the Unfoldable or PrefoldError that it ended with
    is_last: bool = False  # the worker cannot go on, or should not


class Session:
    """What a task can use of the worker that runs it."""

    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self._made: dict[Hashable, Any] = {}
        self.kept_bytes = 0
        self.file: int | None = None  # that came with the task

    def once(self, key: Hashable, make: Callable[[], T], size: int = 0) -> T:
        """Something that later tasks reuse for as long as the worker lives. It keeps about `size` bytes."""
        if key not in self._made:
            self._made[key] = make()
            self.kept_bytes += size
        made: T = self._made[key]
        return made

    def abandon(self, failure: Unfoldable | PrefoldError) -> NoReturn:
        """End the task and the worker, from where an exception cannot pass."""
        send(self._channel, Reply(failure, is_last=True))
        os._exit(0)


def serve(channel: socket.socket, parent: int) -> NoReturn:
    try:
        faulthandler.disable()
        end_with_parent(parent)
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_STACK, (_STACK_BYTES, resource.getrlimit(resource.RLIMIT_STACK)[1]))
        session = Session(channel)
        while True:
            outcome = _next_outcome(channel, session)
            send(channel, Reply(outcome, is_last=session.kept_bytes > _MOST_KEPT_BYTES))
    finally:
        os._exit(0)


def _next_outcome(channel: socket.socket, session: Session) -> object:
    try:
        (task, seconds), session.file = receive(channel)
        signal.setitimer(signal.ITIMER_PROF, seconds)
        return task(session)
    except (PrefoldError, Unfoldable) as failure:
        return failure
    except Exception as error:  # a dialect's own stage may raise anything
        if shortage := shortage_behind(error):
            session.abandon(PrefoldError("prefold", shortage))
        session.abandon(unsupported(f"{type(error).__name__}: {str(error).strip()[:300]}"))
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        if session.file is not None:
            os.close(session.file)
            session.file = None


def end_with_parent(parent: int) -> None:
    """Have this process die with its parent or at a signal, and leave no core file when it crashes."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGPROF:
        signal.signal(number, signal.SIG_DFL)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    if os.getppid() != parent:  # it has ended already
        os._exit(1)
