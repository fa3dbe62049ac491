"""Ops that give the places of extreme or sorted elements. NaN wins any search, and sorts as the largest."""

from functools import partial

from prefold_core.dialects.torch.definitions import EITHER_ZERO, defines
from prefold_core.dialects.torch.elements import BOOL, LONG, NUMBERS, STANDARD
from prefold_core.dialects.torch.indexing import gather, replaced
from prefold_core.dialects.torch.loops import Read, each, mapped, position, positions, reduced, whole
from prefold_core.dialects.torch.reductions import Axes
from prefold_core.dialects.torch.scalars import Scalar, Size, cast, require, select
from prefold_core.dialects.torch.tensors import Tensor, count_of, element_at, reshaped, sliced, with_an_axis

# Up to this length, eager sorts by insertion.
_LONGEST_STABLE_SORT = 16


def _search(largest: bool, x: Tensor, dim: int, keep: bool) -> tuple[Tensor, Tensor]:
    """The first extreme element along an axis, and its index."""
    source = with_an_axis(x)
    axis, axes = source.axis(dim), Axes(source, [dim])
    require(axes.count > 0, "along an empty dimension")
    is_extreme = each(lambda a, extreme: (a == extreme) | a.is_nan(), source, axes.extreme(source, largest))
    index = axes.fold(
        is_extreme,
        cast(axes.count, LONG),
        lambda first, found: first.minimum(select(found, position(axis), axes.count)),
    )
    keep = keep and x.rank > 0
    return axes.result(gather(source, axis, index), x.element, keep), axes.result(index, LONG, keep)


def _index_of_extreme(largest: bool, x: Tensor, dim: int | None, keep: bool) -> Tensor:
    if dim is not None:
        return _search(largest, x, dim, keep)[1]
    _, index = _search(largest, reshaped(x, [count_of(x.shape)]), 0, False)
    return reshaped(index, [1] * x.rank) if keep else index


defines("max.dim", STANDARD)(partial(_search, True))
defines("min.dim", STANDARD)(partial(_search, False))
defines("argmax", NUMBERS)(partial(_index_of_extreme, True))
defines("argmin", NUMBERS)(partial(_index_of_extreme, False))


def _is_less(a: Scalar, b: Scalar) -> Scalar:
    return (a < b) | (b.is_nan() & ~a.is_nan())


def _is_tie(a: Scalar, b: Scalar) -> Scalar:
    return (a == b) | (a.is_nan() & b.is_nan())


def _along_last_loop(x: Tensor, axis: int) -> Read:
    return Read(x, [x.rank if a == axis else a for a in range(x.rank)])


def _stable_order(x: Tensor, axis: int, descending: bool, length: Size) -> Tensor:
    """The indices of the first elements in sorted order. An element's place is the number of those that precede it."""
    zero, kept = cast(0, LONG), range(x.rank)

    def count_preceding(count: Scalar, a: Scalar, other: Scalar) -> Scalar:
        precedes = _is_less(a, other) if descending else _is_less(other, a)
        return count + (precedes | (_is_tie(a, other) & (position(x.rank) < position(axis))))

    def find(index: Scalar, place: Scalar) -> Scalar:
        return index + select(place == position(axis), position(x.rank), 0)

    places = reduced([*x.shape, x.shape[axis]], kept, [whole(x), _along_last_loop(x, axis)], zero, count_preceding)
    return reduced([*x.resized(axis, length), x.shape[axis]], kept, [_along_last_loop(places, axis)], zero, find)


def _undefined_where_tied(order: Tensor, values: Tensor, axis: int) -> Tensor:
    """Eager leaves the order of equal elements open, so their indices are read from outside the tensor."""

    def body(a: Scalar) -> Scalar:
        at, is_tied = positions(order.rank), cast(False, BOOL)
        for step in -1, 1:
            beside = (at[axis] + step).maximum(0).minimum(values.shape[axis] - 1)
            is_tied |= (beside != at[axis]) & _is_tie(a, element_at(values, replaced(at, axis, beside)))
        return element_at(order, replaced(at, axis, select(is_tied, -1, at[axis])))

    return mapped(order.shape, [whole(values)], body)


@defines("sort", STANDARD, EITHER_ZERO)
def _sort(x: Tensor, dim: int, descending: bool) -> tuple[Tensor, Tensor]:
    source = with_an_axis(x)
    axis = source.axis(dim)
    length = int(source.shape[axis])
    order = _stable_order(source, axis, descending, length)
    values = gather(source, axis, order) if length else source
    if length > _LONGEST_STABLE_SORT:
        order = _undefined_where_tied(order, values, axis)
    return reshaped(values, x.shape), reshaped(order, x.shape)


@defines("topk", NUMBERS, EITHER_ZERO)
def _topk(x: Tensor, count: int, dim: int, largest: bool, is_sorted: bool) -> tuple[Tensor, Tensor]:
    axis = x.axis(dim)
    require(0 <= int(count) <= int(x.shape[axis]), "with a count out of range")
    require(is_sorted or count <= 1, "without sorting")
    # The last element may tie with the first that is left out.
    order = _stable_order(x, axis, largest, min(count + 1, int(x.shape[axis])))
    values = gather(x, axis, order)
    return sliced(values, axis, 0, count), sliced(_undefined_where_tied(order, values, axis), axis, 0, count)
