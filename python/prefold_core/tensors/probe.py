"""Finds out whether all of a tensor's elements are equal, giving up at the first that differs."""

from itertools import chain

import numpy as np

from prefold_core.tensors.stored import Stored
from prefold_core.tensors.tensor import Array, Tensor
from prefold_core.tensors.tiling import tiles


def only_element(tensor: Tensor) -> Array | None:
    """The one value of a prepared tensor that has elements, or None if there are several."""
    # Weights differ within their first few elements, which costs one page.
    if isinstance(tensor, Stored) and tensor.starts_unevenly():
        return None
    if tensor.size == 1:
        return tensor.read((range(1),) * len(tensor.shape)).reshape(()).copy()
    nearest = min(range(len(tensor.shape)), key=lambda axis: tensor.pitches[axis] or 1 << 62, default=None)
    start = tensor.read(tuple(range(min(size, 64 if axis == nearest else 1)) for axis, size in enumerate(tensor.shape)))
    first = np.array(start.flat[0], tensor.dtype)
    rest = () if tensor.is_splat else map(tensor.read, tiles(tensor))
    return first if all((part == first).all() for part in chain([start], rest)) else None
