"""Gathers and scatters. An index out of range leaves the tree undefined."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import add, mul

from prefold_core.dialects.torch.definitions import defines
from prefold_core.dialects.torch.elements import BOOL, COMPLEX, HALVES, STANDARD, STORED
from prefold_core.dialects.torch.loops import (
    Body,
    Read,
    common_shape,
    each,
    expanded,
    in_order,
    mapped,
    positions,
    whole,
    with_bits_as,
)
from prefold_core.dialects.torch.promotion import Operand
from prefold_core.dialects.torch.scalars import Scalar, cast, fitted, is_literally, reinterpreted, require, select
from prefold_core.dialects.torch.tensors import (
    Sizes,
    Tensor,
    count_of,
    element_at,
    filled,
    require_shape,
    reshaped,
    with_an_axis,
    with_element,
)

_Indices = Sequence[Tensor | None]


def _require_indices(index: Tensor, x: Tensor, axis: int) -> None:
    require(index.element in ("si32", "si64"), f"with indices of {index.element}")
    require(not is_literally(x.shape[axis], 0), "along an empty dimension")


def _taken(x: Tensor, axis: int, index: Tensor) -> Tensor:
    """The index tensor's axes take the place of one of x's."""
    _require_indices(index, x, axis)
    shape, end = x.resized(axis, *index.shape), axis + index.rank

    def body(chosen: Scalar) -> Scalar:
        at = positions(len(shape))
        return element_at(x, [*at[:axis], chosen, *at[end:]])

    return mapped(shape, [Read(index, range(axis, end))], body)


@defines("index_select", STORED)
def _index_select(x: Tensor, dim: int, index: Tensor) -> Tensor:
    require(index.rank <= 1 and (x.rank > 0 or count_of(index.shape) == 1), "with indices of this shape")
    taken = _taken(with_an_axis(x), with_an_axis(x).axis(dim), with_an_axis(index))
    return taken if x.rank else reshaped(taken, ())


@defines("embedding", STORED)
def _embedding(table: Tensor, index: Tensor, padding: int, scale_by_frequency: bool, sparse: bool) -> Tensor:
    require(table.rank == 2, "on a table that is not a matrix")
    return _taken(table, 0, index)


def _require_within(index: Tensor, x: Tensor, free_axis: int | None) -> None:
    require(index.rank == x.rank, "on operands whose ranks do not match")
    for axis, (size, limit) in enumerate(zip(index.shape, x.shape, strict=True)):
        require(axis == free_axis or size <= limit, "with more indices than elements")


def replaced(at: Sequence[Scalar], axis: int, index: Scalar) -> list[Scalar]:
    return [*at[:axis], index, *at[axis + 1 :]]


@defines("gather", STANDARD | COMPLEX)
def gather(x: Tensor, dim: int, index: Tensor, sparse: bool = False) -> Tensor:
    source, chosen = with_an_axis(x), with_an_axis(index)
    axis = source.axis(dim)
    _require_indices(index, source, axis)
    _require_within(chosen, source, axis)
    taken = mapped(
        chosen.shape, [whole(chosen)], lambda i: element_at(source, replaced(positions(source.rank), axis, i))
    )
    return taken if index.rank else reshaped(taken, ())


def _scatter(combine: Body | None, x: Tensor, dim: int, index: Tensor, values: Operand) -> Tensor:
    target, index = with_an_axis(x), with_an_axis(index)
    axis = target.axis(dim)
    source = with_an_axis(values) if isinstance(values, Tensor) else filled(index.shape, fitted(values, x.element))
    require(source.element == x.element, "on mixed types")
    _require_indices(index, target, axis)
    _require_within(index, target, axis)
    _require_within(index, source, None)
    updated = _updated(target, index.shape, lambda at: replaced(at, axis, element_at(index, at)), source, combine)
    return reshaped(updated, x.shape)


def _updated(
    x: Tensor, loops: Sizes, place: Callable[[list[Scalar]], Sizes], values: Tensor, combine: Body | None
) -> Tensor:
    """Updates of one element apply in order, as they do in eager on one thread."""

    # Compiled code may flush a denormal bf16 that it holds across the check of an index.
    carrier = "si16" if x.element == "bf16" else x.element
    updates = with_bits_as(values, carrier)

    def trip(so_far: Tensor, at: list[Scalar]) -> Tensor:
        target, value = place(at), element_at(updates, at)
        if combine:
            old = element_at(so_far, target)
            value = reinterpreted(combine(reinterpreted(old, x.element), reinterpreted(value, x.element)), carrier)
        return with_element(so_far, target, value)

    return with_bits_as(in_order(loops, with_bits_as(x, carrier), trip), x.element)


defines("scatter.src scatter.value", STANDARD)(partial(_scatter, None))


# On 16-bit floats, eager accumulates in f32 for some strides of the indices and not for others.
@defines("scatter.reduce", STANDARD - HALVES)
def _scatter_reduce(x: Tensor, dim: int, index: Tensor, values: Tensor, reduction: str) -> Tensor:
    require(reduction in ("add", "multiply"), f"with the reduction {reduction}")
    return _scatter(add if reduction == "add" else mul, x, dim, index, values)


class _Selection:
    """The part of a tensor that `x[i, :, j]` names."""

    def __init__(self, x: Tensor, indices: _Indices) -> None:
        self._x, self._indices = x, {axis: index for axis, index in enumerate(indices) if index is not None}
        require(len(indices) <= x.rank and len(self._indices) > 0, "with no indices, or too many")
        for axis, index in self._indices.items():
            _require_indices(index, x, axis)
        common, axes = common_shape([index.shape for index in self._indices.values()]), list(self._indices)
        self._indices = {axis: expanded(index, common) for axis, index in self._indices.items()}
        # The indices' axes come first, unless they are adjacent.
        self._first = axes[0] if axes[-1] - axes[0] < len(axes) else 0
        self._end = self._first + len(common)
        others = [size for axis, size in enumerate(x.shape) if axis not in axes]
        self.shape = [*others[: self._first], *common, *others[self._first :]]

    def place(self, at: list[Scalar]) -> Sizes:
        """Where an element of the part lies in the tensor."""
        others, place = iter([*at[: self._first], *at[self._end :]]), []
        for axis, size in enumerate(self._x.shape):
            if axis in self._indices:
                index = cast(element_at(self._indices[axis], at[self._first : self._end]), "si64")
                place.append(select(index < 0, index + size, index))
            else:
                place.append(next(others))
        return place


@defines("index.Tensor index.Tensor_hacked_twin", STORED)
def _index(x: Tensor, indices: _Indices) -> Tensor:
    part = _Selection(x, indices)
    return mapped(part.shape, [], lambda: element_at(x, part.place(positions(len(part.shape)))))


@defines("index_put index_put.hacked_twin", STANDARD)
def _index_put(x: Tensor, indices: _Indices, values: Tensor, accumulate: bool) -> Tensor:
    require(values.element == x.element, "on mixed types")
    if len(indices) == 1 and indices[0] is not None and indices[0].element == BOOL:
        return _put_where(x, indices[0], values, accumulate)
    part = _Selection(x, indices)
    return _updated(x, part.shape, part.place, expanded(values, part.shape), add if accumulate else None)


def _put_where(x: Tensor, mask: Tensor, value: Tensor, accumulate: bool) -> Tensor:
    require(mask.rank > 0 and value.rank <= 1 and count_of(value.shape) == 1, "with a mask and several values")
    require_shape(mask.shape, x.shape[: mask.rank])
    mask = reshaped(mask, [*mask.shape, *[1] * (x.rank - mask.rank)])
    return each(lambda chosen, a, b: select(chosen, a + b if accumulate else b, a), mask, x, value)
