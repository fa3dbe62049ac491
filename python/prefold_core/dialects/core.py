"""The core language: which of its ops are pure, and which of their operands they never read."""

from collections.abc import Sequence

from prefold_core.ir.affine import AffineMap, Linear
from prefold_core.ir.steps import INDEXING_MAPS, Step
from prefold_core.ir.types import ValueType

CONSTANT, CONSTANT_ATTRIBUTE = "arith.constant", "value"
EMPTY, FILL, CAST = "tensor.empty", "linalg.fill", "tensor.cast"

_PURE_DIALECTS = frozenset(["arith", "complex", "linalg", "math", "tensor"])
_PURE_OPS = frozenset(["affine.apply", "affine.min", "affine.max"])
# These mean something only to the op around them.
_NESTED_OPS = frozenset(["linalg.index", "cf.assert"])
_SHAPE_ONLY_OPERAND = {"linalg.pack": 1, "linalg.unpack": 1, "tensor.dim": 0}


def is_pure(name: str) -> bool:
    """Whether the op, given tensors and scalars, only computes its results from its operands."""
    return (name.partition(".")[0] in _PURE_DIALECTS or name in _PURE_OPS) and name not in _NESTED_OPS


def may_nest(name: str) -> bool:
    return name in _NESTED_OPS or is_pure(name)


def first_init(name: str, operands: int, results: int) -> int:
    """The position of the first operand that may only give the op a place to write."""
    return _SHAPE_ONLY_OPERAND.get(name, operands - results if name.startswith("linalg.") else operands)


def unread_operands(step: Step, operands: int) -> Sequence[int]:
    if step.name in _SHAPE_ONLY_OPERAND:
        return [_SHAPE_ONLY_OPERAND[step.name]]
    maps = step.get(INDEXING_MAPS)
    if maps is None or not step.regions:
        return [operands - 1] if step.name == "linalg.softmax" else []
    body = step.regions[0]
    return [
        position
        for position, result in enumerate(step.results, operands - len(step.results))
        if writes_each_once(maps[position], result)
        and not (position < len(body.arguments) and body.uses(body.arguments[position]))
    ]


def writes_each_once(map: AffineMap, result: ValueType) -> bool:
    """Whether a structured op's loops visit every element of this result exactly once."""
    loops = [
        dimension
        for dimension, expression, size in zip(map.dimensions, map.results, result.sizes or (), strict=True)
        if not (size == 1 and expression == Linear(0, (0,) * map.inputs))
    ]
    return len(loops) == map.inputs and set(loops) == set(range(map.inputs))
