"""Lazy tensors that bring elements into the form in which MLIR stores them inline."""

from collections.abc import Sequence

import numpy as np

from prefold_core.tensors.stored import Hex
from prefold_core.tensors.stream import simplest
from prefold_core.tensors.tensor import Array, Box, Index, Tensor


class _Derived(Tensor):
    def __init__(self, source: Tensor) -> None:
        self.source, self.shape, self.dtype = source, source.shape, source.dtype

    @property
    def sources(self) -> Sequence[Tensor]:
        return (self.source,)

    @property
    def pitches(self) -> Index:
        return self.source.pitches

    def read(self, box: Box) -> Array:
        return self.source.read(box)


class LowBits(_Derived):
    """Bytes with all but their lowest bits cleared."""

    def __init__(self, source: Tensor, bits: int) -> None:
        super().__init__(source)
        self._mask = (1 << bits) - 1

    def read(self, box: Box) -> Array:
        return self.source.read(box) & self._mask


class PackedBooleans(_Derived):
    """A flat tensor of zeros and ones, eight to a byte and with the first lowest."""

    tile_bytes = Tensor.tile_bytes // 8

    def __init__(self, source: Tensor) -> None:
        super().__init__(source)
        self.shape = (-(-source.size // 8),)

    def read(self, box: Box) -> Array:
        elements = range(8 * box[0].start, min(8 * box[0].stop, self.source.size))
        return np.packbits(self.source.read((elements,)), bitorder="little")


def with_fresh_digits(tensor: Tensor) -> Tensor:
    """The same elements, which the writer has to encode. It would copy the input's digits, lower case and all."""
    return _Derived(plain) if isinstance(plain := simplest(tensor), Hex) else tensor
