"""Chooses the cut: which results become constants, and which ops stay."""

from collections.abc import Callable, Mapping, Sequence, Set
from typing import NamedTuple

from prefold_core.analysis.graph import Graph, Leaf, Node, Tree
from prefold_core.analysis.measures import Motion
from prefold_core.analysis.signatures import OutlinedSignature
from prefold_core.errors import Reason, Refusal
from prefold_core.policy import views
from prefold_core.policy.demand import Demand
from prefold_core.policy.growth import Growth
from prefold_core.policy.judging import Facts, Judge, Verdict
from prefold_core.policy.settings import Policy


class Cut(NamedTuple):
    """Where constants take the place of ops."""

    folded: Sequence[Tree]
    running: Mapping[Node, Refusal | None]  # None for scaffolding
    spent: int  # of the module's growth budget, by this cut and earlier ones
    is_final: bool  # applying it cannot change any decision about what is left, but for a broadcast of a new splat

    def closed_regions(self, graph: Graph) -> dict[int, Refusal]:
        """The addresses of the loops and branches that are kept whole, but may hold trees of their own."""
        kept = ((node, why) for node, why in self.running.items() if why)
        holders = (
            (n, why) for n, why in kept if isinstance(n.signature, OutlinedSignature) and n.signature.holds_trees
        )
        return {op: why for node, why in holders for op in graph.ops[node]}


class Cutter:
    """Chooses cuts of one graph."""

    def __init__(self, facts: Facts, policy: Policy) -> None:
        self._graph, self._measures, self._policy = facts.graph, facts.measures, policy
        self._judge = Judge(facts, policy)
        self._computed = [node for node in facts.graph.nodes if not isinstance(node, Leaf)]

    def choose(self, failures: Mapping[Node, Refusal], spent: int) -> Cut:
        """`failures` are the nodes that have no value."""
        judge, live_views = self._judge, set[Node]()
        while True:
            questions = len(judge.answers)
            verdicts = _Verdicts(lambda node: judge.verdict(node, failures, node in live_views))
            demand, reached = self._demand(verdicts)
            if self._find_views(demand, live_views, verdicts):
                continue
            growth = Growth(self._graph, self._measures, self._policy, verdicts.refuses, judge.forced, spent)
            costly = growth.limit(demand, reached) if self._policy.growth else {}
            if costly:
                verdicts.update((node, Verdict(True, refusal)) for node, refusal in costly.items())
                demand, reached = self._demand(verdicts)
            # Backing up may reach trees that the control function has not seen, or keep a view's source alive.
            answered = any(answer is not None for answer in list(judge.answers.values())[questions:])
            if not (answered or (costly and self._find_views(demand, live_views, verdicts))):
                break
        needed = demand.needed
        folded = [Tree(n, [v for v in n.results if v in needed]) for n in reached if n not in demand.running]
        kept = {node: verdicts[node].refusal for node in reached if node in demand.running}
        roots = {tree.root for tree in folded}
        is_final = roots.isdisjoint(growth.contested) and not any(self._may_change(n, kept, roots) for n in kept)
        return Cut(folded, kept, growth.spent, is_final)

    def _demand(self, verdicts: "_Verdicts") -> tuple[Demand, list[Node]]:
        """What runs, and in order the nodes that either run or end a folded tree. The others lie inside those."""
        demand, reached = Demand(self._graph), []
        for node in filter(demand.reaches, reversed(self._computed)):
            reached.append(node)
            if self._policy.control:
                verdicts[node] = self._judge.ask_control(Tree(node, node.results), verdicts[node])
            if verdicts[node].is_refused:
                demand.run(node)
        return demand, reached[::-1]

    def _find_views(self, demand: Demand, found: set[Node], verdicts: "_Verdicts") -> bool:
        """Whether any tree that would fold is a view of data that stays alive."""
        live = views.views_of_live_data(self._graph, self._measures, self._policy, demand) if self._policy.view else []
        new = [node for node in live if not (node in found or node in self._judge.forced or verdicts.refuses(node))]
        found.update(new)
        return bool(new)

    def _may_change(self, node: Node, kept: Mapping[Node, Refusal | None], roots: Set[Node]) -> bool:
        refusal = kept[node]
        if destination := node.standing.destination:  # it may lose the last op that writes into it
            users = (user for value in node.results for user in self._graph.users(value))
            return destination.has_other_users and any(user not in kept for user in users)
        if refusal is None:
            return False
        only_repeats = len(node.operands) == 1 and self._measures[node.results[0]].motion is Motion.REPEAT
        if refusal.reason == Reason.BROADCAST and only_repeats:
            return False
        # An input may turn out to be a splat, or be an operand that a lowering needs to see as a constant.
        return any(value.node in roots for value in node.inputs)


class _Verdicts(dict[Node, Verdict]):
    """Each is given when it is first needed."""

    def __init__(self, judge: Callable[[Node], Verdict]) -> None:
        self._judge = judge

    def __missing__(self, node: Node) -> Verdict:
        verdict = self[node] = self._judge(node)
        return verdict

    def refuses(self, node: Node) -> bool:
        return not isinstance(node, Leaf) and self[node].is_refused
