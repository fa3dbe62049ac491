"""The type that eager gives an elementwise op on a mix of tensors and numbers."""

from functools import reduce

from prefold_core.dialects.torch.elements import category, default_float, is_float, promoted
from prefold_core.dialects.torch.loops import Body, each
from prefold_core.dialects.torch.scalars import Number, Scalar, cast, element_of
from prefold_core.dialects.torch.tensors import Tensor

Operand = Tensor | Number


def type_of(operand: Operand) -> str:
    """A Python float counts as the default type."""
    if isinstance(operand, Tensor):
        return operand.element
    return default_float() if is_float(element_of(operand)) else element_of(operand)


def common_type(*operands: Operand) -> str:
    """Tensors with axes decide. Those without, and then numbers, count only if they are of a higher category."""
    tensors = [operand for operand in operands if isinstance(operand, Tensor)]
    numbers = [operand for operand in operands if not isinstance(operand, Tensor)]
    groups = [x for x in tensors if x.rank], [x for x in tensors if not x.rank], numbers
    candidates = [reduce(promoted, map(type_of, group)) for group in groups if group]
    return max(candidates, key=category)


def float_type(*operands: Operand) -> str:
    """The type of an op that makes floats even from integers."""
    element = common_type(*operands)
    return element if is_float(element) else default_float()


def computed(body: Body, element: str, inner: str, *operands: Operand) -> Tensor:
    """Round the operands to `element`, run the body in the type `inner`, and round its result to `element`."""

    def rounded(*numbers: Number) -> Scalar:
        return cast(body(*(cast(cast(number, element), inner) for number in numbers)), element)

    return each(rounded, *operands)


def in_common_type(body: Body, *operands: Operand) -> Tensor:
    element = common_type(*operands)
    return each(lambda *numbers: body(*(cast(number, element) for number in numbers)), *operands)
