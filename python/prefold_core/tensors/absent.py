"""Data that exists, but not yet."""

from prefold_core.errors import Refusal, Unfoldable
from prefold_core.tensors.tensor import Array, Box, DType, Tensor


class Absent(Tensor):
    """Flat. Trees over it can be planned and measured, but not read."""

    def __init__(self, size: int, dtype: DType, why: Refusal) -> None:
        self.shape, self.dtype, self._why = (size,), dtype, why

    def read(self, box: Box) -> Array:
        raise Unfoldable(*self._why)
