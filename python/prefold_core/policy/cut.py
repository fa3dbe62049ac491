"""Chooses the cut: which values become constants, and which ops stay."""

from collections.abc import Mapping
from typing import NamedTuple

from prefold_core.analysis.graph import Graph, Initialises, Node, Value
from prefold_core.errors import Refusal
from prefold_core.policy.growth import Growth, is_needed, is_reached
from prefold_core.policy.measures import Measures
from prefold_core.policy.rules import is_scaffolding, judge
from prefold_core.policy.settings import Policy


class Cut(NamedTuple):
    folded: dict[Node, list[Value]]  # the last node of each tree, with those of its results that are needed
    running: dict[Node, Refusal | None]  # None for scaffolding
    spent: int  # of the module's growth budget, by this cut and earlier ones
    final: bool  # applying it cannot change any decision about what is left


def choose_cut(graph: Graph, measures: Measures, failures: Mapping[Node, Refusal], policy: Policy, spent: int) -> Cut:
    """`failures` are the nodes that turned out to have no value."""
    refusals: dict[Node, Refusal | None] = {}
    for node in graph.nodes:
        if node.literal:
            continue
        if node.initialises or (node not in failures and is_scaffolding(node, measures)):
            refusals[node] = None
        elif refusal := failures.get(node) or judge(node, measures, policy):
            refusals[node] = refusal

    running = _reached(graph, refusals)
    growth = Growth(graph, measures, policy, refusals.keys(), spent)
    if policy.size_rules:
        refusals |= growth.limit(running)
        running = _reached(graph, refusals)

    folded = {
        node: [value for value in node.results if is_needed(value, running)]
        for node in graph.nodes
        if not node.literal and node not in running and is_reached(node, running)
    }
    kept = {node: refusals[node] for node in graph.nodes if node in running}
    final = folded.keys().isdisjoint(growth.contested) and not any(_may_change(node, kept, folded) for node in kept)
    return Cut(folded, kept, growth.spent, final)


def _may_change(node: Node, kept: Mapping[Node, Refusal | None], folded: Mapping[Node, object]) -> bool:
    refusal = kept[node]
    if refusal is None:  # a fill may lose the last op that it initialises
        return node.initialises == Initialises.SOME_USERS and any(user not in kept for user in node.results[0].users)
    # An input may turn out to be a splat, or be an operand that a lowering needs to see as a constant.
    return any(value.node in folded for value in node.constant_inputs)


def _reached(graph: Graph, refusals: Mapping[Node, Refusal | None]) -> set[Node]:
    """The refused nodes that must run. The others lie inside folded trees."""
    running: set[Node] = set()
    for node in reversed(graph.nodes):
        if node in refusals and is_reached(node, running):
            running.add(node)
    return running
