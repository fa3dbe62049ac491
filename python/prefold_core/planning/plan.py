"""Gives every node of a graph an estimate, and holds each tree to the limit on work."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple, Protocol

from prefold_core.analysis.constants import External, name_of
from prefold_core.analysis.graph import Graph, Leaf, Node, Result
from prefold_core.analysis.measures import Measure
from prefold_core.errors import Refusal, missing_data, too_much_work
from prefold_core.evaluate.call import Allowance
from prefold_core.evaluate.engines import ENGINES, ROUTINE
from prefold_core.evaluate.evaluator import Setting
from prefold_core.planning.estimates import Estimate, Estimator


class Limits(Protocol):
    """How much work a tree may be."""

    @property
    def loop_trips(self) -> int: ...

    def most_steps(self, input_bytes: int) -> int: ...


class Totals(NamedTuple):
    """What a node's whole tree takes."""

    steps: int = 0
    input_bytes: int = 0


class Plan:
    """What each node of one graph would give and cost. Only sizes and positions are read for it."""

    def __init__(self, graph: Graph, estimator: Estimator, limits: Limits, assumes_data: bool = False) -> None:
        """`assumes_data` plans trees over parameters that are not mounted, for a pass that evaluates nothing."""
        self.graph, self._estimator, self._limits, self._assumes_data = graph, estimator, limits, assumes_data
        self.setting = Setting(graph, self._allowance)
        self.estimates: dict[Node, Estimate] = {}
        self.measures: dict[Result, Measure] = {}
        self.failures: dict[Node, Refusal] = {}  # the nodes that are known to have no value
        self._totals: dict[Node, Totals] = {}
        self._steps_to_spare = limits.most_steps(
            0
        )  # until all trees together have taken these, none can pass its limit
        self.add(graph.nodes)

    def add(self, nodes: Iterable[Node]) -> None:
        """Each comes after its inputs."""
        alike, measures, measure_of = self._estimator.alike, self.measures, self.measures.get
        for node in nodes:
            if isinstance(node, Leaf):
                estimate = self._of_leaf(node)
            elif self.failures and (failure := self._inherited_failure(node)):
                estimate = self._estimator.of_failure(node, failure)
            else:
                given = tuple(map(measure_of, node.operands))  # type: ignore[arg-type]
                estimate = alike.get((node.signature, given)) or self._estimator.of_node(node, given, self.setting)
                self._steps_to_spare -= estimate.steps
                if self._steps_to_spare < 0:
                    estimate = self._within_limit(node, estimate)
            self.estimates[node] = estimate
            if estimate.failure:
                self.failures[node] = estimate.failure
            for value, measure in zip(node.results, estimate.measures):  # noqa: B905 (slow)
                measures[value] = measure

    def _of_leaf(self, leaf: Leaf) -> Estimate:
        constant, alike = leaf.constant, self._estimator.alike
        if constant.data is None and not (self._assumes_data and isinstance(constant, External)):
            return self._estimator.of_failure(leaf, missing_data(name_of(constant) or b"").refusal)
        key = leaf.signature, constant.data is not None and constant.data.size == 1
        return alike.get(key) or alike.setdefault(key, self._estimator.of_leaf(leaf, key[1]))

    def _inherited_failure(self, node: Node) -> Refusal | None:
        """An init that is never read goes with the op, unless it may hold an assert that was never checked."""
        failed = (value.node for value in node.inputs if value.node in self.failures)
        needed = (below for below in failed if not isinstance(below, Leaf) or below.results[0] in node.read_inputs)
        return next(map(self.failures.get, needed), None)

    def _within_limit(self, node: Node, estimate: Estimate) -> Estimate:
        left = self._allowance(node).steps
        if estimate.steps <= left:
            return estimate
        failure = too_much_work(f"it takes {estimate.steps:,} steps, and the limit leaves {left:,}")
        return self._estimator.of_failure(node, failure.refusal, estimate.steps)

    def _allowance(self, node: Node) -> Allowance:
        below = self._totals_below(node)
        return Allowance(self._limits.most_steps(below.input_bytes) - below.steps, self._limits.loop_trips)

    def totals(self, node: Node) -> Totals:
        pending = [node]
        while pending:
            last = pending[-1]
            if below := [value.node for value in last.read_inputs if value.node not in self._totals]:
                pending += below
                continue
            steps, input_bytes = self._totals_below(pending.pop())
            own_bytes = self.measures[last.results[0]].stored_bytes if isinstance(last, Leaf) else 0
            self._totals[last] = Totals(steps + self.estimates[last].steps, input_bytes + own_bytes)
        return self._totals[node]

    def _totals_below(self, node: Node) -> Totals:
        """Exact for a tree. Of inputs that may share ancestors, only the largest counts."""
        steps = size = shared_steps = shared_size = 0
        for below, value in {value.node: value for value in node.read_inputs}.items():
            totals = self._totals.get(below) or self.totals(below)
            if isinstance(below, Leaf) or len(self.graph.users(value)) <= 1:
                steps, size = steps + totals.steps, size + totals.input_bytes
            else:
                shared_steps, shared_size = max(shared_steps, totals.steps), max(shared_size, totals.input_bytes)
        return Totals(steps + shared_steps, size + shared_size)

    @cached_property
    def fallible(self) -> set[Node]:
        """The nodes whose trees may turn out to have no value."""
        return self._above(lambda estimate: estimate.may_fail or estimate.failure is not None)

    @cached_property
    def reaching_routines(self) -> set[Node]:
        return self._above(lambda estimate: estimate.engine == ENGINES.index(ROUTINE))

    def _above(self, test: Callable[[Estimate], bool]) -> set[Node]:
        found: set[Node] = set()
        for node, estimate in self.estimates.items():
            if test(estimate) or any(value.node in found for value in node.inputs):
                found.add(node)
        return found

    def run_time_steps(self, node: Node) -> int:
        """Loop trips, or elements moved."""
        estimate = self.estimates[node]
        return estimate.steps or sum(measure.stored_elements for measure in estimate.measures)

    def engine_of(self, nodes: Iterable[Node]) -> str | None:
        """The most general engine that these nodes need."""
        position = max((self.estimates[node].engine for node in nodes), default=-1)
        return ENGINES[position] if position >= 0 else None
