"""Plans how layout changes that follow a widening move onto the narrow data.

The layout is applied to each operand as the loops see it. Where an operand then varies along whole axes only, its
map is still a projected permutation, and its new arrangement is a constant.
"""

from collections.abc import Callable, Iterator
from math import prod
from typing import Any

from prefold_core.analysis.constants import Late
from prefold_core.analysis.graph import Leaf, Node, Result
from prefold_core.analysis.measures import Motion
from prefold_core.analysis.signatures import CoreSignature
from prefold_core.dialects.core import PACKS, UNPACKS, writes_each_once
from prefold_core.errors import Reason, Unfoldable
from prefold_core.evaluate.call import Call, Ledger
from prefold_core.evaluate.evaluator import Evaluator
from prefold_core.evaluate.layouts import move_elements
from prefold_core.evaluate.loops import in_result_order, loop_sizes, over_loops
from prefold_core.ir.steps import INDEXING_MAPS
from prefold_core.planning.plan import Plan
from prefold_core.policy.cut import Cut
from prefold_core.policy.settings import Policy
from prefold_core.tensors import layout
from prefold_core.tensors.stream import simplest
from prefold_core.tensors.tensor import DType, Mode, Shape, Tensor
from prefold_core.tensors.view import View, unit_step
from prefold_core.transforms.sinking.sunk import Sunk

_Move = Callable[[Tensor], Tensor]
_DEEPEST = 32


class _Stuck(Exception):
    pass


class _StandIn(Tensor):
    """Is never read. A layout over it shows where each element goes."""

    def __init__(self, shape: Shape, dtype: DType) -> None:
        self.shape, self.dtype = shape, dtype


def find_sinkings(plan: Plan, evaluator: Evaluator, cut: Cut, policy: Policy) -> Iterator[tuple[Node, Sunk]]:
    """Each last layout op, with what takes its place."""
    search = _Search(plan, evaluator, cut, policy.small_bytes)
    taken: set[Node] = set()
    for node in reversed(list(cut.running)):
        if search.is_widened(node) and search.is_layout(node) and node not in taken:
            search.taken, search.computes = set(), False
            try:
                sunk = search.sunk(node.results[0], lambda tensor: tensor, 0)
            except (_Stuck, Unfoldable):
                continue
            if sunk.operands and prod(sunk.shape) == prod(plan.measures[node.results[0]].shape):
                taken |= search.taken
                yield node, sunk


class _Search:
    """Walks from one layout op down to the constants."""

    def __init__(self, plan: Plan, evaluator: Evaluator, cut: Cut, small_bytes: int) -> None:
        self._plan, self._evaluator, self._cut, self._small_bytes = plan, evaluator, cut, small_bytes
        self._graph, self._namers = plan.graph, plan.graph.namers()
        self.taken: set[Node] = set()
        self.computes = False  # the walk has passed an elementwise op

    def is_widened(self, node: Node) -> bool:
        refusal = self._cut.running.get(node)
        return bool(refusal and refusal.reason == Reason.WIDENING)

    def is_layout(self, node: Node) -> bool:
        moves = (
            self._plan.measures[node.results[0]].motion in (Motion.VIEW, Motion.PERMUTE) or node.name in PACKS + UNPACKS
        )
        return (
            moves and isinstance(node.signature, CoreSignature) and len(node.results) == 1 and node.signature.is_static
        )

    def _call(self, node: Node, first: Tensor | None = None) -> Call:
        assert isinstance(node.signature, CoreSignature)
        inputs = [self._evaluator.operand(value, self._plan.setting) if value else None for value in node.operands]
        if first and inputs[0]:
            inputs[0] = inputs[0]._replace(tensor=first)
        return Call(node.signature.step, inputs, node.signature.captures, self._evaluator.workspace, Ledger())

    def sunk(self, value: Result, move: _Move, depth: int) -> Sunk:
        node, graph, shape = value.node, self._graph, self._plan.measures[value].shape
        stand_in = _StandIn(shape, value.type.element.dtype)
        arranged, axes = _varying_part(move(stand_in))
        uses = sum(user.operands.count(value) * len(graph.ops[user]) for user in graph.users(value))
        is_alone = depth == 0 or (uses == 1 and value not in graph.escaping)
        # Right below the layout op, a chain that changes nothing still has to be rebuilt without it.
        if self.computes and simplest(arranged) is stand_in and arranged.shape == shape:
            return Sunk(value, arranged.shape, axes)
        if isinstance(node, Leaf):
            tensor = self._evaluator.operand(value, self._plan.setting).tensor
            is_free = tensor.is_splat or arranged.nbytes <= self._small_bytes
            if isinstance(node.constant, Late) or not (
                is_free or (is_alone and graph.frees_its_data(node, self._namers))
            ):
                raise _Stuck
            return Sunk(value, arranged.shape, axes, tensor=_along(move(tensor), axes))
        kept = self._cut.running.get(node)
        if kept and kept.reason not in (Reason.WIDENING, Reason.BROADCAST, Reason.VIEW):
            raise _Stuck
        is_single = len(node.results) == len(graph.ops[node]) == 1 and isinstance(node.signature, CoreSignature)
        if not (is_alone and is_single) or depth > _DEEPEST or node.standing.mark:
            raise _Stuck
        self.taken.add(node)
        first = next(iter(node.operands), None)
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

    def _operands(self, node: Node) -> Iterator[tuple[Result, _Move]]:
        """The inputs of an elementwise op, each with how its result sees it."""
        assert isinstance(node.signature, CoreSignature)
        step, shape = node.signature.step, self._plan.measures[node.results[0]].shape
        inputs = node.operands[: len(node.operands) - node.signature.captures]
        if step.name.startswith(("arith.", "math.")):
            for value in filter(None, inputs):
                yield value, lambda tensor: tensor if tensor.shape == shape else layout.broadcast(tensor, shape)
            return
        maps = step.get(INDEXING_MAPS)
        if not maps or len(inputs) - 1 not in node.signature.unread or not writes_each_once(maps[-1], step.results[0]):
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
