"""Removes the ops that a fold left without users."""

from collections.abc import Sequence, Set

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


def erase_dead_ops(program: Program, graph: Graph, folded: Set[Node], made: Sequence[Operation]) -> int:
    """Returns how many of the erased ops were not constant: producers of inits that were never read."""
    constant = {op for op, _ in graph.ops}.union(made)
    # An op is listed at the moment that it loses its last user, so no handle to an erased op is ever touched.
    dead = [op for op in [*made, *(op for node in folded for op in node.ops)] if _is_unused(op)]
    others = 0
    while dead:
        op = dead.pop()
        inside = _with_nested(op)
        if op not in constant:
            if not all(_has_no_effects(program, nested) for nested in inside):
                continue
            others += 1
        owners = (operand.owner for nested in inside for operand in nested.operands)
        producers = dict.fromkeys(o.operation for o in owners if not isinstance(o, program.bindings.ir.Block))
        for nested in inside:
            producers.pop(nested, None)
        constant.discard(op)
        op.erase()
        dead += filter(_is_unused, producers)
    return others


def _has_no_effects(program: Program, op: Operation) -> bool:
    harmless = core.is_pure(op.name) or op.name == "linalg.index"
    return harmless and all(program.types.read(operand.type) for operand in op.operands)
