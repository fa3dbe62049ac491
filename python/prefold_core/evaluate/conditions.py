"""Evaluates conditions that rewriting has made constant, so that a chain of branches needs no round for each."""

from collections.abc import Callable

from prefold_core.analysis.finder import Finder
from prefold_core.analysis.graph import Node
from prefold_core.analysis.marks import Marks
from prefold_core.dialects import core
from prefold_core.dialects.globals import LOADS
from prefold_core.evaluate.plan import Limits, Plan
from prefold_core.evaluate.results import Results
from prefold_core.evaluate.uniform import Uniform
from prefold_core.ir.bindings import Operation, Value
from prefold_core.ir.program import Program
from prefold_core.ir.types import TypeReader
from prefold_core.ir.walking import producer_of, producers_first
from prefold_core.tensors.workspace import Workspace


class Conditions:
    """Its graph grows with each question, and no op is looked at twice."""

    def __init__(
        self,
        program: Program,
        types: TypeReader,
        limits: Limits,
        workspace: Workspace,
        is_held: Callable[[Operation], bool],
    ) -> None:
        self._finder, self._is_held = Finder(program, types, Marks(), {}), is_held
        self._plan = Plan(program.bindings, self._finder.graph(), limits, workspace)
        self._seen: set[Operation] = set()
        self._barred: set[Node] = set()

    def of(self, value: Value) -> Uniform | None:
        type, producer = self._finder.types.read(value.type), producer_of(value)
        if type is None or type.sizes != () or producer is None:
            return None
        for op in producers_first(producer, self._is_new) if self._is_new(producer) else ():
            self._seen.add(op)
            if self._finder.take(op):
                self._add(self._finder.constants[op.results[0]].node, op)
        constant, plan = self._finder.constants.get(value), self._plan
        if constant is None or constant.node in self._barred or constant.node in plan.failures:
            return None
        results = Results(plan)
        if not results.settle({constant.node: [constant]}):
            return None
        return Uniform.of(plan.workspace.array(results.tensors[constant]), type.element)

    def _is_new(self, op: Operation) -> bool:
        return op not in self._seen and (core.is_readable(op.name) or op.name in LOADS)

    def _add(self, node: Node, op: Operation) -> None:
        unplanned = (value.node for value in node.constant_inputs if value.node not in self._plan.ledgers)
        for each in dict.fromkeys([*unplanned, node]):  # those are constants in its body
            if each.outlined or self._is_held(op) or any(value.node in self._barred for value in each.constant_inputs):
                self._barred.add(each)
            elif each not in self._plan.ledgers:
                self._plan.add(each)
