"""Elementwise ops that compare, and that choose between their operands."""

import math
import operator
from functools import partial

from prefold_core.dialects.torch.definitions import EITHER_ZERO, defines
from prefold_core.dialects.torch.elements import BOOL, LARGEST, NUMBERS, STANDARD, is_float
from prefold_core.dialects.torch.loops import Body, each
from prefold_core.dialects.torch.numbers import item_of
from prefold_core.dialects.torch.promotion import Operand, common_type, in_common_type
from prefold_core.dialects.torch.scalars import Number, Scalar, apply, cast, fitted, require, select
from prefold_core.dialects.torch.tensors import Tensor

for _name in "eq", "ne", "lt", "le", "gt", "ge":
    defines(f"{_name}.Tensor {_name}.Scalar", STANDARD)(partial(in_common_type, getattr(operator, _name)))


def _logical(body: Body, *operands: Tensor) -> Tensor:
    return in_common_type(lambda *numbers: body(*(cast(number, BOOL) for number in numbers)), *operands)


defines("logical_and", STANDARD)(partial(_logical, operator.and_))
defines("logical_or", STANDARD)(partial(_logical, operator.or_))
defines("logical_xor", STANDARD)(partial(_logical, operator.xor))
defines("logical_not", STANDARD)(partial(_logical, operator.invert))
defines("isnan", STANDARD)(partial(each, Scalar.is_nan))
defines("isinf", STANDARD)(partial(each, lambda a: abs(a) == math.inf if is_float(a.element) else a != a))
defines("maximum max.other", STANDARD, EITHER_ZERO)(partial(in_common_type, Scalar.maximum))
defines("minimum min.other", STANDARD, EITHER_ZERO)(partial(in_common_type, Scalar.minimum))


def _skipping_nan(op: str, on_integers: Body, a: Scalar, b: Scalar) -> Scalar:
    return apply(op, a, b) if is_float(a.element) else on_integers(a, b)


for _name, _op, _body in ("fmax", "arith.maxnumf", Scalar.maximum), ("fmin", "arith.minnumf", Scalar.minimum):
    defines(_name, STANDARD, EITHER_ZERO)(partial(in_common_type, partial(_skipping_nan, _op, _body)))


def _as_element(operand: Operand, element: str) -> Operand:
    return operand if isinstance(operand, Tensor) else fitted(operand, element)


def _clamped(element: str, x: Tensor, low: Operand | None, high: Operand | None) -> Tensor:
    """An element that equals a bound stays, with its sign. A NaN anywhere gives NaN."""
    bounds = [(beyond, bound) for beyond, bound in ((operator.lt, low), (operator.gt, high)) if bound is not None]
    require(len(bounds) > 0, "without bounds")
    require(element != BOOL or (len(bounds) == 1 and isinstance(bounds[0][1], Tensor)), "on booleans")

    def body(a: Scalar, *limits: Scalar) -> Scalar:
        a = cast(a, element)
        for (beyond, _), limit in zip(bounds, limits, strict=True):
            limit = cast(limit, element)
            a = select(beyond(a, limit) | limit.is_nan(), limit, a)
        return a

    return each(body, x, *(_as_element(bound, element) for _, bound in bounds))


def _clamp(x: Tensor, low: Operand | None = None, high: Operand | None = None) -> Tensor:
    return _clamped(common_type(x, *(bound for bound in (low, high) if bound is not None)), x, low, high)


def _clamp_max(x: Tensor, high: Operand) -> Tensor:
    return _clamp(x, None, high)


defines("clamp clamp_min", STANDARD)(_clamp)
defines("clamp_max", STANDARD)(_clamp_max)
defines("clamp.Tensor clamp_min.Tensor", STANDARD, EITHER_ZERO)(_clamp)
defines("clamp_max.Tensor", STANDARD, EITHER_ZERO)(_clamp_max)
defines("relu", NUMBERS)(lambda x: _clamp(x, 0))
defines("relu6", NUMBERS)(lambda x: _clamp(x, 0, 6))


@defines("hardtanh", NUMBERS)
def _hardtanh(x: Tensor, low: Number, high: Number) -> Tensor:
    """Its bounds never promote the tensor."""
    return _clamped(x.element, x, low, high)


@defines("where.self where.Scalar where.ScalarOther where.ScalarSelf", STANDARD)
def _where(condition: Tensor, yes: Operand, no: Operand) -> Tensor:
    require(condition.element in (BOOL, "ui8"), f"with a condition of {condition.element}")
    element = common_type(yes, no)
    operands = condition, _as_element(yes, element), _as_element(no, element)
    return each(lambda c, a, b: select(cast(c, BOOL), cast(a, element), cast(b, element)), *operands)


@defines("masked_fill.Scalar masked_fill.Tensor", STANDARD)
def masked_fill(x: Tensor, mask: Tensor, value: Operand) -> Tensor:
    require(mask.element == BOOL, f"with a mask of {mask.element}")
    if isinstance(value, Tensor):
        require(value.rank == 0, "with a value that has dimensions")
        value = item_of(value)
    return each(select, mask, fitted(value, x.element), x)


@defines("nan_to_num", STANDARD)
def _nan_to_num(x: Tensor, nan: Number | None, high: Number | None, low: Number | None) -> Tensor:
    if not is_float(x.element):
        return x
    largest = min(LARGEST[x.element], math.nextafter(math.inf, 0))
    nan, high, low = (default if n is None else n for n, default in ((nan, 0), (high, largest), (low, -largest)))
    return each(lambda a: select(a.is_nan(), nan, select(a == math.inf, high, select(a == -math.inf, low, a))), x)
