"""The rules that judge one node by itself. `view` and `growth` depend on what else stays, and have their own files."""

from collections.abc import Callable, Set
from typing import NamedTuple

from prefold_core.analysis.consumers import feeds_contraction
from prefold_core.analysis.graph import Node, Value
from prefold_core.dialects import core
from prefold_core.dialects.registry import cast_op, own_types
from prefold_core.errors import Reason, Refusal, too_much_work, undefined, unsupported
from prefold_core.policy.measures import Holes, Measure, Measures, Motion
from prefold_core.policy.settings import Policy

FORCE = "mark it prefold.fold"


class Context(NamedTuple):
    measures: Measures
    policy: Policy
    absorbed: Set[Value]  # a contraction takes these as factors, perhaps through views and broadcasts


def is_scaffolding(node: Node, measures: Measures) -> bool:
    """Whether the op is left as it is without being a tree: a constant in its place would be no simpler."""
    name, type = node.step.name, node.results[0].type
    if measures[node.results[0]].holes is Holes.ALL:
        return True
    if name == cast_op(type):
        return type.static_shape is None
    if (types := own_types(type)) and name == types.from_builtin:
        return True
    return name in (core.EMPTY, core.COMPLEX_CONSTANT, "ub.poison")


def absorbed_values(nodes: list[Node], measures: Measures) -> set[Value]:
    absorbed: set[Value] = set()
    for node in reversed(nodes):
        for value in node.results:
            passed_on = (r for user in value.users for r in user.results if r in absorbed)
            through = any(measures[result].motion in (Motion.VIEW, Motion.REPEAT) for result in passed_on)
            if through or (value.escapes and not node.literal and feeds_contraction(value)):
                absorbed.add(value)
    return absorbed


def _storable(value: Value, measure: Measure, context: Context) -> Refusal | None:
    if measure.holes is Holes.SOME:
        return undefined("it reads part of a tensor.empty").refusal
    return (
        None
        if value.constant_op
        else unsupported(f"no constant op holds a {value.type}", "Make its elements signless.").refusal
    )


def _work(value: Value, measure: Measure, context: Context) -> Refusal | None:
    """Storing a value is work too. The plan has already counted the steps that compute it."""
    if measure.stored_elements > context.policy.most_steps(measure.input_bytes):
        return too_much_work(f"it has {measure.stored_elements:,} elements").refusal
    return None


def _broadcast(value: Value, measure: Measure, context: Context) -> Refusal | None:
    fills, policy = value.node.step.name in (core.FILL, "tensor.splat"), context.policy
    if policy.broadcast and (measure.bytes if fills else measure.repeats * measure.stored_bytes) > policy.small_bytes:
        cause = "It only repeats, fills or counts, which fuses for free at run time."
        return Refusal(
            Reason.BROADCAST, f"{cause} To store it anyway, {FORCE}, or set broadcast = false and allow the growth."
        )
    return None


def _widening(value: Value, measure: Measure, context: Context) -> Refusal | None:
    element, policy = value.type.element, context.policy
    if policy.widening and measure.stored_bytes > policy.small_bytes and 0 < measure.narrowest_bits < element.bits:
        cause = f"It would store {measure.narrowest_bits}-bit data as {element.name}."
        return Refusal(
            Reason.WIDENING, f"{cause} To store it anyway, {FORCE}, or set widening = false and allow the growth."
        )
    return None


def _layout(value: Value, measure: Measure, context: Context) -> Refusal | None:
    if measure.permuted and value in context.absorbed:
        return Refusal(
            Reason.LAYOUT, f"A contraction can absorb its permutation. To fold it, {FORCE} or set layout = false."
        )
    return None


def _size(value: Value, measure: Measure, context: Context) -> Refusal | None:
    limit = max(context.policy.small_bytes, context.policy.largest_result_bytes)
    if measure.stored_bytes > limit:
        cause = f"It stores {measure.stored_bytes:,} bytes, over the limit of {limit:,} for one result."
        return Refusal(Reason.GROWTH, f"{cause} To fold it, {FORCE} or raise largest_result_bytes.")
    return None


Rule = Callable[[Value, Measure, Context], Refusal | None]
# No mark forces a fold past the limits.
LIMITS: list[Rule] = [_storable, _work]
PREFERENCES: list[Rule] = [_broadcast, _layout, _widening, _size]


def judge(node: Node, rules: list[Rule], context: Context) -> Refusal | None:
    for value in node.results:
        measure = context.measures[value]
        for rule in rules:
            if refusal := rule(value, measure, context):
                return refusal
    return None
