"""An input file, mapped, and places in it."""

import io
import os
import stat
import sys
from collections.abc import Iterable
from typing import BinaryIO

from prefold_core.errors import PrefoldError
from prefold_core.tensors.memory import MappedFile
from prefold_core.tensors.workspace import temporary_file

BYTECODE_MAGIC = b"ML\xefR"
STANDARD_STREAM = "-"
WINDOW_BYTES = 4 << 20


def _mapped(file: BinaryIO) -> MappedFile:
    status = os.fstat(file.fileno())
    if stat.S_ISREG(status.st_mode) and status.st_size and file.tell() == 0:
        return MappedFile(file.fileno())
    with temporary_file() as spool:
        while chunk := file.read(1 << 20):
            spool.write(chunk)
        spool.flush()
        return MappedFile(spool.fileno())


class Source:
    def __init__(self, path: str) -> None:
        self.name = "<stdin>" if path == STANDARD_STREAM else path
        try:
            with open(sys.stdin.fileno() if path == STANDARD_STREAM else path, "rb", 0, closefd=path != "-") as file:
                self.memory = _mapped(file)
        except OSError as error:
            raise PrefoldError(f"{self.name}:0:0", f"cannot read the file: {error.strerror}") from None
        self.data = self.memory.buffer
        self.is_bytecode = self.data[:4] == BYTECODE_MAGIC

    def joined(self, pieces: Iterable[bytes | range]) -> bytes:
        """Literal bytes and ranges of the file, copied once."""
        result = io.BytesIO()
        for piece in pieces:
            if isinstance(piece, bytes):
                result.write(piece)
                continue
            for at in piece[::WINDOW_BYTES]:
                result.write(self.window(at, piece.stop))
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
