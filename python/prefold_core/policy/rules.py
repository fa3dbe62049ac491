"""The rules that judge one node by itself. Growth, which depends on its neighbours, is in growth.py."""

from collections.abc import Callable

from prefold_core.analysis.graph import Node
from prefold_core.dialects import core
from prefold_core.errors import Reason, Refusal
from prefold_core.policy.measures import Measures
from prefold_core.policy.settings import Policy


def is_scaffolding(node: Node) -> bool:
    """Whether the op is left as it is without being a tree: a constant in its place would be no simpler."""
    name, type = node.step.name, node.results[0].type
    return bool(node.initialises) or name == core.EMPTY or (name == core.CAST and type.static_shape is None)


def _broadcast(node: Node, measures: Measures, policy: Policy) -> Refusal | None:
    fills = node.step.name in (core.FILL, "tensor.splat")
    for measure in map(measures.__getitem__, node.results):
        if (measure.bytes if fills else measure.stored_bytes) > policy.small_bytes and (fills or measure.repeats):
            explanation = "It only repeats values, which fuses for free at run time; nothing needs to change."
            return Refusal(Reason.BROADCAST, explanation)
    return None


_RULES: list[Callable[[Node, Measures, Policy], Refusal | None]] = [_broadcast]


def judge(node: Node, measures: Measures, policy: Policy) -> Refusal | None:
    return next(filter(None, (rule(node, measures, policy) for rule in _RULES)), None)
