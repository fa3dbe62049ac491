"""The sizes of an op's results from those of its operands, for ops that MLIR need not or cannot be asked about."""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from prefold_core.ir.affine import AffineMap, Expression, Linear, read_map
from prefold_core.ir.bindings import Attribute, Operation
from prefold_core.ir.versions import indexing_maps
from prefold_core.sizes.expression import Size, apply, as_size

# A ranked tensor has a size for each axis, an `index` is a size, and anything else is None.
Sized = tuple[Size, ...] | Size | None
# Gives the same for each result, with ints allowed, and None for what it does not know.
Rule = Callable[[Operation, Sequence[Any]], Sequence[Any] | None]

_registered: dict[str, Rule] = {}


def register_size_rule(op_name: str, rule: Rule) -> None:
    """Say how an op's sizes follow from its operands', if it does not implement MLIR's shape reification."""
    if _registered.setdefault(op_name, rule) is not rule:
        raise ValueError(f"'{op_name}' already has a size rule")


def _constant(op: Operation, operands: Sequence[Any]) -> list[int] | None:
    return None if hasattr(op.results[0].type, "shape") else [int(op.attributes["value"].value)]


def _dim(op: Operation, operands: Sequence[Any]) -> list[Size] | None:
    shape, axis = operands[0], operands[1].constant
    return [shape[axis]] if shape is not None and axis is not None and 0 <= axis < len(shape) else None


def _empty(op: Operation, operands: Sequence[Any]) -> list[Any]:
    dynamic = iter(operands)
    return [[next(dynamic) if size < 0 else size for size in op.results[0].type.shape]]


def _elementwise(op: Operation, operands: Sequence[Any]) -> list[Any] | None:
    shapes = [shape for shape in operands if isinstance(shape, tuple)]
    return [list(map(_simplest, zip(*shapes, strict=True)))] * len(op.results) if shapes else None


def _select(op: Operation, operands: Sequence[Any]) -> list[Any] | None:
    """One condition for whole tensors may choose between two shapes."""
    condition, first, second = operands
    if condition is not None or not isinstance(first, tuple):
        return _elementwise(op, operands)
    return [[a if a is b else None for a, b in zip(first, second, strict=True)]]


def _arithmetic(function: Callable[[Size, Size], Size]) -> Rule:
    return lambda op, operands: [function(*operands)] if isinstance(operands[0], Size) else _elementwise(op, operands)


def _like(position: int) -> Rule:
    return lambda op, operands: [operands[position]]


_AFFINE: dict[str, Callable[[Size, Size], Size]] = {
    "+": operator.add,
    "*": operator.mul,
    "mod": lambda a, b: a - a // b * b,
    "floordiv": operator.floordiv,
    "ceildiv": Size.ceildiv,
}


def _value(expression: Expression, inputs: Sequence[Size]) -> Size:
    if isinstance(expression, Linear):
        return sum((x * n for x, n in zip(inputs, expression.factors, strict=True) if n), as_size(expression.constant))
    return _AFFINE[expression.operator](_value(expression.left, inputs), _value(expression.right, inputs))


def _simplest(sizes: Sequence[Size]) -> Size:
    """The simplest of sizes that must be equal."""
    return min(sizes, key=lambda size: (size.constant is None, size.is_local))


_RULES: dict[str, Rule] = {
    "arith.constant": _constant,
    "index.constant": _constant,
    "arith.select": _select,
    "tensor.dim": _dim,
    "tensor.empty": _empty,
    **dict.fromkeys(["tensor.cast", "tensor.bitcast"], _like(0)),
    **dict.fromkeys(["tensor.insert", "tensor.insert_slice", "tensor.scatter", "vector.transfer_write"], _like(1)),
    **dict.fromkeys(["arith.addi", "index.add"], _arithmetic(operator.add)),
    **dict.fromkeys(["arith.subi", "index.sub"], _arithmetic(operator.sub)),
    **dict.fromkeys(["arith.muli", "index.mul"], _arithmetic(operator.mul)),
    "arith.floordivsi": _arithmetic(operator.floordiv),
    "arith.ceildivsi": _arithmetic(Size.ceildiv),
    "arith.minsi": _arithmetic(partial(apply, "min")),
    "arith.maxsi": _arithmetic(partial(apply, "max")),
    "scf.forall": lambda op, operands: operands[len(operands) - len(op.results) :],
}


class Rules:
    """Maps are read once for each attribute, so it must not outlive their context."""

    def __init__(self) -> None:
        self._maps: dict[Attribute, Any] = {}

    def find(self, op: Operation, name: str) -> Rule | None:
        if rule := _registered.get(name) or _RULES.get(name):
            return rule
        dialect, _, stem = name.partition(".")
        if dialect == "linalg" and (maps := indexing_maps(op)) is not None:
            if maps not in self._maps:
                self._maps[maps] = [read_map(map.value) for map in maps]
            return partial(_structured, self._maps[maps])
        if dialect == "affine" and stem in ("apply", "min", "max"):
            if (map := op.attributes["map"]) not in self._maps:
                self._maps[map] = read_map(map.value)
            results = self._maps[map].results
            return lambda op, operands: [reduce(partial(apply, stem), (_value(r, operands) for r in results))]
        return _elementwise if dialect in ("arith", "math") else None


def _structured(maps: Sequence[AffineMap], op: Operation, operands: Sequence[Any]) -> list[Any]:
    loops: dict[int | None, list[Size]] = {}
    for map, shape in zip(maps, operands, strict=True):
        for loop, size in zip(map.dimensions, shape, strict=True) if isinstance(shape, tuple) else ():
            loops.setdefault(loop, []).append(size)
    inits = list(zip(maps, operands, strict=True))[len(operands) - len(op.results) :]
    return [
        [size if loop is None else _simplest(loops[loop]) for loop, size in zip(map.dimensions, shape, strict=True)]
        for map, shape in inits
    ]
