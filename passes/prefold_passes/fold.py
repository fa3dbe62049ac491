"""The fold pass: decide, apply the decision, and go on while there is a reason to."""

from enum import Enum

from prefold_core.errors import Refusal
from prefold_core.policy.settings import Policy
from prefold_core.rewrite.budget import record_spent_bytes
from prefold_core.rewrite.dead_ops import erase_dead_ops
from prefold_core.rewrite.storage import Storage
from prefold_passes.decision import Decision, decide
from prefold_passes.description import Describer
from prefold_passes.state import PassState


class Again(Enum):
    """Why another round could fold more. It runs now, so that a second run never does."""

    CLOSED_REGIONS = "a loop or a branch was kept, and may hold trees of its own"
    MOVED_LAYOUTS = "layouts moved onto narrow data"
    ERASED_OTHERS = "run-time ops or callees died, and their constants lost users"
    NEW_INPUTS = "what was kept has new constants for inputs, or shared its sources with what folded"
    NEW_SPLATS = "an input of a kept op turned out to be a splat"
    WAITING_WORK = "layouts may move, or trees go to load time, now that nothing else folds"


def run(state: PassState) -> bool:
    return fold_trees(state, "fold", state.options.policy)


def fold_trees(state: PassState, pass_name: str, policy: Policy, only_initializers: bool = False) -> bool:
    """Says whether the module changed."""
    closed: dict[int, Refusal] = {}
    changed = False
    while True:
        decision = decide(state, policy, closed, only_initializers)
        if decision.sent and not state.options.dry_run:
            _send_to_load_time(state, decision)
            changed, closed = True, {}
            continue
        describer = Describer(decision.plan, decision.cut, decision.tensors, state.options.drawings)
        state.journal.record(pass_name, describer.folding(decision.sunk, decision.checks))
        if state.options.dry_run:
            return False
        newly_closed = decision.cut.closed_regions(decision.plan.graph)
        erased_others = _apply(state, decision)
        closed |= newly_closed
        changed |= bool(decision.cut.folded or decision.sunk)
        if reason_for_another_round(decision, bool(newly_closed), erased_others) is None:
            return changed


def _apply(state: PassState, decision: Decision) -> bool:
    """Says whether any op died that was not constant."""
    graph, cut = decision.plan.graph, decision.cut
    constants = state.constant_maker(graph)
    constants.store_by_size(moves_out=state.options.storage is Storage.RESOURCES)
    made = constants.replace(decision.tensors)
    if decision.sunk:
        from prefold_core.transforms.sinking.rebuilding import rebuild

        rebuild(graph, decision.sunk, constants)
    unread_stores = [store for store, loads in graph.stores if cut.running.keys().isdisjoint(loads)]
    others = erase_dead_ops(graph, [*(tree.root for tree in cut.folded), *decision.sunk], [*unread_stores, *made])
    record_spent_bytes(state.program, cut.spent)
    return others > 0


def _send_to_load_time(state: PassState, decision: Decision) -> None:
    from prefold_core.transforms.load_time.hoisting import hoist

    hoist(decision.plan, decision.sent, for_good=True)


def reason_for_another_round(decision: Decision, closed_regions: bool, erased_others: bool) -> Again | None:
    cut = decision.cut
    if closed_regions:
        return Again.CLOSED_REGIONS
    if decision.sunk:
        return Again.MOVED_LAYOUTS
    if not cut.folded:
        return None
    if erased_others:
        return Again.ERASED_OTHERS
    if not cut.is_final:
        return Again.NEW_INPUTS
    kept_inputs = (decision.tensors.get(value) for node in cut.running for value in node.inputs)
    if any(tensor and tensor.is_splat for tensor in kept_inputs):
        return Again.NEW_SPLATS
    return Again.WAITING_WORK if decision.waits_to_send or decision.widens else None
