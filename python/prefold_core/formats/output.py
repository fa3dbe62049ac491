"""An output that appears whole or not at all."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from prefold_core.errors import PrefoldError
from prefold_core.formats.source import STANDARD_STREAM
from prefold_core.tensors.workspace import temporary_file

_OPEN_FILES = "/proc/self/fd"


@contextmanager
def output_file(path: str, durable: bool = False) -> Iterator[int]:
    """A descriptor to write by offset. What it holds reaches `path` only if the block succeeds.

    `durable` waits for the disk first, for when the old file is the only other copy of the data.
    """
    try:
        status = None
        with suppress(FileNotFoundError):
            status = None if path == STANDARD_STREAM else os.stat(path)
        if path == STANDARD_STREAM or (status and not stat.S_ISREG(status.st_mode)):
            yield from _spooled(path)
        else:
            yield from _replaced(os.path.realpath(path), status, durable)
    except OSError as error:
        name = "<stdout>" if path == STANDARD_STREAM else path
        raise PrefoldError(name, f"cannot write the file: {error.strerror}") from None


def _replaced(path: str, old: os.stat_result | None, durable: bool) -> Iterator[int]:
    folder = os.path.dirname(path)
    temporary = os.path.join(folder, f".prefold-{os.urandom(8).hex()}")
    unnamed = _unnamed_file(folder)
    descriptor = os.open(temporary, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666) if unnamed is None else unnamed
    try:
        if old:
            os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
        yield descriptor
        if durable:
            os.fsync(descriptor)
        if unnamed is not None:
            # Any src_dir_fd makes Python call linkat, which follows the link.
            os.link(f"{_OPEN_FILES}/{descriptor}", temporary, src_dir_fd=descriptor, follow_symlinks=True)
        os.replace(temporary, path)
    finally:
        os.close(descriptor)
        with suppress(FileNotFoundError):
            os.unlink(temporary)


def _unnamed_file(folder: str) -> int | None:
    """One that vanishes however the process ends, where the file system has such."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir(_OPEN_FILES):
        with suppress(OSError):
            return os.open(folder, os.O_RDWR | os.O_TMPFILE, 0o666)
    return None


def _spooled(path: str) -> Iterator[int]:
    """Pipes and devices can be neither renamed over nor written by offset."""
    standard = path == STANDARD_STREAM
    with (
        temporary_file() as spool,
        open(sys.stdout.fileno() if standard else path, "wb", closefd=not standard) as target,
    ):
        yield spool.fileno()
        while chunk := spool.read(1 << 20):
            target.write(chunk)
