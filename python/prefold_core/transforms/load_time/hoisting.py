"""Moves trees into an initializer, and loads their results in their place."""

from collections.abc import Sequence

import numpy as np

from prefold_bridge import address_of
from prefold_core.analysis.graph import Graph, Leaf, Result, Tree
from prefold_core.analysis.marks import Mark
from prefold_core.dialects import core
from prefold_core.dialects.globals import ML_PROGRAM, own_global_ops
from prefold_core.dialects.rewriting import cloned, create
from prefold_core.ir.bindings import Operation, Value
from prefold_core.ir.inline_data import write_inline
from prefold_core.ir.parameters import key_of
from prefold_core.ir.walking import module_around, producers_first
from prefold_core.planning.plan import Plan
from prefold_core.rewrite.dead_ops import erase_dead_ops
from prefold_core.rewrite.globals import GlobalMakers, load_of, store_to, stored_type
from prefold_core.rewrite.origins import Origins


def hoist(plan: Plan, trees: Sequence[Tree], for_good: bool) -> None:
    """The trees are in order. `for_good` marks them, so that no later pass takes them on to compile time."""
    graph, ir = plan.graph, plan.graph.inspector.bindings.ir
    initializers = _Initializers(plan, _Copier(graph, trees if for_good else ()))
    sites = [(op, value) for root, results in trees for op in graph.ops_of(root) for value in results]
    definitions = [initializers.global_for(op, value) for op, value in sites]
    for (op, value), definition in zip(sites, definitions, strict=True):
        result = op.results[value.position]
        if next(iter(result.uses), None) is not None:
            with ir.InsertionPoint(op), op.location:
                result.replace_all_uses_with(load_of(definition, result.type, value.type))
    erase_dead_ops(graph, [tree.root for tree in trees if tree.results])


class _Copier:
    """Copies ops of the graph to the insertion point, each once."""

    def __init__(self, graph: Graph, delayed: Sequence[Tree]) -> None:
        self._ir = graph.inspector.bindings.ir
        self._movable = {op for ops in graph.ops.values() for op in ops}.union(graph.modifiers)
        # Marks are written on the copies, where a filter might no longer find them.
        marks = {node: node.standing.mark for node in graph.nodes if not isinstance(node, Leaf)}
        marks |= {tree.root: Mark.HOIST for tree in delayed}
        self._marks = {op: mark for node, mark in marks.items() if mark for op in graph.ops[node]}
        self._copies: dict[Value, Value] = {}

    def copy_of(self, root: Operation, position: int) -> Value:
        for op in producers_first(root, self._is_due) if self._is_due(root) else ():
            for value in op.operands:
                if value not in self._copies:  # an init that is never read
                    (self._copies[value],) = create(op, core.EMPTY, [value.type], [])
            copy = cloned(op, self._copies)
            self._copies.update(zip(op.results, copy.results, strict=True))
            self._movable.remove(address_of(op))
            if mark := self._marks.get(address_of(op)):
                copy.attributes[mark.value] = self._ir.UnitAttr.get()
        return self._copies[root.results[position]]

    def _is_due(self, op: Operation) -> bool:
        return address_of(op) in self._movable


class _Initializers:
    """Gives each result a global in its module, and has that module's last initializer set it."""

    def __init__(self, plan: Plan, copier: _Copier) -> None:
        self._measures, self._copier, self._bindings = plan.measures, copier, plan.graph.inspector.bindings
        self._ops, self._origins = own_global_ops(plan.graph.inspector.root.context), Origins(plan.graph)
        self._makers = GlobalMakers()
        self._ends: dict[Operation, Operation] = {}
        self._definitions: dict[tuple[Operation, Result], Operation] = {}

    def global_for(self, op: Operation, value: Result) -> Operation:
        module = module_around(op)
        if module not in self._ends:
            self._ends[module] = self._makers[module].initializer_end(self._ops)
        if (module, value) not in self._definitions:
            definition = self._definitions[module, value] = self._define(module, op, value)
            with self._bindings.ir.InsertionPoint(self._ends[module]), op.location:
                store_to(definition, self._copier.copy_of(op, value.position), value.type)
        return self._definitions[module, value]

    def _define(self, module: Operation, op: Operation, value: Result) -> Operation:
        """Back ends want a static tensor. Upstream cannot bufferize a scalar global, nor one that has no value."""
        known = value.type._replace(sizes=self._measures[value].shape, kind="tensor")
        stem, type = key_of(self._origins[value.node].stem(op.name)), stored_type(op, known)
        definition = self._makers[module].define(self._ops, stem, type, op.location, is_late=True)
        if self._ops is ML_PROGRAM:
            zero = np.zeros(int(0 not in (known.sizes or ())), known.element.dtype)
            write_inline(self._bindings, definition, ML_PROGRAM.value, type, known.element, zero)
        return definition
