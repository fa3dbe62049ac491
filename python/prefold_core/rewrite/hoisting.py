"""Moves trees into an initializer, and loads their results in their place."""

from collections.abc import Mapping, Sequence

import numpy as np

from prefold_core.analysis.graph import Node, Value
from prefold_core.analysis.marks import Mark
from prefold_core.dialects import core
from prefold_core.dialects.globals import ML_PROGRAM, own_global_ops
from prefold_core.dialects.rewriting import cloned, create
from prefold_core.evaluate.plan import Plan
from prefold_core.ir import bindings
from prefold_core.ir.bindings import Operation
from prefold_core.ir.inline_data import write_inline
from prefold_core.ir.parameters import key_of
from prefold_core.ir.program import Program
from prefold_core.ir.walking import module_around, producers_first
from prefold_core.rewrite.dead_ops import erase_dead_ops
from prefold_core.rewrite.globals import GlobalMakers, load_of, store_to, stored_type
from prefold_core.rewrite.origins import origins


def hoist(program: Program, plan: Plan, trees: Mapping[Node, Sequence[Value]], marks: Mapping[Node, Mark]) -> None:
    """`marks` are written on the moved ops, where a filter might no longer find them."""
    graph = plan.graph
    ir, makers, sources = program.bindings.ir, GlobalMakers(), origins(graph)
    global_ops, nodes = own_global_ops(program.module.operation.context), dict(graph.ops)
    movable = {*nodes, *graph.parameters}
    copies: dict[bindings.Value, bindings.Value] = {}
    copied: set[Operation] = set()
    ends: dict[Operation, Operation] = {}
    definitions: dict[tuple[Operation, Value], Operation] = {}

    def copy(root: Operation) -> None:
        for op in producers_first(root, lambda op: op in movable and op not in copied):
            for value in op.operands:
                if value not in copies:  # an init that is never read
                    (copies[value],) = create(op, core.EMPTY, [value.type], [])
            moved = cloned(op, copies)
            copies.update(zip(op.results, moved.results, strict=True))
            copied.add(op)
            if op in nodes and nodes[op] in marks:
                moved.attributes[marks[nodes[op]].value] = ir.UnitAttr.get()

    sites = [(op, module_around(op), value) for node, values in trees.items() for op in node.ops for value in values]
    for op, module, value in sites:
        if (module, value) in definitions:
            continue
        if module not in ends:
            ends[module] = makers[module].initializer_end(global_ops)
        result, stem = op.results[value.position], key_of(sources[value.node].stem(op.name))
        # Back ends want a static tensor. Upstream cannot bufferize a scalar global, nor one that has no value.
        known = value.type._replace(sizes=plan.operands[value].tensor.shape, kind="tensor")
        type = stored_type(op, known)
        definitions[module, value] = makers[module].define(global_ops, stem, type, op.location, is_late=True)
        if global_ops is ML_PROGRAM:
            zero = np.zeros(int(0 not in (known.sizes or ())), known.element.dtype)
            write_inline(program.bindings, definitions[module, value], ML_PROGRAM.value, type, known.element, zero)
        with ir.InsertionPoint(ends[module]), op.location:
            if op not in copied:
                copy(op)
            store_to(definitions[module, value], copies[result], value.type)
    for op, module, value in sites:
        result = op.results[value.position]
        if next(iter(result.uses), None) is not None:
            with ir.InsertionPoint(op), op.location:
                result.replace_all_uses_with(load_of(definitions[module, value], result.type, value.type))
    erase_dead_ops(program, graph, trees, [])
