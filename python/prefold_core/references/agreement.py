"""Compares folded results with a reference's, as closely as the op's definition fixes them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from prefold_core.dialects.table import Tolerance
from prefold_core.ir.bindings import Module
from prefold_core.references.reference import NoAnswer, Reference
from prefold_core.tensors.tensor import Array, Index


class Difference(NamedTuple):
    """The first element on which a fold and a reference disagree."""

    result: int
    element: Index
    folded: str
    expected: str

    def __str__(self) -> str:
        return f"element {list(self.element)} folded to {self.folded}, but should be {self.expected}"


def difference_from_reference(
    reference: Reference,
    parse: Callable[[], Module],
    operands: Sequence[Array],
    results: Sequence[Array],
    tolerance: Tolerance,
) -> Difference | None:
    """`parse` gives a fresh copy of the function that made `results` from `operands`. Raises NoAnswer."""
    expected = reference.evaluate(parse(), operands)
    found = first_difference(results, [expected], tolerance)
    if found is None or not tolerance.ulps:
        return found
    answers, magnitudes = [expected], None
    if reference.evaluate_precisely:
        with suppress(NoAnswer):
            answers.append(reference.evaluate_precisely(parse(), operands))
    if tolerance.sums:
        magnitudes = reference.evaluate(parse(), list(map(_magnitudes, operands)))
    return first_difference(results, answers, tolerance, magnitudes)


def first_difference(
    results: Sequence[Array],
    answers: Sequence[Sequence[Array]],
    tolerance: Tolerance,
    magnitudes: Sequence[Array] | None = None,
) -> Difference | None:
    """An element is right if it agrees with any of the answers."""
    for position, (result, *expected) in enumerate(zip(results, *answers, strict=True)):
        if (result.shape, result.dtype) != (expected[0].shape, expected[0].dtype):
            return Difference(position, (), *(f"{list(a.shape)} of {a.dtype}" for a in (result, expected[0])))
        magnitude = None if magnitudes is None else magnitudes[position]
        right = np.logical_or.reduce([_agrees(result, answer, tolerance, magnitude) for answer in expected])
        if not np.all(right):
            at = tuple(map(int, np.unravel_index(np.argmin(right), result.shape)))
            return Difference(position, at, repr(result[at].item()), repr(expected[0][at].item()))
    return None


def _is_integer(array: Array) -> bool:
    return array.dtype.kind in "biu"


def _widened(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


@np.errstate(all="ignore")
def _magnitudes(operand: Array) -> Array:
    """What is not finite counts as zero, so that it cannot excuse the other elements."""
    if _is_integer(operand):
        return operand
    sizes = np.abs(_widened(operand))
    return np.where(np.isfinite(sizes), sizes, 0).astype(operand.dtype)


@np.errstate(all="ignore")
def _agrees(result: Array, expected: Array, tolerance: Tolerance, magnitude: Array | None) -> Array:
    if _is_integer(result):
        return np.asarray(result == expected)
    import ml_dtypes  # slow

    format, ours, theirs = ml_dtypes.finfo(result.dtype), _widened(result), _widened(expected)
    scale = np.maximum(np.abs(theirs), max(tolerance.floor, float(format.smallest_normal)))
    may_overflow: Array | bool = False
    if magnitude is not None:
        may_overflow = ~np.isfinite(_widened(magnitude))  # in one order of the terms, and not in another
        scale = np.maximum(scale, np.abs(_widened(magnitude)))
    allowed = np.where(np.isfinite(scale), tolerance.ulps * float(format.eps) * scale, 0)
    parts = (_is_near(part(ours), part(theirs), allowed, tolerance) for part in (np.real, np.imag))
    return np.asarray(np.logical_and(*parts) | may_overflow)


def _is_near(ours: Array, theirs: Array, allowed: Array, tolerance: Tolerance) -> Array:
    near = (ours == theirs) | (np.abs(ours - theirs) <= allowed) | (np.isnan(ours) & np.isnan(theirs))
    if tolerance.signed_zeros:
        near &= (ours != 0) | (theirs != 0) | (np.signbit(ours) == np.signbit(theirs))
    return np.asarray(near)
