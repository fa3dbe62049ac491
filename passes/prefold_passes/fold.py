"""The fold pass: find the trees, ask the policy, evaluate, replace."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from prefold_core.analysis.graph import Node, Value
from prefold_core.analysis.marks import Marks
from prefold_core.analysis.routines import Routine, Trigger
from prefold_core.analysis.sunk import Sunk
from prefold_core.analysis.trees import find_trees
from prefold_core.errors import PrefoldError, Reason, Refusal
from prefold_core.evaluate.plan import Plan
from prefold_core.evaluate.results import Results
from prefold_core.ir.bindings import Operation
from prefold_core.ir.locations import place
from prefold_core.ir.program import Program
from prefold_core.policy.cut import Cut, Cutter
from prefold_core.policy.settings import Policy
from prefold_core.rewrite.budget import record_spent_bytes, spent_bytes
from prefold_core.rewrite.constants import ConstantMaker, Storage
from prefold_core.rewrite.dead_ops import erase_dead_ops
from prefold_core.rewrite.sinking import replace_with_sunk
from prefold_core.tensors.tensor import Tensor
from prefold_core.tensors.workspace import Workspace
from prefold_passes.decisions import Describer, Outcome, Tree

if TYPE_CHECKING:
    from prefold_runners.manifest import Manifest


class Options(NamedTuple):
    policy: Policy
    alignment: int
    manifest: "Manifest | None"
    run_on: str | None
    verify: bool = False
    outline_constants: bool = False
    dry_run: bool = False  # decide one round, evaluate nothing large, and change nothing
    drawings: bool = False  # describe each tree's graph too


def fold(program: Program, options: Options, workspace: Workspace) -> Outcome:
    if options.manifest is None:
        return _fold_in_rounds(program, options, workspace, {})
    from prefold_runners.calls import open_routines

    with open_routines(options.manifest, options.run_on) as routines:
        return _fold_in_rounds(program, options, workspace, routines)


def _fold_in_rounds(
    program: Program, options: Options, workspace: Workspace, routines: Mapping[Trigger, Routine]
) -> Outcome:
    policy = options.policy
    folded: list[Tree] = []
    opaque: dict[Operation, Refusal] = {}  # loops and branches that were kept, and may hold trees of their own
    before = None
    while True:
        graph = find_trees(program, Marks(policy.keep, policy.fold), opaque, routines)
        plan = Plan(program.bindings, graph, policy, workspace)
        cutter, results = Cutter(graph, plan.measures, policy, program.name), Results(plan, options.dry_run)
        while not results.settle((cut := cutter.choose(plan.failures, spent_bytes(program))).folded):
            pass

        tensors = {value: results.tensors[value] for values in cut.folded.values() for value in values}
        verified = _verified(program, plan, tensors) if options.verify else None
        # Layouts move only in a round that folds nothing, when the narrow data is all constants.
        sunk = _sunk(plan, cut, policy) if options.dry_run or not cut.folded else {}
        outcome = Describer(program, plan, tensors, options.drawings).outcome(cut, sunk, verified)
        folded += outcome.folded
        before = outcome.bytes_before if before is None else before
        if options.dry_run:
            return outcome
        closed = {op: why for node, why in cut.running.items() if why and node.holds_trees for op in node.ops}
        opaque |= closed

        constants = ConstantMaker(program, graph, Storage(policy.small_bytes, options.alignment), workspace)
        constants.store_by_size(graph, options.outline_constants)
        made = constants.replace(tensors)
        for node, replacement in sunk.items():
            replace_with_sunk(node, replacement, constants)
        erased_others = erase_dead_ops(program, graph, [*cut.folded, *sunk], made)
        record_spent_bytes(program, cut.spent)
        # Another round runs if it could fold more, so that a second run never does.
        if not (closed or sunk or (cut.folded and (erased_others or not cut.final or _widens(cut)))):
            return outcome._replace(folded=folded, bytes_before=before)


def _widens(cut: Cut) -> bool:
    return any(refusal and refusal.reason == Reason.WIDENING for refusal in cut.running.values())


def _sunk(plan: Plan, cut: Cut, policy: Policy) -> dict[Node, Sunk]:
    if not _widens(cut):
        return {}
    from prefold_core.evaluate.sinking import plan_sinking

    return dict(plan_sinking(plan, cut, policy))


def _verified(program: Program, plan: Plan, tensors: Mapping[Value, Tensor]) -> set[Node]:
    from prefold_core.evaluate.verify import Mismatch, verify

    try:
        return verify(plan, tensors)
    except Mismatch as mismatch:
        raise PrefoldError(place(mismatch.value.node.ops[0].location, program.name), str(mismatch)) from None
