"""The fold pass: find the trees, ask the policy, evaluate, replace."""

from collections.abc import Mapping

from prefold_core.analysis.graph import Node, Value
from prefold_core.analysis.trees import find_trees
from prefold_core.errors import PrefoldError, Refusal
from prefold_core.evaluate.plan import Plan
from prefold_core.evaluate.results import Results
from prefold_core.ir.bindings import Operation
from prefold_core.ir.locations import place
from prefold_core.ir.program import Program
from prefold_core.policy.cut import choose_cut
from prefold_core.policy.settings import Policy
from prefold_core.rewrite.budget import record_spent_bytes, spent_bytes
from prefold_core.rewrite.constants import ConstantMaker, Storage
from prefold_core.rewrite.dead_ops import erase_dead_ops
from prefold_core.tensors.tensor import Tensor
from prefold_core.tensors.workspace import Workspace
from prefold_passes.decisions import Outcome, Tree, describe


def fold(program: Program, policy: Policy, alignment: int, verify: bool, workspace: Workspace) -> Outcome:
    folded: list[Tree] = []
    opaque: dict[Operation, Refusal] = {}  # loops and branches that were kept, and may hold trees of their own
    before = None
    while True:
        graph = find_trees(program, opaque)
        plan = Plan(program.bindings, graph, policy.most_steps, workspace)
        results = Results(plan)
        while True:
            cut = choose_cut(graph, plan.measures, plan.failures, policy, spent_bytes(program))
            if results.settle(cut.folded):
                break

        tensors = {value: results.tensors[value] for values in cut.folded.values() for value in values}
        outcome = describe(program, graph, plan, cut, tensors, _verified(program, plan, tensors) if verify else None)
        folded += outcome.folded
        before = outcome.bytes_before if before is None else before
        closed = {op: why for node, why in cut.running.items() if why and node.holds_trees for op in node.ops}
        opaque |= closed

        made = ConstantMaker(program, graph, Storage(policy.small_bytes, alignment), workspace).replace(tensors)
        erased_others = erase_dead_ops(program, graph, cut.folded.keys(), made)
        record_spent_bytes(program, cut.spent)
        # Another round runs if it could fold more, so that a second run never does.
        if not closed and (not cut.folded or (cut.final and not erased_others)):
            return outcome._replace(folded=folded, bytes_before=before)


def _verified(program: Program, plan: Plan, tensors: Mapping[Value, Tensor]) -> set[Node]:
    from prefold_core.evaluate.verify import Mismatch, verify

    try:
        return verify(plan, tensors)
    except Mismatch as mismatch:
        raise PrefoldError(place(mismatch.value.node.ops[0].location, program.name), str(mismatch)) from None
