"""What a dialect tells prefold."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from prefold_core.dialects.table import Table
from prefold_core.ir.bindings import Module, Operation
from prefold_core.tensors.tensor import Shape

# A pass pipeline, as it would stand inside `builtin.module(...)`, or a function that rewrites a module in place.
Stage = str | Callable[[Module], None]

ADD, SUBTRACT = ("arith.addf", "arith.addi"), ("arith.subf", "arith.subi")
MULTIPLY, DIVIDE = ("arith.mulf", "arith.muli"), ("arith.divf", "arith.divsi")
SELECT = "arith.select", "arith.select"


class OwnTypes(NamedTuple):
    """How to read and convert a dialect's tensors, if they are not builtin ones. Types are given as text."""

    as_builtin: Callable[[str], str | None]
    with_shape: Callable[[str, Shape], str]
    cast: str  # the op that forgets a static shape
    from_builtin: str
    to_builtin: str


class Dialect(NamedTuple):
    name: str
    # Takes a function made of this dialect's ops to linalg, tensor, arith, math and scf.
    lowering: Sequence[Stage]
    # Whether an op of this name only computes its results from its operands, and its lowering is right.
    folds: Callable[[str], bool]
    # The op that results become, and its attribute that holds the elements. Such ops are also the leaves of trees.
    constant: str = "arith.constant"
    attribute: str = "value"
    # For each op, the operands that its lowering can only take as constants.
    constant_operands: Mapping[str, Sequence[int]] = {}
    # For each op that multiplies and sums, the operands that are its factors.
    contractions: Mapping[str, Sequence[int]] = {}
    # Registers the dialect in a fresh context, unless its bindings do that by themselves.
    register: Callable[[Any], object] | None = None
    types: OwnTypes | None = None
    # For each elementwise op, the arith ops that it is on floats and on integers. `simplify` reads this.
    arithmetic: Mapping[str, tuple[str | None, str | None]] = {}
    # The op that widens a tensor's elements, with signed integers. `narrow` needs it.
    cast: str | None = None
    # Of a built-in dialect: the types and attributes with which each op folds.
    table: Table | None = None
    # Whether an op may change its operand at this position, or pass it on. That is not data but, say, a list.
    may_change: Callable[[Operation, int], bool] = lambda op, position: False
    # Further ops that are leaves of trees, each with its attribute that holds the elements. No result becomes one.
    other_constants: Mapping[str, str] = {}
