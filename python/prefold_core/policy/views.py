"""The `view` rule: a slice or a reshape of data that stays alive is free at run time."""

from collections.abc import Set

from prefold_core.analysis.graph import Graph, Node
from prefold_core.errors import Reason, Refusal
from prefold_core.policy.growth import is_needed, outlives_any_cut
from prefold_core.policy.measures import Measures, Motion
from prefold_core.policy.rules import FORCE
from prefold_core.policy.settings import Policy

REFUSAL = Refusal(
    Reason.VIEW,
    f"It is only a slice or reshape of data that stays alive. To copy it anyway, {FORCE} or set view = false.",
)


def views_of_live_data(graph: Graph, measures: Measures, policy: Policy, running: Set[Node]) -> list[Node]:
    views: dict[Node, None] = {}
    for node in graph.nodes:
        measure = measures[node.results[0]]
        if measure.motion is not Motion.VIEW or measure.stored_bytes <= policy.small_bytes or len(node.results) > 1:
            continue
        source = max(node.read_inputs, key=lambda value: measures[value].bytes)
        if source.node.literal:
            alive = outlives_any_cut(source.node, graph) or is_needed(source, running)
        else:
            alive = source.node in views or (source.node not in running and is_needed(source, running))
        if alive:
            views[node] = None
    return list(views)
