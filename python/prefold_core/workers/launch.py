"""Starts a worker process: by a fork where that is safe, and otherwise afresh."""

import os
import signal
import socket
import sys
import warnings

from prefold_core.errors import PrefoldError
from prefold_core.workers.serving import serve

# The descriptor of the channel, in a process that starts afresh.
_CHANNEL = 3


def can_fork() -> bool:
    """Another Python thread may be inside a library whose fork handler waits for it, as OpenBLAS's does."""
    return len(sys._current_frames()) == 1


def python_environment() -> dict[str, str]:
    """The environment in which a new interpreter imports what this one does."""
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}


def fork(channel: socket.socket, log: int) -> int:
    """Returns the worker's id. It starts in milliseconds, with MLIR loaded and the caller's dialects known."""
    parent = os.getpid()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # native thread pools are idle
        worker = os.fork()
    if not worker:
        for stream in 1, 2:
            os.dup2(log, stream)
        serve(channel, parent)
    return worker


def spawn(channel: socket.socket, log: int) -> int:
    """Returns the worker's id. No fork handler runs."""
    if not sys.executable:
        raise PrefoldError("prefold", "a process with several threads needs sys.executable to start a worker")
    command = [sys.executable, "-P", "-m", "prefold_core.workers", str(_CHANNEL), str(os.getpid())]
    copies = [(os.POSIX_SPAWN_DUP2, old, new) for old, new in ((log, 1), (log, 2), (channel.fileno(), _CHANNEL))]
    environment = python_environment() | {"OPENBLAS_NUM_THREADS": "1"}
    return os.posix_spawn(sys.executable, command, environment, file_actions=copies, setsigmask=())


def end(worker: int) -> int | None:
    """The signal that it died of, which is SIGKILL if it was still alive. None if that is not known."""
    try:
        os.kill(worker, signal.SIGKILL)
        status = os.waitpid(worker, 0)[1]
    except (ChildProcessError, ProcessLookupError):  # the caller ignores SIGCHLD
        return None
    return os.WTERMSIG(status) if os.WIFSIGNALED(status) else None
