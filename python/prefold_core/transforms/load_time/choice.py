"""Which trees can go to load time, and which of them the policy sends there."""

from functools import cached_property

from prefold_core.analysis.globals import Globals
from prefold_core.analysis.graph import Node, Tree
from prefold_core.analysis.places import can_load_at, runs_on_every_call
from prefold_core.analysis.signatures import OutlinedSignature
from prefold_core.dialects.core import CALL
from prefold_core.errors import Reason, Refusal
from prefold_core.ir.bindings import Operation
from prefold_core.ir.walking import function_around
from prefold_core.planning.plan import Plan
from prefold_core.policy.cut import Cut
from prefold_core.policy.settings import Policy
from prefold_core.policy.timing import AT_LOAD, is_sent_to_load_time

_OUT_OF_REACH = Refusal(Reason.UNSUPPORTED, "No global is known to be in reach here. Move it to a host function.")
_NO_GLOBAL = Refusal(Reason.UNSUPPORTED, "Back ends hold no vectors in globals. Fold it instead.")
_TOO_EARLY = Refusal(
    Reason.UNSUPPORTED, "Its function may run at load time, before its global is set. Fold it instead."
)
_MAY_FAIL = Refusal(
    Reason.UNDEFINED, "It can fail, and may never run, so it must not run at load time. Fold it, or move it out."
)


class LoadTime:
    """Answers for one plan."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._graph = plan, plan.graph

    @cached_property
    def _early_functions(self) -> set[Operation]:
        """Those that an initializer may call, now or once trees have moved there."""
        outlined = (node for node in self._graph.nodes if isinstance(node.signature, OutlinedSignature))
        callers = (op for node in outlined for op in self._graph.ops_of(node) if node.name == CALL or len(op.regions))
        globals = Globals(self._graph.inspector)
        return globals.functions_behind([*globals.initializers, *callers])

    def movable(self, cut: Cut) -> list[Tree]:
        """The trees that would fold, but for those that are in an initializer already."""
        return [tree for tree in cut.folded if tree.results and not tree.root.standing.at_load]

    def obstacle(self, node: Node) -> Refusal | None:
        """Why the tree that ends in this node cannot move."""
        ops = self._graph.ops_of(node)
        if any(value.type.kind == "vector" for value in node.results):
            return _NO_GLOBAL
        if not all(map(can_load_at, ops)):
            return _OUT_OF_REACH
        if self._early_functions and any(function_around(op) in self._early_functions for op in ops):
            return _TOO_EARLY
        return None if any(map(runs_on_every_call, ops)) or node not in self._plan.fallible else _MAY_FAIL

    def chosen(self, cut: Cut, policy: Policy) -> tuple[list[Tree], Cut]:
        """The trees that the policy sends, and the cut with the refusals that then hold."""
        graph, running = self._graph, dict(cut.running)
        chosen: dict[Node, Tree] = {}
        for node, why in reversed(list(cut.running.items())):
            if node.standing.at_load or node.standing.destination or not is_sent_to_load_time(why, policy):
                continue
            needed = [
                value
                for value in node.results
                if value in graph.escaping or any(u in running and u not in chosen for u in graph.users(value))
            ]
            obstacle = self.obstacle(node) if needed else None
            if obstacle is None and not (node in graph.unused and not needed):
                chosen[node] = Tree(node, needed)
            if obstacle is None or why is AT_LOAD:
                running[node] = obstacle or AT_LOAD
        return list(reversed(chosen.values())), cut._replace(running=running)
