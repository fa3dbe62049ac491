"""A value with a later layout change applied to it."""

from typing import NamedTuple

from prefold_core.analysis.graph import Result
from prefold_core.tensors.tensor import Shape, Tensor


class Sunk(NamedTuple):
    """A new constant if it has a tensor, the value's op on new operands if it has those, and otherwise unchanged."""

    value: Result
    shape: Shape
    axes: tuple[int, ...]  # of the final result, along which it varies
    tensor: Tensor | None = None
    operands: tuple["Sunk", ...] = ()
