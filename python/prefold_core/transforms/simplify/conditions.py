"""Evaluates conditions that rewriting has made constant, so that a chain of branches needs no round for each."""

from collections.abc import Callable

from prefold_core.analysis.graph import Leaf, Node
from prefold_core.analysis.signatures import CoreSignature
from prefold_core.dialects import core
from prefold_core.dialects.globals import LOADS
from prefold_core.errors import Unfoldable
from prefold_core.ir.bindings import Operation, Value
from prefold_core.ir.walking import producer_of, producers_first
from prefold_core.planning.planner import Planner
from prefold_core.transforms.simplify.uniform import Uniform


class Conditions:
    """Its plan grows with each question, and no op is looked at twice. No op may be erased while it is in use."""

    def __init__(self, planner: Planner, is_kept: Callable[[Operation], bool]) -> None:
        self._planner, self._finder, self._is_kept = planner, planner.finder(), is_kept
        self._plan = planner.plan(self._finder.graph())
        self._seen: set[Operation] = set()
        self._barred: set[Node] = set()

    def of(self, value: Value) -> Uniform | None:
        type, producer = self._planner.inspector.types.read(value.type), producer_of(value)
        if type is None or type.sizes != () or producer is None:
            return None
        for op in producers_first(producer, self._is_new) if self._is_new(producer) else ():
            self._seen.add(op)
            if self._finder.take_op(op) and (result := self._finder.result_of(op.results[0])):
                self._add(result.node, op)
        result = self._finder.result_of(value)
        if result is None or result.node in self._barred:
            return None
        try:
            (tensor,) = self._planner.tensors(self._plan, [result])
        except Unfoldable:
            return None
        return Uniform.of(self._planner.workspace.array(tensor), type.element)

    def _is_new(self, op: Operation) -> bool:
        return op not in self._seen and (core.is_readable(op.name) or op.name in LOADS)

    def _add(self, node: Node, op: Operation) -> None:
        unplanned = (value.node for value in node.inputs if value.node not in self._plan.estimates)
        for each in dict.fromkeys([*unplanned, node]):  # those are constants in its body
            is_cheap = isinstance(each, Leaf) or isinstance(each.signature, CoreSignature)
            if not is_cheap or self._is_kept(op) or any(value.node in self._barred for value in each.inputs):
                self._barred.add(each)
            elif each not in self._plan.estimates:
                self._plan.add([each])
