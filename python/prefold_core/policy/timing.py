"""What keeps a tree from compile time, whatever its cost: data that comes later, or that must stay outside."""

from collections.abc import Mapping
from typing import NamedTuple

from prefold_core.analysis.constants import External, Late
from prefold_core.analysis.graph import Graph, Node
from prefold_core.analysis.measures import Measures
from prefold_core.dialects import core
from prefold_core.dialects.globals import LOADS
from prefold_core.errors import LATE_DATA, Reason, Refusal
from prefold_core.policy.settings import Policy

AT_LOAD = Refusal(Reason.MARKED, "It is marked prefold.hoist, or the policy sends it to load time.")
_OUTSIDE = Refusal(
    Reason.NO_DATA,
    "Its result has no pack to go to, and would pull a parameter into the module. Add --export-parameters.",
)


def is_sent_to_load_time(refusal: Refusal | None, policy: Policy) -> bool:
    """A result that has no pack to go to would grow the module."""
    reason = Reason.GROWTH if refusal is _OUTSIDE else refusal and refusal.reason
    return refusal is AT_LOAD or reason in policy.load_time


class Bounds(NamedTuple):
    """Refusals that hold for a node when no rule has its own."""

    barred: Mapping[Node, Refusal | None] = {}  # None leaves a node out of the report as well
    discouraged: Mapping[Node, Refusal] = {}  # a mark or the control function may fold these


def _over(graph: Graph, kind: type) -> set[Node]:
    """The nodes that are computed from a constant of this kind."""
    leaves: set[Node] = {leaf for leaf in graph.leaves if isinstance(leaf.constant, kind)}
    reached = set(leaves)
    for node in graph.nodes if reached else ():
        if any(value.node in reached for value in node.read_inputs):
            reached.add(node)
    return reached - leaves


def _unboxes(node: Node) -> bool:
    """A hoisted scalar is kept in a tensor, and this is how it is loaded."""
    return node.name == core.EXTRACT and len(node.inputs) == 1 and node.inputs[0].node.name in LOADS


def load_time_bounds(graph: Graph) -> dict[Node, Refusal | None]:
    """A size that is hidden in a global would no longer be known to later passes."""
    return {n: None for n in graph.nodes if _unboxes(n) or any(str(value.type) == "index" for value in n.results)}


def compile_time_bounds(
    graph: Graph, measures: Measures, policy: Policy, exporting: bool, only_initializers: bool
) -> Bounds:
    barred: dict[Node, Refusal | None] = dict.fromkeys(_over(graph, Late), LATE_DATA)
    barred |= dict.fromkeys(filter(_unboxes, list(barred)))
    if only_initializers:
        barred |= {node: None for node in graph.nodes if not node.standing.at_load}
    outside = () if exporting else _over(graph, External)
    large = (n for n in outside if any(measures[value].stored_bytes > policy.small_bytes for value in n.results))
    return Bounds(barred, dict.fromkeys(large, _OUTSIDE))
