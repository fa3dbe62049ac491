"""Ops that make numbers and lists, which are never stored but are operands of the others."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from prefold_core.dialects.torch.definitions import defines
from prefold_core.dialects.torch.elements import BOOL, LONG, STANDARD, STORED, integer_range, is_float
from prefold_core.dialects.torch.scalars import (
    Number,
    Scalar,
    Size,
    cast,
    choose,
    element_of,
    fitted,
    magnitude,
    require,
)
from prefold_core.dialects.torch.tensors import Sizes, Tensor, count_of, element_at

NO_TENSORS: frozenset[str] = frozenset()


@defines("ListConstruct", STORED, prefix="torch.prim.")
def _list(*items: Any) -> list[Any]:
    return list(items)


@defines("size", STORED)
def _sizes(x: Tensor) -> Sizes:
    return list(x.shape)


@defines("size.int", STORED)
def _size(x: Tensor, dim: int) -> Size:
    return x.shape[x.axis(dim)]


@defines("item", STANDARD)
def item_of(x: Tensor) -> Scalar:
    require(count_of(x.shape) == 1, "on a tensor that has not just one element")
    return cast(element_at(x, [0] * x.rank), "f64" if is_float(x.element) else BOOL if x.element == BOOL else LONG)


@defines("Int.Tensor", STANDARD)
def _integer_item(x: Tensor) -> Scalar:
    return cast(item_of(x), LONG)


@defines("Int.bool Int.float Int.Scalar", NO_TENSORS)
def _integer(number: Number) -> Size:
    as_long = fitted(number, LONG)
    return as_long if isinstance(number, Scalar) else _within_64_bits(int(number))


def _within_64_bits(number: Any) -> Any:
    if type(number) is int:
        least, most = integer_range(LONG)
        require(least <= number <= most, "with a result beyond 64 bits")
    return number


def _on_integers(function: Callable[..., Any], *operands: Number) -> Any:
    return _within_64_bits(function(*operands))


def _on_floats(function: Callable[..., Any], *operands: Number) -> Any:
    return function(*(cast(n, "f64") if isinstance(n, Scalar) else float(n) for n in operands))


def _on_either(function: Callable[..., Any], *operands: Number) -> Any:
    require(BOOL not in map(element_of, operands), "on a boolean")
    return (_on_floats if any(is_float(element_of(n)) for n in operands) else _on_integers)(function, *operands)


def _dividing(function: Callable[[Any, Any], Any], a: Number, b: Number) -> Any:
    require(b != 0, "with a divisor of zero")
    return function(a, b)


def _remainder(a: Size, b: Size) -> Size:
    require(magnitude(b) < 2**62, "with a divisor on which eager overflows")
    return a % b


for _names, _function in {
    "add add.int add.float add.float_int": operator.add,
    "sub sub.int sub.float": operator.sub,
    "mul mul.int mul.float mul.float_int mul.int_float": operator.mul,
    "neg.int neg.float": operator.neg,
    "floordiv.int": partial(_dividing, operator.floordiv),
    "remainder.int": partial(_dividing, _remainder),
    **{f"{name}.int": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
}.items():
    defines(_names, NO_TENSORS)(partial(_on_either, _function))

defines("div div.int div.float", NO_TENSORS)(partial(_on_floats, partial(_dividing, operator.truediv)))
defines("max.int", NO_TENSORS, prefix="torch.prim.")(lambda a, b: choose(a > b, a, b))
defines("min.int", NO_TENSORS, prefix="torch.prim.")(lambda a, b: choose(a < b, a, b))
