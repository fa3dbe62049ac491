"""Chooses the cut: which values become constants, and which ops stay."""

from collections.abc import Mapping
from typing import NamedTuple

from prefold_core.analysis.graph import Graph, Node, Value
from prefold_core.analysis.marks import Mark
from prefold_core.errors import Reason, Refusal
from prefold_core.ir.bindings import Operation
from prefold_core.policy import views
from prefold_core.policy.candidate import Candidate
from prefold_core.policy.growth import Growth, is_needed, is_reached
from prefold_core.policy.measures import Measures, Motion
from prefold_core.policy.rules import LIMITS, PREFERENCES, Context, absorbed_values, is_scaffolding, judge
from prefold_core.policy.settings import Policy
from prefold_core.policy.timing import AT_LOAD, Bounds

_MARKED = Refusal(Reason.MARKED, "An op or source in it is marked prefold.keep, or matches a keep filter. Remove that.")
_DECLINED = Refusal(Reason.MARKED, "The control function said no. Have it answer True or None.")
_HOIST = "hoist"


class Cut(NamedTuple):
    folded: dict[Node, list[Value]]  # the last node of each tree, with those of its results that are needed
    running: dict[Node, Refusal | None]  # None for scaffolding
    spent: int  # of the module's growth budget, by this cut and earlier ones
    final: bool  # applying it cannot change any decision about what is left, but for a broadcast of a new splat

    def closed_regions(self) -> dict[Operation, Refusal]:
        """The loops and branches that are kept whole, but may hold trees of their own."""
        return {op: why for node, why in self.running.items() if why and node.holds_trees for op in node.ops}


