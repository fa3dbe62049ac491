"""Reads what configures an op: attributes, zero points and shapes."""

import operator
from collections.abc import Callable, Sequence
from itertools import chain

from prefold_core.dialects.rewriting import create
from prefold_core.ir.bindings import Operation, Value, bindings_of
from prefold_core.ir.inline_data import read_inline
from prefold_core.ir.types import TypeReader
from prefold_core.ir.walking import producer_of

_CONSTANTS = {"tosa.const": "values", "tosa.const_shape": "values", "arith.constant": "value"}
_LARGEST_SIZE = (1 << 63) - 1

# Each gives None where the specification does not define it.
SHAPE_ARITHMETIC: dict[str, Callable[..., int | None]] = {
    "tosa.add_shape": operator.add,
    "tosa.sub_shape": operator.sub,
    "tosa.mul_shape": operator.mul,
    "tosa.max_shape": max,
    "tosa.min_shape": min,
    "tosa.div_ceil_shape": lambda a, b: -(-a // b) if a >= 0 and b > 0 else None,
    "tosa.div_floor_shape": lambda a, b: a // b if a >= 0 and b > 0 else None,
    "tosa.mod_shape": lambda a, b: a % b if a >= 0 and b > 0 else None,
    "tosa.exp2_shape": lambda a: 1 << a if 0 <= a < 63 else None,
    "tosa.log2_ceil_shape": lambda a: (a - 1).bit_length() if a > 0 else None,
    "tosa.log2_floor_shape": lambda a: a.bit_length() - 1 if a > 0 else None,
}


def has_mode(op: Operation, attribute: str, mode: str) -> bool:
    return attribute in op.attributes and str(op.attributes[attribute]).endswith(f"<{mode}>")


def ignores_nan(op: Operation) -> bool:
    return has_mode(op, "nan_mode", "IGNORE")


def known_integers(value: Value) -> list[int] | None:
    """The elements of a shape or a small constant, as signed integers. None if they are not known.

    A float gives its bits without the sign, which say whether it is zero.
    """
    op = producer_of(value)
    if op is None:
        return None
    if op.name in _CONSTANTS:
        return _constant_integers(op)
    if op.name == "tosa.dim":
        size = op.operands[0].type.shape[op.attributes["axis"].value] if op.operands[0].type.has_rank else -1
        return [size] if size >= 0 else None
    if op.name not in (*SHAPE_ARITHMETIC, "tosa.concat_shape"):
        return None
    operands = [found for found in map(known_integers, op.operands) if found is not None]
    if len(operands) < len(op.operands):
        return None
    if op.name == "tosa.concat_shape":
        return list(chain(*operands))
    sizes = list(map(SHAPE_ARITHMETIC[op.name], *operands))
    defined = [size for size in sizes if size is not None and abs(size) <= _LARGEST_SIZE]
    return defined if defined == sizes else None


def _constant_integers(op: Operation) -> list[int] | None:
    bindings, attribute = bindings_of(op), _CONSTANTS[op.name]
    type = TypeReader(bindings).read(op.attributes[attribute].type)
    if type is None or type.static_shape is None or len(type.static_shape) != 1:
        return None
    (count,), width = type.static_shape, type.element.dtype.itemsize
    if not count:
        return []
    if (found := read_inline(bindings, op, attribute, type.element, count)) is None:
        return None
    data, sign = bytes(found), 1 << type.element.bits - 1
    patterns = [int.from_bytes(data[at : at + width], "little") for at in range(0, len(data), width)]
    values = [(bits & sign - 1) - (0 if type.element.is_float else bits & sign) for bits in patterns]
    return values * (count // len(values))


def integers(value: Value) -> list[int]:
    """The integers of an operand that a limit has found to be known."""
    found = known_integers(value)
    assert found is not None
    return found


def integer(value: Value) -> int:
    return integers(value)[0]


def as_constant_shape(op: Operation) -> Sequence[Value]:
    sizes = integers(op.results[0])
    values = f"dense<{sizes or ''}> : tensor<{len(sizes)}xindex>"
    return list(create(op, "tosa.const_shape", op.results.types, [], values=values))
