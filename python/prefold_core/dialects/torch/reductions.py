"""Sums, extremes and statistics along axes. Floats are added in f64, and rounded once."""

import math
from collections.abc import Sequence
from functools import partial
from operator import add, and_, mul, or_

from prefold_core.dialects.rewriting import MOST_REPEATED_TERMS
from prefold_core.dialects.table import Tolerance
from prefold_core.dialects.torch.definitions import EITHER_ZERO, SUMS, defines
from prefold_core.dialects.torch.elements import (
    BITS,
    BOOL,
    FLOATS,
    HALVES,
    LONG,
    NUMBERS,
    STANDARD,
    element_for,
    integer_range,
    is_float,
    precise,
    promoted,
    working,
)
from prefold_core.dialects.torch.layouts import diagonal
from prefold_core.dialects.torch.loops import Body, Read, converted, each, in_order, position, reduced, whole
from prefold_core.dialects.torch.scalars import Number, Scalar, Size, apply, cast, magnitude, require, select
from prefold_core.dialects.torch.tensors import Tensor, count_of, element_at, reshaped, with_an_axis, with_element

Dims = Sequence[int] | None
# In f64, eager's running mean cancels otherwise than two passes do.
_SPREAD = Tolerance(ulps=64)
_NORM = Tolerance(ulps=32)
_LARGEST_BOUND = 2.0**1023


class Axes:
    """The axes that an op reduces. No list, or an empty one, means all."""

    def __init__(self, x: Tensor, dims: Dims) -> None:
        self._shape, self.reduced = x.shape, x.axes(dims) if dims else list(range(x.rank))
        self._is_f64 = x.element == "f64"
        self.kept = [axis for axis in range(x.rank) if axis not in self.reduced]
        self.count: Size = count_of(x.shape[axis] for axis in self.reduced)

    def fold(self, x: Tensor, start: Scalar, combine: Body) -> Tensor:
        """The result keeps the reduced axes, with one element each."""
        result = reduced(x.shape, self.kept, [whole(x)], start, combine)
        return reshaped(result, [size if axis in self.kept else 1 for axis, size in enumerate(self._shape)])

    def total(self, x: Tensor) -> Tensor:
        if not self._is_f64:
            return self._plain_total(x)
        # No wider type exists. Adding and removing a large number leaves parts whose sum is exact, and tiny rests.
        bound = each(lambda size: size * self.count * 4, self.fold(x, cast(0, "f64"), lambda m, a: m.maximum(abs(a))))
        parts = each(lambda a, large: select(large < _LARGEST_BOUND, a + large - large, a), x, bound)
        rests = each(lambda a, part: select(abs(a) < math.inf, a - part, 0), x, parts)
        return each(add, self._plain_total(parts), self._plain_total(rests))

    def _plain_total(self, x: Tensor) -> Tensor:
        inner = precise(x.element)
        return self.fold(x, cast(0, inner), lambda so_far, a: so_far + cast(a, inner))

    def mean(self, x: Tensor) -> Tensor:
        return each(lambda total: total / self.count, self.total(x))

    def extreme(self, x: Tensor, largest: bool) -> Tensor:
        return self.fold(x, worst(x.element, largest), Scalar.maximum if largest else Scalar.minimum)

    def result(self, x: Tensor, element: str, keep: bool) -> Tensor:
        x = converted(x, element)
        return x if keep else reshaped(x, [self._shape[axis] for axis in self.kept])


def worst(element: str, largest: bool) -> Scalar:
    """The value from which a search for the largest or the least starts."""
    least, most = (-math.inf, math.inf) if is_float(element) else integer_range(element)
    return cast(least if largest else most, element)


def _sum_type(x: Tensor, dtype: int | None) -> str:
    return element_for(dtype, x.element if is_float(x.element) else LONG)


@defines("sum.dim_IntList", STANDARD, SUMS)
def _sum(x: Tensor, dims: Dims, keep: bool, dtype: int | None) -> Tensor:
    x = converted(x, _sum_type(x, dtype))
    axes = Axes(x, dims)
    return axes.result(axes.total(x), x.element, keep)


defines("sum", STANDARD, SUMS)(lambda x, dtype: _sum(x, None, False, dtype))


@defines("trace", NUMBERS - HALVES, SUMS)
def _trace(x: Tensor) -> Tensor:
    require(x.rank == 2, "on a tensor that is not a matrix")
    return _sum(diagonal(x, 0, 0, 1), None, False, None)


@defines("mean.dim", STANDARD, SUMS)
def _mean(x: Tensor, dims: Dims, keep: bool, dtype: int | None) -> Tensor:
    require((element := element_for(dtype, x.element)) in FLOATS, f"with a result of {element}")
    # For a 16-bit result, eager converts the elements only to f32.
    x = converted(x, working(element))
    axes = Axes(x, dims)
    return axes.result(axes.mean(x), element, keep)


defines("mean", STANDARD, SUMS)(lambda x, dtype: _mean(x, None, False, dtype))


def _product(x: Tensor, dims: Dims, keep: bool, dtype: int | None) -> Tensor:
    axes, element = Axes(x, dims), _sum_type(x, dtype)
    return axes.result(axes.fold(converted(x, element), cast(1, element), mul), element, keep)


# Whether a product of floats overflows depends on its order.
defines("prod", BITS)(lambda x, dtype: _product(x, None, False, dtype))
defines("prod.dim_int", BITS)(lambda x, dim, keep, dtype: _product(x, [dim], keep, dtype))


