"""Between tensors' bits and the NumPy types that users hold them in."""

import re

import numpy as np
from numpy.typing import ArrayLike

from prefold_core.ir.types import Element
from prefold_core.numerics.lanes import container, is_supported, load, signed, stored, wrapped
from prefold_core.tensors.tensor import Array, DType

_STANDARD = {"i1": "?", "f16": "f2", "f32": "f4", "f64": "f8", "complex<f32>": "c8", "complex<f64>": "c16"}


def numpy_dtype(element: Element) -> DType:
    """Integers take the narrowest type that holds them, which is signed unless they are `ui`."""
    if element.name in _STANDARD:
        return np.dtype(_STANDARD[element.name])
    if element.is_complex or not is_supported(element):
        raise ValueError(f"NumPy has no type for {element.name}")
    if not element.is_float:
        return np.dtype(f"{'u' if element.signedness == 'unsigned' else 'i'}{container(element).itemsize}")
    import ml_dtypes  # slow

    name = "bfloat16" if element.name == "bf16" else re.sub(r"f(\d)(.*)", r"float\1_\2", element.name).lower()
    dtype: DType = np.dtype(getattr(ml_dtypes, name))
    return dtype


def _is_integer(element: Element) -> bool:
    return not (element.is_float or element.is_complex)


def from_numpy(value: ArrayLike, element: Element) -> Array:
    """Python's own numbers are converted, and so are integers that fit. Other arrays must have the type."""
    dtype = numpy_dtype(element)
    if _is_integer(element):
        array = np.asarray(value)
        if array.size and (
            array.dtype.kind not in "biu"
            or not -(1 << element.bits - 1) <= int(array.min()) <= int(array.max()) < 1 << element.bits
        ):
            raise ValueError(f"its {array.dtype} values are not all integers of {element.bits} bits")
        return stored(wrapped(np.ascontiguousarray(array, np.int64), element)).reshape(array.shape)
    if isinstance(value, np.ndarray | np.generic) and value.dtype != dtype:
        raise ValueError(f"its type is {value.dtype}, not {dtype}")
    return np.asarray(value, dtype, order="C").view(element.dtype)


def to_numpy(bits: Array, element: Element) -> Array:
    dtype = numpy_dtype(element)
    lanes = load(np.atleast_1d(bits), element)
    return (signed(lanes) if dtype.kind == "i" else lanes.bits.view(dtype)).reshape(bits.shape)
