"""An output that appears whole or not at all."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from prefold_core.errors import PrefoldError
from prefold_core.formats.source import STANDARD_STREAM
from prefold_core.tensors.workspace import temporary_file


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
    temporary = os.path.join(os.path.dirname(path), f".prefold-{os.urandom(8).hex()}")
    descriptor = os.open(temporary, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666)
    try:
        if old:
            os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
        yield descriptor
        if durable:
            os.fsync(descriptor)
        os.replace(temporary, path)
    finally:
        os.close(descriptor)
        with suppress(FileNotFoundError):
            os.unlink(temporary)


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
