"""What the generators of cases share: the form of a case, and seeded shapes and data with edge values."""

from collections.abc import Sequence
from typing import NamedTuple

import ml_dtypes
import numpy as np

from prefold_core.ir.types import element_named
from prefold_core.numerics.arrays import numpy_dtype
from tests.support.ops import bits_of


class Case(NamedTuple):
    text: str  # a function @main that has the row's op, and takes the operands as its arguments
    operands: Sequence[np.ndarray]
    # From the specification or another source, where the dialect's reference has no answer or a wrong one.
    expected: Sequence[np.ndarray] | None = None
    is_defined: bool = True  # if not, as with a division by zero, the tree must be kept


def dtype_of(element):
    return numpy_dtype(element_named(element))


def is_float(element):
    return element[0] in "fb"


def tensor_type(shape, element):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element}>"


def random_shape(rng, least_rank=0, most_rank=4, empty=True):
    """Often of the least rank, with axes of one element, or empty."""
    rank = int(rng.integers(least_rank, most_rank + 1))
    shape = [int(size) for size in rng.choice([1, 2, 3, 4, 5, 7], rank)]
    if empty and rank and rng.random() < 0.1:
        shape[rng.integers(rank)] = 0
    return tuple(shape)


def edge_values(element):
    if element == "i1":
        return np.array([False, True])
    if is_float(element):
        format = ml_dtypes.finfo(dtype_of(element))
        sizes = [np.inf, 0, 1, 0.5, 1.5, 2.5, format.max, format.smallest_normal, format.smallest_subnormal]
        with np.errstate(all="ignore"):
            return np.array([np.nan, *(sign * float(size) for size in sizes for sign in (1, -1))]).astype(format.dtype)
    least, most = integer_range(element)
    values = [least, least + 1, most, most - 1, most // 2 + 1, 0, 1, 2, -1, -2, bits_of(element), 64, 200]
    return np.array([value for value in values if least <= value <= most], dtype_of(element))


def integer_range(element):
    bits = bits_of(element)
    return (0, (1 << bits) - 1) if element[0] == "u" else (-(1 << bits - 1), (1 << bits - 1) - 1)


def random_data(rng, shape, element, edges=True):
    """Ordinary values, of which none, a third or all are replaced by edge values."""
    dtype = dtype_of(element)
    if element.startswith("complex"):
        data = np.empty(shape, dtype)
        data.real, data.imag = (random_data(rng, shape, element[8:-1], edges) for _ in range(2))
        return data
    if element == "i1":
        return np.asarray(rng.random(shape) < rng.choice([0, 0.3, 0.5, 0.5, 0.7, 1]))
    if is_float(element):
        data = np.asarray(rng.normal(0, rng.choice([0.5, 3, 3, 40]), shape)).astype(dtype)
    else:
        least, most = integer_range(element)
        low, high = (least, most) if edges and rng.random() < 0.3 else (max(least, -9), min(most, 9))
        data = np.asarray(rng.integers(low, high, shape, dtype, endpoint=True))
    if not edges:
        return data
    pool = edge_values(element)
    pool = rng.choice(pool, rng.choice([1, 2, len(pool), len(pool)]), replace=False)
    return np.where(rng.random(shape) < rng.choice([0, 0.3, 0.3, 1]), pool[rng.integers(len(pool), size=shape)], data)
