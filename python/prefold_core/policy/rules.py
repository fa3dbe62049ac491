"""The rules that judge one node by itself. Growth, which depends on its neighbours, is in growth.py."""

from collections.abc import Callable

from prefold_core.analysis.graph import Node
from prefold_core.dialects import core
from prefold_core.dialects.registry import cast_op
from prefold_core.errors import Reason, Refusal, too_much_work, undefined, unsupported
from prefold_core.policy.measures import Holes, Measures
from prefold_core.policy.settings import Policy


def is_scaffolding(node: Node, measures: Measures) -> bool:
    """Whether the op is left as it is without being a tree: a constant in its place would be no simpler."""
    name, type = node.step.name, node.results[0].type
    if measures[node.results[0]].holes == Holes.ALL:
        return True
    if name == cast_op(type):
        return type.static_shape is None
    return name in (core.EMPTY, core.COMPLEX_CONSTANT, "ub.poison")


def _storable(node: Node, measures: Measures, policy: Policy) -> Refusal | None:
    if any(measures[value].holes == Holes.SOME for value in node.results):
        return undefined("it reads part of a tensor.empty").refusal
    unheld = [value.type for value in node.results if value.constant_op is None]
    return unsupported(f"no constant op holds a {unheld[0]}").refusal if unheld else None


def _broadcast(node: Node, measures: Measures, policy: Policy) -> Refusal | None:
    fills = node.step.name in (core.FILL, "tensor.splat")
    for measure in map(measures.__getitem__, node.results if policy.size_rules else ()):
        if (measure.bytes if fills else measure.stored_bytes) > policy.small_bytes and (fills or measure.repeats):
            explanation = "It only repeats values, which fuses for free at run time; nothing needs to change."
            return Refusal(Reason.BROADCAST, explanation)
    return None


def _work(node: Node, measures: Measures, policy: Policy) -> Refusal | None:
    """Storing a value is work too. The plan has already counted the steps that compute it."""
    for measure in map(measures.__getitem__, node.results):
        if measure.stored_elements > policy.most_steps(measure.input_bytes):
            return too_much_work(f"it has {measure.stored_elements:,} elements").refusal
    return None


_RULES: list[Callable[[Node, Measures, Policy], Refusal | None]] = [_storable, _broadcast, _work]


def judge(node: Node, measures: Measures, policy: Policy) -> Refusal | None:
    return next(filter(None, (rule(node, measures, policy) for rule in _RULES)), None)
