"""Messages between a run and its worker: a pickle, and with it perhaps an open file."""

import errno
import os
import pickle
import socket
from typing import Any

_SIZE_BYTES = 8


def send(channel: socket.socket, message: object, file: int | None = None) -> None:
    data = pickle.dumps(message)
    size, files = len(data).to_bytes(_SIZE_BYTES, "little"), [] if file is None else [file]
    # A closed channel must raise, also in a process that has not turned SIGPIPE off.
    rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, each.to_bytes(4, "little")) for each in files]
    channel.sendmsg([size], rights, socket.MSG_NOSIGNAL)
    channel.sendall(data, socket.MSG_NOSIGNAL)


def receive(channel: socket.socket) -> tuple[Any, int | None]:
    """Raises EOFError or ConnectionError if the other side has ended."""
    size, files, flags, _ = socket.recv_fds(channel, _SIZE_BYTES, 1)
    data = bytearray(int.from_bytes(size, "little"))
    rest = memoryview(data)
    while rest and (count := channel.recv_into(rest)):
        rest = rest[count:]
    if rest or not size:
        raise EOFError
    if flags & socket.MSG_CTRUNC:  # the kernel had no descriptor for the file
        raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
    return pickle.loads(data), next(iter(files), None)
