"""The rules that judge one node by itself. `view` and `growth` depend on what else stays, and have their own files."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from prefold_core.analysis.consumers import feeds_contraction
from prefold_core.analysis.destinations import FILLS
from prefold_core.analysis.graph import Graph, Leaf, Result
from prefold_core.analysis.measures import Measure, Measures, Motion, Texture
from prefold_core.analysis.signatures import ForwardedSignature, Signature
from prefold_core.dialects import core
from prefold_core.dialects.registry import cast_op, own_types
from prefold_core.errors import Reason, Refusal, too_much_work, undefined, unsupported
from prefold_core.ir.types import ValueType
from prefold_core.policy.settings import Policy

FORCE = "mark it prefold.fold"


class Case(NamedTuple):
    """One result, with all that a rule may ask about it. Results with equal cases get equal answers."""

    signature: Signature
    position: int
    measure: Measure
    has_constant_op: bool
    is_absorbed: bool  # a contraction takes it as a factor, perhaps through views and broadcasts

    @property
    def type(self) -> ValueType:
        type: ValueType = self.signature.step.results[self.position]
        return type


def is_scaffolding(case: Case) -> bool:
    """Whether the op is left as it is without being a tree: a constant in its place would be no simpler."""
    name, type = case.signature.step.name, case.type
    if case.measure.texture is Texture.EMPTY or isinstance(case.signature, ForwardedSignature):
        return True
    if name == cast_op(type):
        return type.static_shape is None
    if (types := own_types(type)) and name == types.from_builtin:
        return True
    return name in (core.EMPTY, core.COMPLEX_CONSTANT, "ub.poison")


def absorbed_results(graph: Graph, measures: Measures) -> set[Result]:
    absorbed: set[Result] = set()
    for node in reversed(graph.nodes):
        for value in node.results:
            passed_on = (r for user in graph.users(value) for r in user.results if r in absorbed)
            through = any(measures[result].motion in (Motion.VIEW, Motion.REPEAT) for result in passed_on)
            if through or (value in graph.escaping and not isinstance(node, Leaf) and feeds_contraction(graph, value)):
                absorbed.add(value)
    return absorbed


def _storable(case: Case, policy: Policy) -> Refusal | None:
    if case.measure.texture is Texture.HOLED:
        return undefined("it reads part of a tensor.empty").refusal
    if not case.has_constant_op:
        return unsupported(f"no constant op holds a {case.type}", "Make its elements signless.").refusal
    return None


def too_many_elements(measure: Measure, input_bytes: int, policy: Policy) -> Refusal | None:
    """Storing a result is work too. The plan has already counted the steps that compute it."""
    elements = measure.stored_elements
    if elements > policy.most_steps(input_bytes):
        return too_much_work(f"it has {elements:,} elements").refusal
    return None


def _broadcast(case: Case, policy: Policy) -> Refusal | None:
    measure = case.measure
    repeated = measure.stored_bytes if measure.texture is Texture.REPEATING else 0
    if policy.broadcast and (measure.bytes if case.signature.step.name in FILLS else repeated) > policy.small_bytes:
        cause = "It only repeats, fills or counts, which fuses for free at run time."
        return Refusal(
            Reason.BROADCAST, f"{cause} To store it anyway, {FORCE}, or set broadcast = false and allow the growth."
        )
    return None


def _widening(case: Case, policy: Policy) -> Refusal | None:
    element, measure = case.type.element, case.measure
    if policy.widening and measure.stored_bytes > policy.small_bytes and 0 < measure.path.bits < element.bits:
        cause = f"It would store {measure.path.bits}-bit data as {element.name}."
        return Refusal(
            Reason.WIDENING, f"{cause} To store it anyway, {FORCE}, or set widening = false and allow the growth."
        )
    return None


def _layout(case: Case, policy: Policy) -> Refusal | None:
    if case.measure.path.is_permuted and case.is_absorbed:
        return Refusal(
            Reason.LAYOUT, f"A contraction can absorb its permutation. To fold it, {FORCE} or set layout = false."
        )
    return None


def _size(case: Case, policy: Policy) -> Refusal | None:
    measure, limit = case.measure, max(policy.small_bytes, policy.largest_result_bytes)
    if measure.stored_bytes > limit:
        cause = f"It stores {measure.stored_bytes:,} bytes, over the limit of {limit:,} for one result."
        return Refusal(Reason.GROWTH, f"{cause} To fold it, {FORCE} or raise largest_result_bytes.")
    return None


Rule = Callable[[Case, Policy], Refusal | None]
# No mark forces a fold past the limits.
LIMITS: list[Rule] = [_storable]
PREFERENCES: list[Rule] = [_broadcast, _layout, _widening, _size]


def judge(cases: Sequence[Case], rules: list[Rule], policy: Policy) -> Refusal | None:
    return next(filter(None, (rule(case, policy) for case in cases for rule in rules)), None)
