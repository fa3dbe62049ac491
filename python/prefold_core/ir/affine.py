"""Affine maps as plain data."""

from typing import Any, NamedTuple

from prefold_core.ir.versions import downcast_affine

_OPERATORS = {
    "AffineAddExpr": "+",
    "AffineMulExpr": "*",
    "AffineModExpr": "mod",
    "AffineFloorDivExpr": "floordiv",
    "AffineCeilDivExpr": "ceildiv",
}


class Linear(NamedTuple):
    constant: int
    factors: tuple[int, ...]  # one for each dimension, then each symbol

    @property
    def dimension(self) -> int | None:
        """The position of the input, if this is no more than one input."""
        terms = [position for position, factor in enumerate(self.factors) if factor]
        return terms[0] if self.constant == 0 and len(terms) == 1 and self.factors[terms[0]] == 1 else None


class Binary(NamedTuple):
    operator: str
    left: "Expression"
    right: "Expression"


Expression = Linear | Binary


class AffineMap(NamedTuple):
    inputs: int
    results: tuple[Expression, ...]
    dimensions: tuple[int | None, ...]  # for each result that is just one input, its position


def affine_map(inputs: int, results: tuple[Expression, ...] = ()) -> AffineMap:
    return AffineMap(inputs, results, tuple(r.dimension if isinstance(r, Linear) else None for r in results))


def input_at(position: int, inputs: int) -> Linear:
    return Linear(0, tuple(int(other == position) for other in range(inputs)))


def read_map(map: Any) -> AffineMap:
    return affine_map(map.n_inputs, tuple(_expression(result, map.n_dims, map.n_inputs) for result in map.results))


def _expression(expression: Any, dimensions: int, inputs: int) -> Expression:
    expression = downcast_affine(expression)
    kind = type(expression).__name__
    if kind == "AffineConstantExpr":
        return Linear(expression.value, (0,) * inputs)
    if kind not in _OPERATORS:
        return input_at(expression.position + (dimensions if kind == "AffineSymbolExpr" else 0), inputs)
    operator = _OPERATORS[kind]
    left, right = (_expression(side, dimensions, inputs) for side in (expression.lhs, expression.rhs))
    if isinstance(left, Linear) and isinstance(right, Linear):
        if operator == "+":
            return Linear(left.constant + right.constant, tuple(a + b for a, b in zip(left[1], right[1], strict=True)))
        if operator == "*" and not any(right.factors):
            return Linear(left.constant * right.constant, tuple(factor * right.constant for factor in left.factors))
    return Binary(operator, left, right)
