"""Describes a cut as trees, for people."""

from collections.abc import Callable, Mapping, Set
from typing import NamedTuple

from prefold_core.analysis.graph import Graph, Node, Value
from prefold_core.dialects import core
from prefold_core.errors import Reason, Refusal
from prefold_core.evaluate.plan import Plan
from prefold_core.ir.locations import place
from prefold_core.ir.program import Program
from prefold_core.policy.cut import Cut
from prefold_core.policy.growth import stored_bytes
from prefold_core.tensors.tensor import Tensor


class Tree(NamedTuple):
    """One decision."""

    location: str  # of its last op
    ops: tuple[str, ...]  # inputs first; an op that several trees share is listed with the first
    bytes_in: int
    bytes_out: int
    engine: str | None  # the most general one that it needs
    status: str  # "folded" or "kept"
    reason: Reason | None = None
    explanation: str | None = None
    verified: bool | None = None  # None unless it folded under --verify


class Outcome(NamedTuple):
    folded: list[Tree]
    kept: list[Tree]
    bytes_before: int  # that the module's constants store
    bytes_after: int


def describe(
    program: Program, graph: Graph, plan: Plan, cut: Cut, tensors: Mapping[Value, Tensor], verified: Set[Node] | None
) -> Outcome:
    """Call it before the ops are erased."""
    order = {node: position for position, node in enumerate(graph.nodes)}
    sizes = {value: measure.stored_bytes for value, measure in plan.measures.items()}
    sizes |= {value: t.dtype.itemsize if t.is_splat else t.nbytes for value, t in tensors.items()}

    def tree(root: Node, belongs: Callable[[Node], bool], listed: set[Node], refusal: Refusal | None) -> Tree:
        members, inputs = [root], set()
        for member in members:
            for value in member.read_inputs:
                if value.node.literal or value.node in listed or not belongs(value.node):
                    inputs.add(value)
                else:
                    listed.add(value.node)
                    members.append(value.node)
        members.sort(key=order.__getitem__)
        inside = set(members)
        return Tree(
            place(root.ops[0].location, program.name),
            tuple(node.step.name for node in members if node.step.name != core.EMPTY),
            sum(sizes[value] for value in inputs if value.node not in inside),
            sum(sizes[value] for value in root.results),
            plan.engine_of(members),
            "kept" if refusal else "folded",
            refusal.reason if refusal else None,
            refusal.explanation if refusal else None,
            None if refusal or verified is None else root in verified or not cut.folded[root],
        )

    listed = set(cut.folded)
    folded = [tree(root, lambda node: True, listed, None) for root in cut.folded]

    reasons = {node: refusal.reason for node, refusal in cut.running.items() if refusal}
    roots = [
        node
        for node, reason in reasons.items()
        if any(value.escapes for value in node.results)
        or all(reasons.get(user) != reason for value in node.results for user in value.users)
    ]
    listed = set(roots)
    kept = [tree(root, lambda n, r=reasons[root]: reasons.get(n) == r, listed, cut.running[root]) for root in roots]  # type: ignore[misc]
    kept += [
        Tree(
            place(op.location, program.name), (op.name,), sum(sizes[v] for v in set(inputs)), 0, None, "kept", *refusal
        )
        for op, inputs, refusal in graph.obstacles
    ]
    after = stored_bytes(graph, plan.measures, cut.running.keys()) + sum(sizes[value] for value in tensors)
    return Outcome(folded, kept, stored_bytes(graph, plan.measures), after)
