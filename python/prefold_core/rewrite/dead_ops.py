"""Removes the ops that a fold left without users."""

import re
from collections.abc import Iterable, Sequence

from prefold_core.analysis.graph import Graph, Node
from prefold_core.dialects import core
from prefold_core.formats.strings import KEY, unquoted
from prefold_core.ir.bindings import Operation
from prefold_core.ir.program import Program
from prefold_core.ir.walking import all_ops, module_around

_Symbol = tuple[Operation, str]  # a module, and a name in it


def _callees(ops: Iterable[Operation]) -> set[_Symbol]:
    return {(module_around(op), op.attributes["callee"].value) for op in ops if op.name == core.CALL}


def _is_unused(op: Operation) -> bool:
    return all(next(iter(result.uses), None) is None for result in op.results)


def erase_dead_ops(program: Program, graph: Graph, folded: Iterable[Node], made: Sequence[Operation]) -> int:
    """Returns how many of the erased ops were not constant: producers of inits that were never read."""
    constant = {op for op, _ in graph.ops}.union(made, graph.parameters)
    # An op is listed at the moment that it loses its last user, so no handle to an erased op is ever touched.
    dead = [op for op in [*made, *(op for node in folded for op in node.ops)] if _is_unused(op)]
    others = 0
    called: set[_Symbol] = set()
    while dead:
        op = dead.pop()
        inside = all_ops(op)
        if op not in constant:
            if not all(_has_no_effects(graph, nested) for nested in inside):
                continue
            others += 1
            dead = [other for other in dead if other not in inside] if len(inside) > 1 else dead
        owners = (operand.owner for nested in inside for operand in nested.operands)
        producers = dict.fromkeys(o.operation for o in owners if not isinstance(o, program.bindings.ir.Block))
        for nested in inside:
            producers.pop(nested, None)
        constant.discard(op)
        called |= _callees(inside)
        op.erase()
        dead += filter(_is_unused, producers)
    return others + (_erase_dead_functions(program, called) if called else 0)


def _erase_dead_functions(program: Program, called: set[_Symbol]) -> int:
    """Those that are private, were called by an erased op, and are named nowhere else."""
    root, erased = program.module.operation, 0
    while True:
        # Only the printed module shows the symbols that unknown attributes hold.
        text = program.bindings.bridge.print(root, generic=True, elide=True)
        named = {unquoted(token).decode(errors="replace") for token in re.findall(rb"@(%s)" % KEY, text)}
        dead = [
            op
            for op in all_ops(root)
            if op.name == "func.func"
            and (name := op.attributes["sym_name"].value) not in named
            and (module_around(op), name) in called
            and "sym_visibility" in op.attributes
            and op.attributes["sym_visibility"].value == "private"
        ]
        if not dead:
            return erased
        for function in dead:
            called |= _callees(all_ops(function))
            function.erase()
        erased += len(dead)


def _has_no_effects(graph: Graph, op: Operation) -> bool:
    harmless = core.is_readable(op.name) or op.name == "linalg.index"
    return harmless and all(graph.types.read(operand.type) for operand in op.operands)
