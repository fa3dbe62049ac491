"""Identities that give the same bits for every input."""

import math
from collections.abc import Callable
from typing import NamedTuple

from prefold_core.dialects.registry import dialect_of
from prefold_core.ir.bindings import Operation, Value
from prefold_core.ir.types import TypeReader
from prefold_core.transforms.simplify.uniform import Uniform

SELECT = "arith.select"
_ZERO, _NEGATIVE_ZERO, _ONE, _ALL_ONES = "0", "-0", "1", "~0"
_RIGHT, _EITHER = (1,), (1, 0)


class _Identity(NamedTuple):
    constant: str
    sides: tuple[int, ...]  # where it may stand
    absorbs: bool = False  # the result is the constant, not the other operand
    flags: tuple[str, ...] = ()  # fast-math flags without which it is false


_IDENTITIES = {
    "arith.addf": [_Identity(_NEGATIVE_ZERO, _EITHER), _Identity(_ZERO, _EITHER, flags=("nsz",))],
    "arith.subf": [_Identity(_ZERO, _RIGHT), _Identity(_NEGATIVE_ZERO, _RIGHT, flags=("nsz",))],
    "arith.mulf": [
        _Identity(_ONE, _EITHER),
        *(_Identity(z, _EITHER, True, ("nnan", "nsz")) for z in (_ZERO, _NEGATIVE_ZERO)),
    ],
    "arith.muli": [_Identity(_ONE, _EITHER), _Identity(_ZERO, _EITHER, absorbs=True)],
    "arith.andi": [_Identity(_ALL_ONES, _EITHER), _Identity(_ZERO, _EITHER, absorbs=True)],
    "arith.ori": [_Identity(_ZERO, _EITHER), _Identity(_ALL_ONES, _EITHER, absorbs=True)],
    **{f"arith.{name}": [_Identity(_ZERO, _EITHER)] for name in ("addi", "xori")},
    **{f"arith.{name}": [_Identity(_ZERO, _RIGHT)] for name in ("subi", "shli", "shrsi", "shrui")},
    **{
        f"arith.{n}": [_Identity(_ONE, _RIGHT)]
        for n in ("divf", "divsi", "divui", "floordivsi", "ceildivsi", "ceildivui")
    },
}


def has_identities(name: str) -> bool:
    dialect = dialect_of(name)
    return name in dialect.arithmetic if dialect else name in _IDENTITIES or name == SELECT


def _is(constant: str, found: Uniform) -> bool:
    number, element = found
    if constant == _ALL_ONES:
        return not element.is_float and number == (1 << element.bits) - 1
    return number == float(constant) and math.copysign(1, number) == math.copysign(1, float(constant))


def _allows(op: Operation, flags: tuple[str, ...]) -> bool:
    attributes = op.attributes
    given = (
        str(attributes["fastmath"]).rpartition("<")[2][:-1].replace(" ", "").split(",")
        if "fastmath" in attributes
        else []
    )
    return "roundingmode" not in attributes and ("fast" in given or all(flag in given for flag in flags))


def _core_name(op: Operation, types: TypeReader) -> str | None:
    dialect = dialect_of(name := op.name)
    if dialect is None:
        return str(name)
    type = types.read(op.results[0].type)
    # With a dynamic shape, the constant might be what broadcasts the other operand.
    if type is None or type.static_shape is None or type.element.is_complex:
        return None
    return dialect.arithmetic[name][not type.element.is_float]


def equal_operand(
    op: Operation,
    types: TypeReader,
    uniform: Callable[[Value], Uniform | None],
    condition: Callable[[Value], Uniform | None],
) -> int | None:
    """The position of an operand that always equals the op's result."""
    name, operands, positions = _core_name(op, types), op.operands, []
    if name == SELECT:
        positions = [2 - bool(found.number)] if (found := condition(operands[0])) else []
    elif name:
        identities = _IDENTITIES[name]
        for side in identities[0].sides:
            if found := uniform(operands[side]):
                true = (i for i in identities if _is(i.constant, found) and _allows(op, i.flags))
                positions += [side if identity.absorbs else 1 - side for identity in true]
    return next((position for position in positions if operands[position].type == op.results[0].type), None)