def _sums_of_earlier_terms(x: Tensor, axis: int) -> Tensor:
    """A running sum as one reduction, which needs no compiler."""

    def add_if_earlier(so_far: Scalar, term: Scalar) -> Scalar:
        return so_far + select(position(x.rank) <= position(axis), term, 0)

    terms = Read(x, [x.rank if loop == axis else loop for loop in range(x.rank)])
    return reduced([*x.shape, x.shape[axis]], range(x.rank), [terms], cast(0, x.element), add_if_earlier)


@defines("cumsum", STANDARD)
def _cumsum(x: Tensor, dim: int, dtype: int | None) -> Tensor:
    require((element := _sum_type(x, dtype)) != BOOL, "with a boolean result")
    inner = "f32" if element in HALVES else precise(element)
    terms = with_an_axis(converted(converted(x, element), inner))
    axis = terms.axis(dim)
    if not x.rank:
        return converted(x, element)  # eager adds no zero to it, so -0 stays
    shape = [size for size in x.shape if isinstance(size, int)]
    if not is_float(element) and len(shape) == x.rank and math.prod(shape) * shape[axis] <= MOST_REPEATED_TERMS:
        return converted(_sums_of_earlier_terms(terms, axis), element)

    def trip(sums: Tensor, at: list[Scalar]) -> Tensor:
        before = element_at(sums, [*at[:axis], (at[axis] - 1).maximum(0), *at[axis + 1 :]])
        return with_element(sums, at, select(at[axis] > 0, before, 0) + element_at(sums, at))

    return converted(in_order(terms.shape, terms, trip), element)


def _extreme(largest: bool, x: Tensor, dims: Dims = None, keep: bool = False) -> Tensor:
    axes = Axes(x, dims)
    require(axes.count > 0, "along an empty dimension")
    return axes.result(axes.extreme(x, largest), x.element, keep)


defines("amax max", STANDARD, EITHER_ZERO)(partial(_extreme, True))
defines("amin min", STANDARD, EITHER_ZERO)(partial(_extreme, False))


def _quantified(every: bool, x: Tensor, dims: Dims = None, keep: bool = False) -> Tensor:
    flags, element = converted(x, BOOL), "ui8" if x.element == "ui8" else BOOL
    if dims is not None and not dims:  # here an empty list means no axes
        return converted(flags, element)
    axes = Axes(x, dims)
    return axes.result(axes.fold(flags, cast(every, BOOL), and_ if every else or_), element, keep)


defines("all", STANDARD)(partial(_quantified, True))
defines("any any.dims", STANDARD)(partial(_quantified, False))
defines("all.dim", STANDARD)(lambda x, dim, keep: _quantified(True, x, [dim], keep))
defines("any.dim", STANDARD)(lambda x, dim, keep: _quantified(False, x, [dim], keep))
defines("count_nonzero.dim_IntList", STANDARD)(lambda x, dims: _sum(converted(x, BOOL), dims, False, None))
defines("count_nonzero", STANDARD)(lambda x, dim: _sum(converted(x, BOOL), None if dim is None else [dim], False, None))


def moments(x: Tensor, axes: Axes, correction: Number) -> tuple[Tensor, Tensor]:
    """The mean and the variance, in f64."""
    mean = axes.mean(x)
    squares = axes.total(each(lambda a, m: (m - a) * (m - a), x, mean))
    freedom = (cast(axes.count, "f64") - correction).maximum(0)
    return mean, each(lambda total: total / freedom, squares)


def _spread(finish: Body, x: Tensor, dims: Dims, correction: Number | None, keep: bool) -> Tensor:
    axes = Axes(x, dims)
    require(correction is None or magnitude(correction) < math.inf, "with a correction that is not finite")
    _, variance = moments(x, axes, 1 if correction is None else correction)
    return axes.result(each(finish, variance), x.element, keep)


def _define_spread(name: str, finish: Body) -> None:
    defines(f"{name}.correction {name}.dim", FLOATS, _SPREAD)(partial(_spread, finish))
    defines(name, FLOATS, _SPREAD)(lambda x, unbiased: _spread(finish, x, None, unbiased, False))


_define_spread("var", lambda variance: variance)
_define_spread("std", partial(apply, "math.sqrt"))


@defines("linalg_vector_norm", FLOATS, _NORM)
def _norm(x: Tensor, order: float, dims: Dims, keep: bool, dtype: int | None) -> Tensor:
    element = element_for(dtype, x.element)
    require(promoted(x.element, element) == element, "with a dtype that narrows")
    axes = Axes(converted(x, element), dims)
    require(abs(order) == math.inf or order == 0 or 0.1 <= abs(order) <= 64, "with such an order")
    require(0 <= order < math.inf or axes.count > 0, "along an empty dimension")
    sizes = each(lambda a: abs(cast(a, "f64")), x)
    if order == 0:
        norms = axes.total(each(lambda a: cast(a != 0, "f64"), sizes))
    elif abs(order) == math.inf or axes.count == 1:
        norms = axes.extreme(sizes, order > 0)
    elif order == 1:
        norms = axes.total(sizes)
    elif order == 2:
        norms = each(partial(apply, "math.sqrt"), axes.total(each(lambda a: a * a, sizes)))
    else:
        power = partial(apply, "math.powf")
        norms = each(power, axes.total(each(power, sizes, order)), 1 / order)
    return axes.result(norms, element, keep)


@defines("norm.Scalar", FLOATS - {"bf16"}, _NORM)  # its verifier rejects bf16
@defines("norm.ScalarOpt_dim", FLOATS, _NORM)
def _plain_norm(x: Tensor, order: float | None, dims: Dims = None, keep: bool = False) -> Tensor:
    return _norm(x, 2 if order is None else order, dims, keep, None)
