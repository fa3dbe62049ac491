"""A scalar of some type for every trip of a loop nest, and its conversions to and from NumPy's own types."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

import prefold_kernels as kernels
from prefold_core.errors import undefined
from prefold_core.ir.steps import Step
from prefold_core.ir.types import Element, element_named
from prefold_core.tensors.tensor import Array, DType, contiguous, raw_dtype

BOOL, INDEX, F32, F64 = map(element_named, ("i1", "index", "f32", "f64"))
NARROW_FLOATS = frozenset(kernels.float_formats())
# A cast to any other float can overflow with no infinity to give, or meet a NaN with no code for it.
COMPLETE_FLOATS = frozenset(["f64", "f32", "bf16", "f16", "f8E5M2", "f8E4M3", "f8E3M4"])

# For each cause, which lanes have no value.
Poison = Mapping[str, Array]


class Lanes(NamedTuple):
    bits: Array  # unsigned, zero above the type's width, and of size one along loops that it does not vary with
    element: Element
    poison: Poison = {}

    def poisoned(self, where: Array, cause: str) -> "Lanes":
        return self._replace(poison=joined(self.poison, {cause: where})) if where.any() else self


class Op(NamedTuple):
    """One execution of an instruction."""

    step: Step
    active: Array | None = None  # the lanes that reach it, inside a branch

    @property
    def result(self) -> Element:
        element: Element = self.step.results[0].element
        return element

    def has_flag(self, flag: str) -> bool:
        return flag in self.step.flags

    def reaches(self, where: Array) -> bool:
        return bool((where if self.active is None else where & self.active).any())

    def forbid(self, where: Array, cause: str) -> None:
        """Fail on undefined behaviour, which unlike poison no later select can discard."""
        if self.reaches(where):
            raise undefined(cause)

    def require_defined(self, lanes: Lanes) -> None:
        for cause, where in lanes.poison.items():
            self.forbid(where, cause)


Meaning = Callable[..., Lanes | tuple[Lanes, ...]]


def joined(*poisons: Poison) -> Poison:
    result: dict[str, Array] = {}
    for poison in poisons:
        for cause, where in poison.items():
            result[cause] = result[cause] | where if cause in result else where
    return result


def is_supported(element: Element) -> bool:
    part = element.part
    if part.is_float:
        return part.name in NARROW_FLOATS or part in (F32, F64)
    return part.bits <= 64 and not element.is_complex


@cache
def container(element: Element) -> DType:
    return raw_dtype(1 << (element.dtype.itemsize - 1).bit_length())


def spread(*arrays: Array) -> list[Array]:
    """The arrays with one shape, and contiguous, as kernels want them."""
    return [contiguous(array) for array in np.broadcast_arrays(*arrays)]


def _resized(array: Array, dtype: DType) -> Array:
    """Little-endian integers with bytes added or dropped at the top."""
    kept = min(array.itemsize, dtype.itemsize)
    result = np.zeros(array.shape, dtype)
    result[..., None].view(np.uint8)[..., :kept] = array[..., None].view(np.uint8)[..., :kept]
    return result


def load(stored: Array, element: Element) -> Lanes:
    bits = stored if stored.dtype == container(element) else _resized(stored, container(element))
    return Lanes(bits, element) if element.is_complex else wrapped(bits, element)


def stored(lanes: Lanes) -> Array:
    return lanes.bits if lanes.bits.dtype == lanes.element.dtype else _resized(lanes.bits, lanes.element.dtype)


def wrapped(values: Array, element: Element) -> Lanes:
    """Integers, modulo the type's range."""
    dtype = container(element)
    bits = values.view(dtype) if values.itemsize == dtype.itemsize else values.astype(dtype)
    return Lanes(bits if element.bits == 8 * dtype.itemsize else bits & (1 << element.bits) - 1, element)


def signed(lanes: Lanes) -> Array:
    spare = 8 * lanes.bits.itemsize - lanes.element.bits
    kind = f"i{lanes.bits.itemsize}"
    return (lanes.bits << spare).view(kind) >> spare if spare else lanes.bits.view(kind)


def truth(lanes: Lanes) -> Array:
    return lanes.bits.view(bool)


def flags(values: Array) -> Lanes:
    return Lanes(values.view(np.uint8), BOOL)


def real(lanes: Lanes) -> Array:
    """Floats as f32 or f64, exactly."""
    if lanes.element.name not in NARROW_FLOATS:
        return lanes.bits.view(f"f{lanes.bits.itemsize}")
    wide = np.empty(lanes.bits.shape, np.float32)
    kernels.widen_floats(lanes.element.name, contiguous(lanes.bits), wide)
    return wide


def rounded(values: Array, element: Element) -> Lanes:
    """f32 or f64 values rounded once. `values` may be changed. Every NaN becomes the same one, as CPUs differ."""
    if element.name not in NARROW_FLOATS:
        values = contiguous(values.astype(f"f{element.bits // 8}", copy=False))
        kernels.canonicalise_nans(values)
        return Lanes(values.view(container(element)), element)
    cause = f"{element.name} cannot hold a value"
    return checked_cast(lambda *arrays: kernels.narrow_floats(element.name, *arrays), values, element, cause)


def checked_cast(kernel: Callable[..., bool], values: Array, element: Element, cause: str) -> Lanes:
    """`kernel` takes a source, a target and optionally flags, and says whether every value fits."""
    values, bits = contiguous(values), np.empty(values.shape, container(element))
    if kernel(values, bits):
        return Lanes(bits, element)
    faults = np.empty(values.shape, bool)
    kernel(values, bits, faults)
    return wrapped(bits, element).poisoned(faults, cause)


def chosen(condition: Array, when_true: Array, when_false: Array) -> Array:
    if when_true.itemsize > 8:
        return np.where(condition, when_true, when_false)
    shape = np.broadcast_shapes(condition.shape, when_true.shape, when_false.shape)

    def full(array: Array) -> Array:
        return contiguous(array if array.shape == shape else np.broadcast_to(array, shape))

    result = np.empty(shape, when_true.dtype)
    yes, no = (side if side.size == 1 else full(side) for side in (when_true, when_false))
    kernels.select(full(condition), yes, no, result)
    return result


def select(condition: Lanes, when_true: Lanes, when_false: Lanes) -> Lanes:
    """Poison on the side that is not chosen is discarded."""
    picks = truth(condition)
    poison = joined(
        condition.poison,
        {cause: where & picks for cause, where in when_true.poison.items()},
        {cause: where & ~picks for cause, where in when_false.poison.items()},
    )
    return Lanes(chosen(picks, when_true.bits, when_false.bits), when_true.element, poison)
