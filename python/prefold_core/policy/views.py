"""The `view` rule: a slice or a reshape of data that stays alive is free at run time."""

from prefold_core.analysis.graph import Graph, Leaf, Node
from prefold_core.analysis.measures import Measures, Motion
from prefold_core.errors import Reason, Refusal
from prefold_core.policy.demand import Demand
from prefold_core.policy.rules import FORCE
from prefold_core.policy.settings import Policy

REFUSAL = Refusal(
    Reason.VIEW,
    f"It is only a slice or reshape of data that stays alive. To copy it anyway, {FORCE} or set view = false.",
)


def views_of_live_data(graph: Graph, measures: Measures, policy: Policy, demand: Demand) -> list[Node]:
    views: dict[Node, None] = {}
    for node in [node for node in graph.nodes if measures[node.results[0]].motion is Motion.VIEW]:
        if measures[node.results[0]].stored_bytes <= policy.small_bytes or len(node.results) > 1:
            continue
        source = max(node.read_inputs, key=lambda value: measures[value].bytes)
        if isinstance(source.node, Leaf):
            alive = graph.outlives_any_cut(source.node) or source in demand.needed
        else:
            alive = source.node in views or (source.node not in demand.running and source in demand.needed)
        if alive:
            views[node] = None
    return list(views)
