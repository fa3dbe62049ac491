"""Removes the ops that a fold left without users."""

from collections.abc import Iterable, Set

from prefold_core.analysis.graph import Graph, Node
from prefold_core.analysis.order import ops_inside
from prefold_core.dialects import core
from prefold_core.ir.bindings import Operation
from prefold_core.ir.program import Program


def _is_unused(op: Operation) -> bool:
    return all(next(iter(result.uses), None) is None for result in op.results)


def _with_nested(op: Operation) -> list[Operation]:
    ops = [op]
    for outer in ops:
        ops += ops_inside(outer)
    return ops


def erase_dead_ops(program: Program, graph: Graph, folded: Set[Node], made: Iterable[Operation]) -> int:
    """Returns how many of the erased ops were not constant: producers of inits that were never read."""
    constant = {op for op, _ in graph.ops} | set(made)
    pending = [*made, *(op for node in folded for op in node.ops)]
    erased: set[Operation] = set()
    others = 0
    while pending:
        op = pending.pop()
        if op in erased or not _is_unused(op):
            continue
        inside = _with_nested(op)
        if op not in constant:
            if not all(_has_no_effects(program, nested) for nested in inside):
                continue
            others += 1
        owners = [operand.owner for nested in inside for operand in nested.operands]
        pending += [owner.operation for owner in owners if not isinstance(owner, program.bindings.ir.Block)]
        erased.update(inside)
        op.erase()
    return others


def _has_no_effects(program: Program, op: Operation) -> bool:
    harmless = core.is_pure(op.name) or op.name == "linalg.index"
    return harmless and all(program.types.read(operand.type) for operand in op.operands)