class Cutter:
    def __init__(self, graph: Graph, measures: Measures, policy: Policy, source_name: str, bounds: Bounds) -> None:
        self._bounds = bounds
        self._graph, self._measures, self._policy, self._source_name = graph, measures, policy, source_name
        self._context = Context(measures, policy, absorbed_values(graph.nodes, measures) if policy.layout else set())
        self._fixed: dict[Node, Refusal | None] = {}  # refusals that nothing overrides
        self._forced: set[Node] = set()
        self._delayed: set[Node] = set()  # computed from a value that is marked for load time
        self._answers: dict[Node, bool | str | None] = {}
        self._final: set[Node] = set()  # the control function has no say in these
        self._spread_marks()

    def _spread_marks(self) -> None:
        """`keep` holds back all that is computed from its op. `fold` on a constant forces all that is.

        `hoist` keeps all that is from compile time.
        """
        spreading: set[Node] = set()
        for node in self._graph.nodes if any(node.mark for node in self._graph.nodes) else ():
            below = [value.node for value in node.read_inputs]
            if node.mark is Mark.KEEP or any(other in self._fixed for other in below):
                self._fixed[node] = _MARKED
            elif node.mark is Mark.HOIST or not self._delayed.isdisjoint(below):
                self._delayed.add(node)
            elif (node.literal and node.mark) or not spreading.isdisjoint(below):
                spreading.add(node)
            elif node.mark:
                self._forced.add(node)
        self._forced |= spreading

    def choose(self, failures: Mapping[Node, Refusal], spent: int) -> Cut:
        """`failures` are the nodes that turned out to have no value."""
        graph, policy = self._graph, self._policy
        of_live_data: set[Node] = set()
        while True:
            questions, refusals = len(self._answers), self._refusals(failures, of_live_data)
            running = self._reached(refusals)
            if self._find_views(running, of_live_data, refusals):
                continue
            growth = Growth(graph, self._measures, policy, refusals.keys(), self._forced, spent)
            costly = growth.limit(running) if policy.growth else {}
            if costly:
                refusals |= costly
                running = self._reached(refusals)
            # Backing up may reach trees that the control function has not seen, or keep a view's source alive.
            answered = any(answer is not None for answer in list(self._answers.values())[questions:])
            if not (answered or (costly and self._find_views(running, of_live_data, refusals))):
                break

        folded = {
            node: [value for value in node.results if is_needed(value, running)]
            for node in graph.nodes
            if not node.literal and node not in running and is_reached(node, running)
        }
        kept = {node: refusals[node] for node in graph.nodes if node in running}
        final = folded.keys().isdisjoint(growth.contested) and not any(
            _may_change(node, kept, folded, self._measures) for node in kept
        )
        return Cut(folded, kept, growth.spent, final)

    def _refusals(self, failures: Mapping[Node, Refusal], of_live_data: set[Node]) -> dict[Node, Refusal | None]:
        refusals: dict[Node, Refusal | None] = {}
        barred, discouraged = self._bounds
        for node in self._graph.nodes:
            if node.literal:
                continue
            forced = node in self._forced and (node.mark is not None or not node.destination)
            is_left_out = node in barred and barred[node] is None
            if is_left_out or (node not in failures and is_scaffolding(node, self._measures)):
                refusals[node] = None
                self._final.add(node)
                continue
            if node.destination and not forced:
                refusals[node] = node.destination.refusal
                self._final.add(node)
                continue
            preference = None if forced else judge(node, PREFERENCES, self._context)
            limit = failures.get(node) or self._fixed.get(node) or judge(node, LIMITS, self._context)
            if limit or node.mark or node in barred or node in self._delayed:
                self._final.add(node)
            answer = self._answers.get(node)
            if answer is False:
                preference = _DECLINED
            elif answer == _HOIST or node.mark is Mark.HOIST:
                preference = AT_LOAD
            elif not forced:
                preference = preference or (views.REFUSAL if node in of_live_data else discouraged.get(node))
            if preference is None or (preference is not AT_LOAD and node in self._delayed and node.at_load):
                preference = AT_LOAD if node in self._delayed else barred.get(node)
            # A broadcast too large to store is still best explained as a broadcast.
            too_large = limit and limit.reason == Reason.WORK and node not in failures
            if refusal := (preference or limit) if too_large else (limit or preference):
                refusals[node] = refusal
        return refusals

    def _reached(self, refusals: dict[Node, Refusal | None]) -> set[Node]:
        """The refused nodes that must run. The others lie inside folded trees."""
        running: set[Node] = set()
        control = self._policy.control
        for node in reversed(self._graph.nodes):
            if (node in refusals or control) and not node.literal and is_reached(node, running):
                if control and node not in self._final and node not in self._answers:
                    answer = self._answers[node] = control(Candidate(node, self._measures, self._source_name))
                    if answer == _HOIST:
                        refusals[node] = AT_LOAD
                    elif answer:
                        self._forced.add(node)
                        refusals.pop(node, None)
                    elif answer is not None:
                        self._answers[node], refusals[node] = False, _DECLINED
                if node in refusals:
                    running.add(node)
        return running

    def _find_views(self, running: set[Node], found: set[Node], refusals: Mapping[Node, object]) -> bool:
        """Whether any tree that would fold is such a view."""
        live = views.views_of_live_data(self._graph, self._measures, self._policy, running) if self._policy.view else []
        new = [node for node in live if node not in refusals and node not in self._forced and node not in found]
        found.update(new)
        return bool(new)


def _may_change(
    node: Node, kept: Mapping[Node, Refusal | None], folded: Mapping[Node, object], measures: Measures
) -> bool:
    refusal = kept[node]
    if node.destination:  # it may lose the last op that writes into it
        loses_users = any(user not in kept for value in node.results for user in value.users)
        return node.destination.has_other_users and loses_users
    if refusal is None:
        return False
    if (
        refusal.reason == Reason.BROADCAST
        and len(node.inputs) == 1
        and measures[node.results[0]].motion is Motion.REPEAT
    ):
        return False
    # An input may turn out to be a splat, or be an operand that a lowering needs to see as a constant.
    return any(value.node in folded for value in node.constant_inputs)
