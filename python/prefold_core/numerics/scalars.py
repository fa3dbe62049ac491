"""All scalar ops in one table, and what is true of them all."""

from functools import reduce

import numpy as np

from prefold_core.errors import failed_assert
from prefold_core.ir.affine import Expression, Linear
from prefold_core.ir.steps import Step
from prefold_core.ir.types import ValueType
from prefold_core.numerics import complexes, floats, integers
from prefold_core.numerics.lanes import (
    COMPLETE_FLOATS,
    INDEX,
    Lanes,
    Meaning,
    Op,
    container,
    is_supported,
    joined,
    select,
    signed,
    truth,
    wrapped,
)
from prefold_core.tensors.tensor import Array


def affine_value(op: Op, expression: Expression, inputs: list[Array]) -> Array:
    if isinstance(expression, Linear):
        terms = (factor * value for factor, value in zip(expression.factors, inputs, strict=True) if factor)
        return sum(terms, np.array([expression.constant], np.int64))
    left, right = (affine_value(op, side, inputs) for side in (expression.left, expression.right))
    if expression.operator in "+*":
        return left + right if expression.operator == "+" else left * right
    op.forbid(right <= 0, "an affine map divides by a number that is not positive")
    if expression.operator == "ceildiv":
        return -(-left // right)
    return left % right if expression.operator == "mod" else left // right


def _affine(op: Op, *operands: Lanes) -> Lanes:
    values = (affine_value(op, result, list(map(signed, operands))) for result in op.step.get("map").results)
    return wrapped(reduce(np.maximum if op.step.name == "affine.max" else np.minimum, values), INDEX)


def _assert(op: Op, condition: Lanes) -> tuple[()]:
    op.require_defined(condition)
    if op.reaches(~truth(condition)):
        raise failed_assert(op.step.get("msg"))
    return ()


def _bitcast(op: Op, a: Lanes) -> Lanes:
    return Lanes(a.bits.view(container(op.result)), op.result)


MEANINGS: dict[str, Meaning] = {
    **integers.MEANINGS,
    **floats.MEANINGS,
    **complexes.MEANINGS,
    "affine.apply": _affine,
    "affine.max": _affine,
    "affine.min": _affine,
    "arith.bitcast": _bitcast,
    "arith.select": lambda op, *operands: select(*operands),
    "cf.assert": _assert,
    "complex.bitcast": _bitcast,
}
_FALLIBLE = integers.FALLIBLE | floats.FALLIBLE | {"affine.apply", "affine.max", "affine.min", "cf.assert"}
_NEAREST_EVEN = 0


def has_meaning(step: Step) -> bool:
    """Operands need no check: they are the results of steps that passed, or are checked when they are loaded."""
    if step.name not in MEANINGS or step.get("roundingmode", _NEAREST_EVEN) != _NEAREST_EVEN:
        return False
    return all(isinstance(type, ValueType) and is_supported(type.element) for type in step.results)


def may_fail(step: Step) -> bool:
    parts = (type.element.part for type in step.results)
    return (
        step.name in _FALLIBLE or bool(step.flags) or any(p.is_float and p.name not in COMPLETE_FLOATS for p in parts)
    )


def execute(op: Op, operands: list[Lanes]) -> tuple[Lanes, ...]:
    found = MEANINGS[op.step.name](op, *operands)
    results = (found,) if isinstance(found, Lanes) else found
    inherited = [operand.poison for operand in operands if operand.poison]
    if not inherited or op.step.name == "arith.select":
        return results
    return tuple(result._replace(poison=joined(result.poison, *inherited)) for result in results)
