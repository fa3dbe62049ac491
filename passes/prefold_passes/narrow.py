"""The narrow pass: store a constant in the narrowest type that holds it exactly."""

from prefold_core.policy.growth import stored_bytes
from prefold_core.rewrite.dead_ops import erase_dead_ops
from prefold_core.transforms.narrow.search import find_narrowings
from prefold_core.transforms.narrow.widening import widen_at_uses
from prefold_passes.state import PassState


def run(state: PassState) -> bool:
    before = state.rewrites["narrow"]
    while _narrow(state):  # an unsigned integer may fit a narrower signed one
        pass
    return state.rewrites["narrow"] > before


def _narrow(state: PassState) -> bool:
    policy, plan = state.options.policy, state.plan({})
    graph, before = plan.graph, stored_bytes(plan.graph, plan.measures)
    found = list(find_narrowings(plan, state.planner.evaluator, policy.small_bytes))
    constants = state.constant_maker(graph)
    would_fold = not policy.widening or bool(policy.control or policy.fold)
    for leaf, narrow, tensor, cast in found:
        for op in graph.ops_of(leaf):
            widen_at_uses(op, constants.narrowed(narrow, tensor, op), cast, keep=would_fold)
    erase_dead_ops(graph, [each.leaf for each in found])
    saved = sum(plan.measures[each.leaf.results[0]].stored_bytes - each.tensor.nbytes for each in found)
    state.journal.record_bytes(before, before - saved)
    state.rewrites["narrow"] += len(found)
    return bool(found)
