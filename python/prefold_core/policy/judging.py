"""Joins the rules, the marks and the control function into one answer for each node."""

from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple

from prefold_core.analysis.graph import Graph, Leaf, Node, Tree
from prefold_core.analysis.marks import Mark
from prefold_core.analysis.measures import Measures
from prefold_core.errors import Reason, Refusal
from prefold_core.policy import views
from prefold_core.policy.candidate import Candidate
from prefold_core.policy.rules import (
    LIMITS,
    PREFERENCES,
    Case,
    absorbed_results,
    is_scaffolding,
    judge,
    too_many_elements,
)
from prefold_core.policy.settings import Policy
from prefold_core.policy.timing import AT_LOAD, Bounds

_MARKED = Refusal(Reason.MARKED, "An op or source in it is marked prefold.keep, or matches a keep filter. Remove that.")
_DECLINED = Refusal(Reason.MARKED, "The control function said no. Have it answer True or None.")
_HOIST = "hoist"


class Facts(NamedTuple):
    """All that the policy is told. None of it is data."""

    graph: Graph
    measures: Measures
    input_bytes: Callable[[Node], int]  # of a tree's sources
    bounds: Bounds


class Verdict(NamedTuple):
    """What is to become of a node that the module needs."""

    is_refused: bool = False
    refusal: Refusal | None = None  # None also for scaffolding, which stays without being a tree
    is_final: bool = False  # the control function has no say


_FOLD, _SCAFFOLDING = Verdict(), Verdict(True, None, True)


class _Ruling(NamedTuple):
    """What the rules say about some results."""

    is_scaffolding: bool
    limit: Refusal | None
    preference: Refusal | None


class Judge:
    """Answers for one graph. It looks at a node only when asked, and at nodes that are alike only once."""

    def __init__(self, facts: Facts, policy: Policy) -> None:
        self._facts, self._policy = facts, policy
        self._absorbed = absorbed_results(facts.graph, facts.measures) if policy.layout else set()
        self._rulings: dict[Hashable, _Ruling] = {}
        self._kept: set[Node] = set()
        self._delayed: set[Node] = set()  # computed from a value that is marked for load time
        self.forced: set[Node] = set()
        self.answers: dict[Node, bool | str | None] = {}  # of the control function
        self._spread_marks()

    def _spread_marks(self) -> None:
        """`keep` holds back all that is computed from its op, and `hoist` keeps all that is from compile time.

        `fold` on a constant forces all that is.
        """
        nodes, spreading = self._facts.graph.nodes, set[Node]()
        for node in nodes if any(node.standing.mark for node in nodes) else ():
            below, mark = [value.node for value in node.read_inputs], node.standing.mark
            if mark is Mark.KEEP or not self._kept.isdisjoint(below):
                self._kept.add(node)
            elif mark is Mark.HOIST or not self._delayed.isdisjoint(below):
                self._delayed.add(node)
            elif (isinstance(node, Leaf) and mark) or not spreading.isdisjoint(below):
                spreading.add(node)
            elif mark:
                self.forced.add(node)
        self.forced |= spreading

    def verdict(self, node: Node, failures: Mapping[Node, Refusal], is_live_view: bool) -> Verdict:
        """The node is not a leaf."""
        (barred, discouraged), (mark, at_load, destination) = self._facts.bounds, node.standing
        ruling = self._ruling(node)
        if barred.get(node, True) is None or (ruling.is_scaffolding and node not in failures):
            return _SCAFFOLDING
        is_forced = node in self.forced and (mark is not None or not destination)
        if destination and not is_forced:
            return Verdict(True, destination.refusal, True)
        limit = failures.get(node) or (_MARKED if node in self._kept else None) or ruling.limit or self._excess(node)
        answer, is_delayed = self.answers.get(node), node in self._delayed
        if answer is False:
            preference: Refusal | None = _DECLINED
        elif answer == _HOIST or mark is Mark.HOIST:
            preference = AT_LOAD
        else:
            of_graph = views.REFUSAL if is_live_view else discouraged.get(node)
            preference = None if is_forced else ruling.preference or of_graph
        if preference is None or (preference is not AT_LOAD and is_delayed and at_load):
            preference = AT_LOAD if is_delayed else barred.get(node)
        if not (limit or preference or mark):
            return _FOLD
        # A broadcast too large to store is still best explained as a broadcast.
        is_too_large = limit and limit.reason == Reason.WORK and node not in failures
        refusal = (preference or limit) if is_too_large else (limit or preference)
        return Verdict(refusal is not None, refusal, bool(limit or mark or node in barred or is_delayed))

    def ask_control(self, tree: Tree, verdict: Verdict) -> Verdict:
        """The verdict once the control function has had its say, which it gets once for each node."""
        control, node = self._policy.control, tree.root
        if not control or verdict.is_final or node in self.answers:
            return verdict
        answer = self.answers[node] = control(Candidate(tree, self._facts.graph, self._facts.measures))
        if answer == _HOIST:
            return Verdict(True, AT_LOAD)
        if answer:
            self.forced.add(node)
            return _FOLD
        if answer is not None:
            self.answers[node] = False
        return verdict if answer is None else Verdict(True, _DECLINED)

    def _ruling(self, node: Node) -> _Ruling:
        measures, absorbed = self._facts.measures, self._absorbed
        facts = tuple((measures[v], v.constant_op is not None, v in absorbed) for v in node.results)
        key = node.signature, facts
        if key not in self._rulings:
            cases = [Case(node.signature, position, *parts) for position, parts in enumerate(facts)]
            limit, preference = (judge(cases, rules, self._policy) for rules in (LIMITS, PREFERENCES))
            self._rulings[key] = _Ruling(is_scaffolding(cases[0]), limit, preference)
        return self._rulings[key]

    def _excess(self, node: Node) -> Refusal | None:
        for value in node.results:
            measure = self._facts.measures[value]
            if measure.stored_elements > self._policy.work_steps:
                return too_many_elements(measure, self._facts.input_bytes(node), self._policy)
        return None
