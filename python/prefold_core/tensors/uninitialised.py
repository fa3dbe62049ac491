"""A tensor that has a shape but no values."""

from prefold_core.errors import undefined
from prefold_core.tensors.tensor import Array, Box, DType, Shape, Tensor


class Uninitialised(Tensor):
    def __init__(self, shape: Shape, dtype: DType) -> None:
        self.shape, self.dtype = shape, dtype

    @property
    def may_fail(self) -> bool:
        return self.size > 0

    def read(self, box: Box) -> Array:
        raise undefined("it reads a tensor.empty")
