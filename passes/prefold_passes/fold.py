"""The fold pass: find the trees, ask the policy, evaluate, replace."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from prefold_core.analysis.graph import Node, Value
from prefold_core.analysis.sunk import Sunk
from prefold_core.errors import PrefoldError, Reason, Refusal
from prefold_core.evaluate.plan import Plan
from prefold_core.evaluate.results import Results
from prefold_core.ir.bindings import Operation
from prefold_core.ir.locations import place
from prefold_core.ir.program import Program
from prefold_core.policy.cut import Cut, Cutter
from prefold_core.policy.settings import Policy
from prefold_core.policy.timing import compile_time_bounds, is_sent_to_load_time
from prefold_core.rewrite.budget import record_spent_bytes, spent_bytes
from prefold_core.rewrite.dead_ops import erase_dead_ops
from prefold_core.rewrite.sinking import replace_with_sunk
from prefold_core.rewrite.storage import Storage
from prefold_core.tensors.tensor import Tensor
from prefold_passes.decisions import Describer
from prefold_passes.job import Job

if TYPE_CHECKING:
    from prefold_core.evaluate.verify import Verdict


def run(job: Job) -> bool:
    return fold_trees(job, "fold", job.options.policy)


def fold_trees(job: Job, name: str, policy: Policy, only_initializers: bool = False) -> bool:
    program, options, changed = job.program, job.options, False
    opaque: dict[Operation, Refusal] = {}  # loops and branches that were kept, and may hold trees of their own
    while True:
        plan = job.plan(opaque)
        graph, results = plan.graph, Results(plan, options.dry_run)
        bounds = compile_time_bounds(graph, plan.measures, policy, bool(program.parameters.pack), only_initializers)
        cutter = Cutter(graph, plan.measures, policy, program.name, bounds)
        while not results.settle((cut := cutter.choose(plan.failures, spent_bytes(program))).folded):
            pass

        tensors = {value: results.tensors[value] for values in cut.folded.values() for value in values}
        verified = _verified(program, plan, tensors) if options.verify else None
        # Layouts move only in a round that folds nothing, when the narrow data is all constants.
        sunk = _sunk(program, plan, cut, policy) if options.dry_run or not cut.folded else {}
        sends = any(is_sent_to_load_time(why, policy) for why in cut.running.values())
        if sends and (options.dry_run or not (cut.folded or sunk)) and _send_to_load_time(job, plan, cut, policy):
            changed, opaque = True, {}
            continue
        job.record(name, Describer(program, plan, tensors, options.drawings).folding(cut, sunk, verified))
        if options.dry_run:
            return False
        closed = cut.closed_regions()
        opaque |= closed

        constants = job.constant_maker(graph)
        constants.store_by_size(graph, options.storage is Storage.RESOURCES)
        made = constants.replace(tensors)
        for node, replacement in sunk.items():
            replace_with_sunk(node, replacement, constants)
        erased_others = erase_dead_ops(program, graph, [*cut.folded, *sunk], made)
        record_spent_bytes(program, cut.spent)
        changed |= bool(cut.folded or sunk)
        # Another round runs if it could fold more, so that a second run never does.
        splats = (value for value, tensor in tensors.items() if tensor.is_splat)
        is_final = cut.final and not any(user in cut.running for value in splats for user in value.users)
        if not (closed or sunk or (cut.folded and (erased_others or not is_final or sends or _widens(cut)))):
            return changed


def _send_to_load_time(job: Job, plan: Plan, cut: Cut, policy: Policy) -> bool:
    from prefold_passes.load_time import LoadTime

    load_time = LoadTime(job.program, plan)
    sent = load_time.chosen(cut, policy)
    if job.options.dry_run or not sent:
        return False
    load_time.move(sent, for_good=True)
    return True


def _widens(cut: Cut) -> bool:
    return any(refusal and refusal.reason == Reason.WIDENING for refusal in cut.running.values())


def _sunk(program: Program, plan: Plan, cut: Cut, policy: Policy) -> dict[Node, Sunk]:
    if not _widens(cut):
        return {}
    from prefold_core.evaluate.sinking import plan_sinking

    return dict(plan_sinking(plan, cut, policy, bool(program.parameters.pack)))


def _verified(program: Program, plan: Plan, tensors: Mapping[Value, Tensor]) -> "dict[Node, Verdict]":
    from prefold_core.evaluate.referee import Mismatch
    from prefold_core.evaluate.verify import verify

    try:
        return verify(plan, tensors)
    except Mismatch as mismatch:
        raise PrefoldError(place(mismatch.node.ops[0].location, program.name), str(mismatch)) from None
