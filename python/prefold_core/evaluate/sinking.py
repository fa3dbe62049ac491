"""Plans how layout changes that follow a widening move onto the narrow data.

The layout is applied to each operand as the loops see it. Where an operand then varies along whole axes only, its
map is still a projected permutation, and its new arrangement is a constant.
"""

from collections.abc import Callable, Iterator
from math import prod
from typing import Any

from prefold_core.analysis.graph import Node, Value
from prefold_core.analysis.sunk import Sunk
from prefold_core.dialects.core import PACKS, UNPACKS, writes_each_once
from prefold_core.errors import Reason, Unfoldable
from prefold_core.evaluate.call import Call, Ledger
from prefold_core.evaluate.layouts import move_elements
from prefold_core.evaluate.loops import in_result_order, loop_sizes, over_loops
from prefold_core.evaluate.plan import Plan
from prefold_core.ir.steps import INDEXING_MAPS
from prefold_core.policy.cut import Cut
from prefold_core.policy.measures import Motion
from prefold_core.policy.settings import Policy
from prefold_core.tensors import layout
from prefold_core.tensors.stream import simplest
from prefold_core.tensors.tensor import DType, Mode, Shape, Tensor
from prefold_core.tensors.view import View, unit_step

_Move = Callable[[Tensor], Tensor]
_DEEPEST = 32


class _Stuck(Exception):
    pass


class _StandIn(Tensor):
    """Is never read. A layout over it shows where each element goes."""

    def __init__(self, shape: Shape, dtype: DType) -> None:
        self.shape, self.dtype = shape, dtype


def plan_sinking(plan: Plan, cut: Cut, policy: Policy, exporting: bool) -> Iterator[tuple[Node, Sunk]]:
    """Each last layout op, with what takes its place."""
    planner = _Planner(plan, cut, policy.small_bytes, exporting)
    taken: set[Node] = set()
    for node in reversed(cut.running):
        if planner.is_widened(node) and planner.is_layout(node) and node not in taken:
            planner.taken, planner.computes = set(), False
            try:
                sunk = planner.sunk(node.results[0], lambda tensor: tensor, 0)
            except (_Stuck, Unfoldable):
                continue
            if sunk.operands and prod(sunk.shape) == plan.operands[node.results[0]].tensor.size:
                taken |= planner.taken
                yield node, sunk


class _Planner:
    def __init__(self, plan: Plan, cut: Cut, small_bytes: int, exporting: bool) -> None:
        self._exporting = exporting
        self._plan, self._cut, self._small_bytes = plan, cut, small_bytes
        self._namers = plan.graph.namers()
        self.taken: set[Node] = set()
        self.computes = False  # the walk has passed an elementwise op

    def is_widened(self, node: Node) -> bool:
        refusal = self._cut.running.get(node)
        return bool(refusal and refusal.reason == Reason.WIDENING)

    def is_layout(self, node: Node) -> bool:
        moves = (
            self._plan.measures[node.results[0]].motion in (Motion.VIEW, Motion.PERMUTE)
            or node.step.name in PACKS + UNPACKS
        )
        return moves and not node.outlined and len(node.results) == 1 and node.results[0].type.static_shape is not None

    def _call(self, node: Node, first: Tensor | None = None) -> Call:
        inputs = [self._plan.operands.get(value) if value else None for value in node.inputs]
        if first and inputs[0]:
            inputs[0] = inputs[0]._replace(tensor=first)
        return Call(node.step, inputs, node.captures, self._plan.workspace, Ledger())

    def sunk(self, value: Value, move: _Move, depth: int) -> Sunk:
        node, tensor = value.node, self._plan.operands[value].tensor
        stand_in = _StandIn(tensor.shape, tensor.dtype)
        arranged, axes = _varying_part(move(stand_in))
        uses = sum(user.inputs.count(value) * len(user.ops) for user in value.users)
        alone = depth == 0 or (uses == 1 and not value.escapes)
        # Right below the layout op, a chain that changes nothing still has to be rebuilt without it.
        if self.computes and simplest(arranged) is stand_in and arranged.shape == tensor.shape:
            return Sunk(value, arranged.shape, axes)
        if node.literal:
            resource = node.literal.resource
            dies = alone and resource not in self._plan.graph.pinned and self._namers[resource] <= 1
            dies = dies and not node.literal.stays and (self._exporting or not node.literal.form)
            if node.literal.is_late or not (dies or tensor.is_splat or arranged.nbytes <= self._small_bytes):
                raise _Stuck
            return Sunk(value, arranged.shape, axes, tensor=_along(move(tensor), axes))
        kept = self._cut.running.get(node)
        if kept and kept.reason not in (Reason.WIDENING, Reason.BROADCAST, Reason.VIEW):
            raise _Stuck
        if not alone or depth > _DEEPEST or len(node.results) > 1 or len(node.ops) > 1 or node.outlined or node.mark:
            raise _Stuck
        self.taken.add(node)
        first = node.inputs[0] if node.inputs else None
        if first and (self.is_layout(node) or self._plan.measures[value].motion is Motion.REPEAT):
            return self.sunk(first, lambda source: move(self._moved(node, source)), depth + 1)
        self.computes = True
        operands = tuple(self.sunk(operand, _then(visit, move), depth + 1) for operand, visit in self._operands(node))
        return Sunk(value, arranged.shape, axes, operands=operands)

    def _moved(self, node: Node, source: Tensor) -> Tensor:
        results = move_elements(self._call(node, source))
        if results is None:
            raise _Stuck
        return results[0]

    def _operands(self, node: Node) -> Iterator[tuple[Value, _Move]]:
        """The inputs of an elementwise op, each with how its result sees it."""
        step, shape = node.step, self._plan.operands[node.results[0]].tensor.shape
        inputs = node.inputs[: len(node.inputs) - node.captures]
        if step.name.startswith(("arith.", "math.")):
            for value in filter(None, inputs):
                yield value, lambda tensor: tensor if tensor.shape == shape else layout.broadcast(tensor, shape)
            return
        maps = step.get(INDEXING_MAPS)
        if not maps or len(inputs) - 1 not in node.unread or not writes_each_once(maps[-1], step.results[0]):
            raise _Stuck
        if any(i.step.name in ("linalg.index", "cf.assert") or i.step.regions for i in step.regions[0].instructions):
            raise _Stuck
        loops = loop_sizes(self._call(node))
        for operand, map in zip(inputs[:-1], maps, strict=False):

            def visit(tensor: Tensor, map: Any = map) -> Tensor:
                visited = over_loops(tensor, map, loops)
                if visited is None:
                    raise _Stuck
                return in_result_order(visited, maps[-1])

            assert operand
            yield operand, visit


def _then(first: _Move, second: _Move) -> _Move:
    return lambda tensor: second(first(tensor))


def _along(tensor: Tensor, axes: tuple[int, ...]) -> Tensor:
    rank = len(tensor.shape)
    return layout.window(tensor, (0,) * rank, [Mode(tensor.shape[axis], unit_step(rank, axis)) for axis in axes])


def _varying_part(tensor: Tensor) -> tuple[Tensor, tuple[int, ...]]:
    view = View.of(tensor)
    if not isinstance(view.source, _StandIn):
        raise _Stuck
    axes = tuple(axis for axis, modes in enumerate(view.axes) if any(any(mode.step) for mode in modes))
    part = _along(view, axes)
    if part.repeats or part.size > view.source.size:
        raise _Stuck
    return part, axes
