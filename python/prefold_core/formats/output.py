"""Outputs that appear whole and together, or not at all."""

import fcntl
import os
import re
import signal
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from prefold_core.errors import PrefoldError
from prefold_core.formats.source import STANDARD_STREAM
from prefold_core.tensors.memory import OPEN_FILES
from prefold_core.tensors.workspace import temporary_file

_INTERRUPTS = {signal.SIGHUP, signal.SIGINT, signal.SIGTERM}


@contextmanager
def _writing(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        name = "<stdout>" if path == STANDARD_STREAM else path
        raise PrefoldError(name, f"cannot write the file: {error.strerror or 'it has no descriptor'}") from None


def hidden_name(folder: str) -> str:
    return os.path.join(folder, f".prefold-{os.urandom(8).hex()}")


def _remove(path: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path)


def _own_descriptor(path: str) -> int | None:
    """A shell may have opened a file there, and written to it."""
    if path == STANDARD_STREAM:
        return sys.stdout.fileno()
    numbered = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", path)
    return int(numbered[1]) if numbered else {"/dev/stdout": 1, "/dev/stderr": 2}.get(path)


def is_stream(path: str) -> bool:
    """Pipes and devices can be neither renamed over nor written by offset."""
    if path == STANDARD_STREAM or _own_descriptor(path) is not None or path.endswith(os.sep):
        return True
    return os.path.exists(path) and not os.path.isfile(path)


class _Replacement:
    def __init__(self, path: str, named: bool, cleanup: ExitStack) -> None:
        self.name, self._path = path, os.path.realpath(path)
        self.folder, self._cleanup = os.path.dirname(self._path), cleanup
        self._temporary, self._backup = hidden_name(self.folder), hidden_name(self.folder)
        unnamed = None if named else _unnamed_file(self.folder)
        self._is_unnamed = unnamed is not None
        flags = os.O_RDWR | os.O_CREAT | os.O_EXCL
        self.descriptor = os.open(self._temporary, flags, 0o666) if unnamed is None else unnamed
        cleanup.callback(os.close, self.descriptor)
        cleanup.callback(_remove, self._temporary)
        self._existed = False
        with suppress(FileNotFoundError):
            os.fchmod(self.descriptor, stat.S_IMODE(os.stat(self._path).st_mode))
            self._existed = True

    def prepare(self, reversible: bool) -> None:
        if self._is_unnamed:
            # Any src_dir_fd makes Python call linkat, which follows the link.
            source = f"{OPEN_FILES}/{self.descriptor}"
            os.link(source, self._temporary, src_dir_fd=self.descriptor, follow_symlinks=True)
        if reversible:
            # The second name also keeps the rename from waiting while a large old file is freed.
            self._cleanup.callback(_remove, self._backup)
            with suppress(OSError):
                os.link(self._path, self._backup)

    def commit(self) -> None:
        os.replace(self._temporary, self._path)

    def undo(self) -> None:
        with suppress(OSError):
            os.replace(self._backup, self._path) if self._existed else os.unlink(self._path)


def _unnamed_file(folder: str) -> int | None:
    """One that vanishes however the process ends, where the file system has such."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir(OPEN_FILES):
        with suppress(OSError):
            return os.open(folder, os.O_RDWR | os.O_TMPFILE, 0o666)
    return None


class Outputs:
    """Files that reach their paths when the block succeeds."""

    def __init__(self, durable: bool = False, named: bool = False) -> None:
        """`durable` waits for the disk first, for when an old file is the only other copy of the data.

        `named` gives unfinished files a name, so that other processes can write to them.
        """
        self._durable, self._named = durable, named
        self._cleanup = ExitStack()
        self._files: list[_Replacement] = []
        self._spools: list[tuple[str, int]] = []

    def __enter__(self) -> "Outputs":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with self._cleanup:
            if failure is None:
                self._send_streams()
                self._replace_files()

    @contextmanager
    def file(self, path: str, last: bool = False) -> Iterator[int]:
        """A descriptor to write by offset. The `last` file gets its name after all others."""
        with _writing(path):
            if is_stream(path):
                self._spools.append((path, self._cleanup.enter_context(temporary_file()).fileno()))
                yield self._spools[-1][1]
                return
            replacement = _Replacement(path, self._named, self._cleanup)
            self._files.insert(len(self._files) if last else 0, replacement)
            yield replacement.descriptor
            if self._durable:
                os.fsync(replacement.descriptor)

    def _send_streams(self) -> None:
        for path, spool in self._spools:
            with _writing(path):
                own, offset = _own_descriptor(path), 0
                with open(path if own is None else own, "wb", closefd=own is None) as target:
                    while chunk := os.pread(spool, 1 << 20, offset):
                        offset += target.write(chunk)

    def _replace_files(self) -> None:
        several = len(self._files) > 1
        if several:
            self._lock(self._files[-1].folder)
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _INTERRUPTS)
        done: list[_Replacement] = []
        try:
            for file in self._files:
                with _writing(file.name):
                    file.prepare(several)
            for file in self._files:
                with _writing(file.name):
                    file.commit()
                done.append(file)
        except PrefoldError:
            for file in done:
                file.undo()
            raise
        finally:
            self._cleanup.close()
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _lock(self, folder: str) -> None:
        """So that two runs cannot each leave one file of a pair."""
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            self._cleanup.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)


@contextmanager
def output_file(path: str) -> Iterator[int]:
    with Outputs() as outputs, outputs.file(path) as descriptor:
        yield descriptor
