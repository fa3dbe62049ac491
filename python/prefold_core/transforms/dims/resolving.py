"""Replaces each `tensor.dim` with its size in terms of the chain's start."""

from collections.abc import Callable
from typing import NamedTuple

from prefold_core.analysis.inspector import Inspector
from prefold_core.dialects import core
from prefold_core.dialects.globals import LOADS
from prefold_core.ir.bindings import Operation, Value
from prefold_core.ir.dominance import dominator_tree
from prefold_core.ir.program import Program
from prefold_core.ir.walking import all_ops, is_unused, ops_around, ops_named
from prefold_core.rewrite.dead_ops import has_no_effects, sweep
from prefold_core.sizes.analysis import Sizes
from prefold_core.sizes.expression import Size, unknown
from prefold_core.transforms.dims.size_values import Planned, Scope, SizeValues, realised

DIM = "tensor.dim"
# Their regions may use values from outside.
_OPEN_DIALECTS = "affine.", "linalg.", "scf.", "tensor."


class _Visit(NamedTuple):
    op: Operation
    first: int  # of the visits to the ops inside it, which come just before its own
    replacement: "Planned | Value | None"


def resolve_dims(inspector: Inspector, is_kept: Callable[[Operation], bool]) -> int:
    """Plans forwards and rewrites backwards, so that nothing is made for an op that dies. Returns how many went."""
    root = inspector.root
    holders: set[Operation] = set()
    for op in ops_named(root, {DIM}):
        for outer in ops_around(op):
            if outer in holders:
                break
            holders.add(outer)
    if not holders:
        return 0
    with Sizes() as sizes:
        planner = _Planner(inspector.program, sizes, holders, is_kept)
        planner.walk(root)
    resolved = _rewrite(inspector, planner.visits)
    return resolved + (resolve_dims(inspector, is_kept) if resolved and planner.values.may_repeat else 0)


class _Planner:
    def __init__(
        self, program: Program, sizes: Sizes, holders: set[Operation], is_kept: Callable[[Operation], bool]
    ) -> None:
        self._sizes, self._holders, self._is_kept = sizes, holders, is_kept
        self._index, self.values = program.bindings.ir.IndexType.get(), SizeValues()
        self.visits: list[_Visit] = []

    def walk(self, parent: Operation) -> None:
        values = self.values
        base = len(values.scopes)
        floor = values.scopes[-1].floor if base and parent.name.startswith(_OPEN_DIALECTS) else base
        for region in parent.regions:
            for block, depth in dominator_tree(region):
                values.leave(base + depth)
                values.scopes.append(scope := Scope(floor))
                for argument in block.arguments:
                    self._define(argument, None)
                for view in block.operations:
                    op = scope.op = view.operation
                    first, replacement = len(self.visits), None
                    if op in self._holders:
                        self.walk(op)
                    for result in op.results:
                        replacement = self._define(result, op)
                    self.visits.append(_Visit(op, first, replacement))
            values.leave(base)

    def _define(self, value: Value, op: Operation | None) -> "Planned | Value | None":
        """What replaces the op, if anything does."""
        values = self.values
        level = values.levels[value] = len(values.scopes) - 1
        if value.type != self._index:
            return None
        size = self._sizes.sized(value)
        assert isinstance(size, Size)
        found = values.find(size)
        if op is None:
            if found is None:
                values.offer(size, value, level)
        elif found is None and (op.name != DIM or self._is_final(op, size) or self._is_kept(op)):
            values.offer(size, value, level)
        elif op.name == DIM and not self._is_kept(op):
            return values.value(size, op.location)
        elif found and isinstance(found.value, Planned) and found.value.name == op.name and not self._is_kept(op):
            return found.value  # it would only repeat a new op
        return None

    def _is_final(self, dim: Operation, size: Size) -> bool:
        axis = self._sizes.sized(dim.operands[1])
        assert isinstance(axis, Size)
        return size is unknown(dim.results[0]) or (
            axis.constant is not None and size is unknown(dim.operands[0], axis.constant)
        )


def _rewrite(inspector: Inspector, visits: list[_Visit]) -> int:
    bereaved: set[Value] = set()  # these have lost a user
    leaves: list[Operation] = []
    position, resolved = len(visits), 0
    while position:
        op, first, replacement = visits[(position := position - 1)]
        results = op.results
        if replacement is None:
            if bereaved.isdisjoint(results) or not is_unused(op) or not has_no_effects(inspector.types, op):
                continue
            if (not len(op.operands) and op.name != core.EMPTY) or op.name in LOADS:
                leaves.append(op)  # a blob or a global may go with it
                continue
        elif not is_unused(op):
            results[0].replace_all_uses_with(realised(replacement))
        resolved += replacement is not None
        inside = all_ops(op) if len(op.regions) else [op]
        bereaved.update(value for nested in inside for value in nested.operands)
        bereaved.difference_update(value for nested in inside for value in nested.results)
        op.erase()
        position = first
    sweep(inspector, leaves)
    return resolved
