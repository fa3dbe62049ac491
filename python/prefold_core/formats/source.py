"""An input file, mapped, and places in it."""

import io
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import BinaryIO

from prefold_core.errors import PrefoldError
from prefold_core.tensors.memory import MappedFile
from prefold_core.tensors.workspace import temporary_file, temporary_storage
from prefold_kernels import count_hex_digits

BYTECODE_MAGIC = b"ML\xefR"
STANDARD_STREAM = "-"
SPLIT_MARKER = b"// -----"
WINDOW_BYTES = 4 << 20


def _spooled(chunks: Iterable[bytes | memoryview]) -> MappedFile:
    with temporary_storage(), temporary_file() as spool:
        spool.writelines(chunks)
        spool.flush()
        return MappedFile(spool.fileno())


def _mapped(file: BinaryIO) -> MappedFile:
    status = os.fstat(file.fileno())
    if stat.S_ISREG(status.st_mode) and status.st_size and file.tell() == 0:
        return MappedFile(file.fileno())
    # The first read tells of a file that cannot be read at all.
    return _spooled(chain([file.read(1)], iter(lambda: file.read(1 << 20), b"")))


class Source:
    def __init__(self, path: str, memory: MappedFile | None = None) -> None:
        self.name = "<stdin>" if path == STANDARD_STREAM else path
        self.memory = memory or self._opened(path)
        self.data = self.memory.buffer
        self.is_bytecode = self.data[:4] == BYTECODE_MAGIC

    def _opened(self, path: str) -> MappedFile:
        is_standard = path == STANDARD_STREAM
        try:
            with open(sys.stdin.fileno() if is_standard else path, "rb", 0, closefd=not is_standard) as file:
                return _mapped(file)
        except OSError as error:
            raise PrefoldError(f"{self.name}:0:0", f"cannot read the file: {error.strerror}") from None

    def parts(self) -> Iterator["Source"]:
        """What lies between markers, wherever those are. Each part keeps its lines and columns."""
        start = lines = 0
        while start <= len(self.data):
            stop = found if (found := self.find(SPLIT_MARKER, start, len(self.data))) >= 0 else len(self.data)
            blank = b"\n" * lines + b" " * (start - self.data.rfind(b"\n", 0, start) - 1)
            yield Source(self.name, _spooled(chain([blank], self._windows(range(start, stop)))))
            lines += sum(window.tobytes().count(b"\n") for window in self._windows(range(start, stop)))
            start = stop + len(SPLIT_MARKER)

    def find(self, text: bytes, start: int, stop: int) -> int:
        """Where the text first starts within a range, or -1. Few pages are resident meanwhile."""
        for at in range(start, stop, WINDOW_BYTES):
            end = min(stop, at + WINDOW_BYTES)
            found: int = self.data.find(text, at, end + len(text) - 1)
            self.memory.touch(at, end if found < 0 else found + 1)
            if found >= 0:
                return found
        return -1

    def end_of_digits(self, at: int) -> int:
        """Where the hex digits that start here end."""
        while True:
            window = memoryview(self.data)[at : at + WINDOW_BYTES]
            digits = count_hex_digits(window)
            self.memory.touch(at, at + digits)
            at += digits
            if digits < WINDOW_BYTES:
                return at

    def _windows(self, span: range) -> Iterator[memoryview]:
        return (self.window(at, span.stop) for at in span[::WINDOW_BYTES])

    def joined(self, pieces: Iterable[bytes | range]) -> bytes:
        """Literal bytes and ranges of the file, copied once."""
        result = io.BytesIO()
        for piece in pieces:
            result.writelines([piece] if isinstance(piece, bytes) else self._windows(piece))
        return result.getvalue()

    def window(self, start: int, stop: int) -> memoryview:
        """As much of a range as may be resident at once."""
        stop = min(stop, start + WINDOW_BYTES)
        self.memory.touch(start, stop)
        return memoryview(self.data)[start:stop]

    def error(self, offset: int | None, cause: str) -> PrefoldError:
        if self.is_bytecode or offset is None:
            return PrefoldError(f"{self.name}:0:0", cause if offset is None else f"{cause} (at byte {offset})")
        line, line_start = 1, 0
        for at in range(0, offset, WINDOW_BYTES):
            text = self.window(at, offset).tobytes()
            line += text.count(b"\n")
            line_start = at + text.rindex(b"\n") + 1 if b"\n" in text else line_start
        return PrefoldError(f"{self.name}:{line}:{offset - line_start + 1}", cause)
