"""Which trees can go to load time, and which of them the policy sends there."""

from functools import cached_property

from prefold_core.analysis.globals import Globals
from prefold_core.analysis.graph import Node, Value
from prefold_core.analysis.marks import Mark
from prefold_core.analysis.places import can_load_at, runs_on_every_call
from prefold_core.dialects.core import CALL
from prefold_core.errors import Reason, Refusal
from prefold_core.evaluate.plan import Plan
from prefold_core.ir.bindings import Operation
from prefold_core.ir.program import Program
from prefold_core.ir.walking import function_around
from prefold_core.policy.cut import Cut
from prefold_core.policy.settings import Policy
from prefold_core.policy.timing import AT_LOAD, is_sent_to_load_time
from prefold_core.rewrite.hoisting import hoist
from prefold_core.rewrite.initializers import initializers

_OUT_OF_REACH = Refusal(Reason.UNSUPPORTED, "No global is known to be in reach here. Move it to a host function.")
_NO_GLOBAL = Refusal(Reason.UNSUPPORTED, "Back ends hold no vectors in globals. Fold it instead.")
_TOO_EARLY = Refusal(
    Reason.UNSUPPORTED, "Its function may run at load time, before its global is set. Fold it instead."
)
_MAY_FAIL = Refusal(
    Reason.UNDEFINED, "It can fail, and may never run, so it must not run at load time. Fold it, or move it out."
)


class LoadTime:
    def __init__(self, program: Program, plan: Plan) -> None:
        self._program, self._plan = program, plan

    @cached_property
    def _early_functions(self) -> set[Operation]:
        calls = (
            op for op, node in self._plan.graph.ops if node.outlined and (node.step.name == CALL or len(op.regions))
        )
        return Globals(self._program).functions_behind([*initializers(self._program), *calls])

    def obstacle(self, node: Node) -> Refusal | None:
        """Why the tree that ends in this node cannot move."""
        if any(value.type.kind == "vector" for value in node.results):
            return _NO_GLOBAL
        if not all(map(can_load_at, node.ops)):
            return _OUT_OF_REACH
        if self._early_functions and any(function_around(op) in self._early_functions for op in node.ops):
            return _TOO_EARLY
        return None if any(map(runs_on_every_call, node.ops)) or node not in self._plan.fallible else _MAY_FAIL

    def chosen(self, cut: Cut, policy: Policy) -> dict[Node, list[Value]]:
        """The nodes that the policy sends, each with its values that run time needs. Updates the cut's refusals."""
        chosen: dict[Node, list[Value]] = {}
        for node, why in reversed(cut.running.items()):
            if node.at_load or node.destination or not is_sent_to_load_time(why, policy):
                continue
            needed = [
                v for v in node.results if v.escapes or any(u in cut.running and u not in chosen for u in v.users)
            ]
            obstacle = self.obstacle(node) if needed else None
            if obstacle is None and not (node.unused and not needed):
                chosen[node] = needed
            if obstacle is None or why is AT_LOAD:
                cut.running[node] = obstacle or AT_LOAD
        return chosen

    def move(self, trees: dict[Node, list[Value]], for_good: bool) -> None:
        """`for_good` marks them, so that no later pass takes them on to compile time."""
        graph = self._plan.graph
        marks = {node: node.mark for node in graph.nodes if node.mark and not node.literal}
        marks |= dict.fromkeys(trees, Mark.HOIST) if for_good else {}
        hoist(self._program, self._plan, {node: values for node, values in reversed(trees.items()) if values}, marks)
