"""Finds the constants that MLIR would store as one attribute."""

from collections.abc import Hashable

from prefold_core.tensors.tensor import Tensor
from prefold_core.tensors.tiling import TILE_BYTES

_START_ELEMENTS = 64


def _digest(flat: Tensor) -> bytes:
    import hashlib  # weights differ from their first elements on, so most runs need none

    digest, step = hashlib.sha256(), TILE_BYTES // flat.dtype.itemsize
    for start in range(0, flat.size, step):
        digest.update(flat.read((range(start, min(start + step, flat.size)),)).tobytes())
    return digest.digest()


class EqualData:
    """The names of the constants seen so far. Only those that start alike are read in full, and each of them once."""

    def __init__(self) -> None:
        self._first: dict[Hashable, tuple[bytes, Tensor]] = {}
        self._by_digest: dict[Hashable, dict[bytes, bytes]] = {}

    def first_name(self, name: bytes, type: Hashable, flat: Tensor) -> bytes:
        """The name of the first constant with this type and these elements, which is `name` if they are new."""
        start = type, flat.read((range(min(flat.size, _START_ELEMENTS)),)).tobytes()
        first_name, first = self._first.setdefault(start, (name, flat))
        if first_name == name:
            return name
        if start not in self._by_digest:
            self._by_digest[start] = {_digest(first): first_name}
        return self._by_digest[start].setdefault(_digest(flat), name)
