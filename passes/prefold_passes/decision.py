"""Decides one round of folding. Nothing here changes the module."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from prefold_core.analysis.graph import Node, Result, Tree
from prefold_core.errors import PrefoldError, Reason, Refusal
from prefold_core.planning.plan import Plan
from prefold_core.policy.cut import Cut, Cutter
from prefold_core.policy.judging import Facts
from prefold_core.policy.settings import Policy
from prefold_core.policy.timing import Bounds, compile_time_bounds, is_sent_to_load_time
from prefold_core.rewrite.budget import spent_bytes
from prefold_core.tensors.tensor import Tensor
from prefold_passes.state import PassState

if TYPE_CHECKING:
    from prefold_core.transforms.sinking.sunk import Sunk
    from prefold_core.verification.verify import Check

# A dry run evaluates only the trees that can fail and take no more than this, in steps and in bytes.
_QUICK = 1 << 20


class Decision(NamedTuple):
    """What one round is to do. Only one of `tensors`, `sunk` and `sent` has anything, unless it is a dry run."""

    plan: Plan
    cut: Cut
    tensors: Mapping[Result, Tensor]  # that take the place of the folded trees
    checks: "Mapping[Node, Check] | None"  # under --verify
    sunk: "Mapping[Node, Sunk]"  # the layouts that move onto narrow data
    sent: Sequence[Tree]  # to load time
    waits_to_send: bool  # the policy sends trees to load time, once a round has nothing else to do

    @property
    def widens(self) -> bool:
        return _widens(self.cut)


def decide(state: PassState, policy: Policy, closed: Mapping[int, Refusal], only_initializers: bool) -> Decision:
    options, exporting = state.options, bool(state.program.parameters.pack)
    plan = state.plan(closed, forwards_stores=only_initializers)
    bounds = compile_time_bounds(plan.graph, plan.measures, policy, exporting, only_initializers)
    cut = _cut_that_evaluates(state, plan, cutter_for(plan, policy, bounds))
    settled = state.planner.settler.tensors
    tensors = {value: settled[value] for tree in cut.folded for value in tree.results if value in settled}
    checks = _verified(state, plan, tensors) if options.verify else None
    # Layouts move only in a round that folds nothing, when the narrow data is all constants.
    sunk = _sunk(state, plan, cut, policy) if _widens(cut) and (options.dry_run or not cut.folded) else {}
    sends = any(is_sent_to_load_time(why, policy) for why in cut.running.values())
    sent: Sequence[Tree] = ()
    if sends and (options.dry_run or not (cut.folded or sunk)):
        from prefold_core.transforms.load_time.choice import LoadTime

        sent, cut = LoadTime(plan).chosen(cut, policy)
    return Decision(plan, cut, tensors, checks, sunk, sent, sends)


def cutter_for(plan: Plan, policy: Policy, bounds: Bounds) -> Cutter:
    return Cutter(Facts(plan.graph, plan.measures, lambda node: plan.totals(node).input_bytes, bounds), policy)


def _cut_that_evaluates(state: PassState, plan: Plan, cutter: Cutter) -> Cut:
    """A tree that turns out to have no value is kept, and the cut is chosen again."""
    settler, spent = state.planner.settler, spent_bytes(state.program)
    while True:
        cut = cutter.choose(settler.failures | plan.failures, spent)
        trees = [tree for tree in cut.folded if _is_worth_trying(plan, tree)] if state.options.dry_run else cut.folded
        if settler.settle(trees, plan.setting):
            return cut


def _is_worth_trying(plan: Plan, tree: Tree) -> bool:
    if tree.root not in plan.fallible or tree.root in plan.reaching_routines:
        return False
    steps, input_bytes = plan.totals(tree.root)
    return bool(steps) and max(steps, input_bytes, *(plan.measures[v].bytes for v in tree.root.results)) <= _QUICK


def _widens(cut: Cut) -> bool:
    return any(refusal and refusal.reason == Reason.WIDENING for refusal in cut.running.values())


def _sunk(state: PassState, plan: Plan, cut: Cut, policy: Policy) -> "dict[Node, Sunk]":
    from prefold_core.transforms.sinking.search import find_sinkings

    return dict(find_sinkings(plan, state.planner.evaluator, cut, policy))


def _verified(state: PassState, plan: Plan, tensors: Mapping[Result, Tensor]) -> "dict[Node, Check]":
    from prefold_core.verification.referee import Mismatch

    try:
        return state.verifier.verify(plan, tensors)
    except Mismatch as mismatch:
        raise PrefoldError(plan.graph.place_of(mismatch.node), str(mismatch)) from None
