"""Lays bytes and tensors out in a file, and then writes them all at once."""

import os
from collections.abc import Iterable

from prefold_core.tensors.stream import Placed, reserve, write_at
from prefold_core.tensors.tensor import Tensor
from prefold_core.tensors.workspace import Workspace

# Neighbouring literals are joined up to this size, which saves a system call for each.
_JOINED_BYTES = 512


class Pieces:
    def __init__(self, start: int = 0, as_hex: bool = False) -> None:
        self.end = start
        self._as_hex = as_hex
        self._literals: list[tuple[int, bytes]] = []
        self._tensors: list[Placed] = []

    def add(self, piece: bytes | Tensor) -> None:
        if isinstance(piece, Tensor):
            self._tensors.append(Placed(self.end, piece))
            self.end += piece.nbytes * (2 if self._as_hex else 1)
        else:
            start, last = self._literals[-1] if self._literals else (-1, b"")
            if start + len(last) == self.end and len(last) + len(piece) <= _JOINED_BYTES:
                self._literals[-1] = start, last + piece
            else:
                self._literals.append((self.end, piece))
            self.end += len(piece)

    def stream(self, descriptor: int, chunks: Iterable[bytes]) -> None:
        """Adds bytes whose length is not known beforehand, by writing them now."""
        for chunk in chunks:
            write_at(descriptor, chunk, self.end)
            self.end += len(chunk)

    def write(self, descriptor: int, workspace: Workspace) -> None:
        os.ftruncate(descriptor, self.end)
        reserve(descriptor, 0, self.end)
        for offset, literal in self._literals:
            write_at(descriptor, literal, offset)
        workspace.write(descriptor, self._tensors, "writing", self._as_hex)
