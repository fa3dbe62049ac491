"""What one node would give and cost. Most are worked out on stand-ins, once for all nodes that are alike."""

from collections.abc import Hashable, Sequence
from math import prod
from typing import NamedTuple

from prefold_core.analysis.graph import Leaf, Node, Result
from prefold_core.analysis.measures import DataPath, Measure, Motion, Texture
from prefold_core.analysis.signatures import CoreSignature
from prefold_core.errors import Reason, Refusal, Unfoldable, undefined
from prefold_core.evaluate.call import Ledger, Operand
from prefold_core.evaluate.engines import ENGINES, INTERPRETER
from prefold_core.evaluate.evaluator import Evaluator, Setting
from prefold_core.planning.traits import stored_path, traits
from prefold_core.tensors import layout
from prefold_core.tensors.tensor import Array, Box, DType, Shape, Tensor
from prefold_core.tensors.uninitialised import Uninitialised

_MOST_BYTES = 1 << 62
# A stand-in cannot show where copies or holes lie.
_IRREGULAR = Texture.REPEATING, Texture.HOLED
_ASSEMBLING = "tensor.concat", "tensor.from_elements", "tensor.insert", "tensor.insert_slice", "tensor.pad"


class Estimate(NamedTuple):
    """What a node gives, and what it takes."""

    measures: Sequence[Measure]
    steps: int = 0
    engine: int = -1  # the position in ENGINES of the most general one that it needs
    may_fail: bool = False  # its own part may turn out to have no value
    failure: Refusal | None = None  # if it is known to have none


class _NeedsData(Exception):
    """The shape of a result depends on the elements of an operand."""


class _StandIn(Tensor):
    """Has the size of some data, and none of its elements."""

    def __init__(self, size: int, dtype: DType) -> None:
        self.shape, self.dtype = (size,), dtype

    def read(self, box: Box) -> Array:
        raise _NeedsData


class Estimator:
    """It lasts for a run."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._measures: dict[Hashable, Measure] = {}
        # By a signature and the measures of the operands. The planner looks here first.
        self.alike: dict[Hashable, Estimate] = {}
        self._of_node: dict[Node, Estimate] = {}  # for those that need their real operands

    def of_leaf(self, leaf: Leaf, is_splat: bool) -> Estimate:
        type = leaf.results[0].type
        shape = type.static_shape or ()
        texture = Texture.PLAIN if 0 in shape or not (is_splat or prod(shape) == 1) else Texture.SPLAT
        path = stored_path(0 if texture is Texture.SPLAT else prod(shape), type.element)
        return Estimate([self._measure(shape, type.element.dtype.itemsize, texture, Motion.OTHER, path)])

    def of_failure(self, node: Node, failure: Refusal, steps: int = 0) -> Estimate:
        """What only needs the shape can still have it."""
        types = [(value.type.static_shape, value.type.element.dtype.itemsize) for value in node.results]
        textures = [Texture.UNKNOWN if shape is None else Texture.EMPTY for shape, _ in types]
        measures = [
            self._measure(shape or (), size, texture, Motion.OTHER, DataPath())
            for (shape, size), texture in zip(types, textures, strict=True)
        ]
        return Estimate(measures, steps, failure=failure)

    def of_node(self, node: Node, measures: Sequence[Measure | None], setting: Setting) -> Estimate:
        """`measures` are those of its operands, none of which has failed."""
        if node in self._of_node:
            return self._of_node[node]
        if _can_use_stand_ins(node, measures):
            operands = [
                _stand_in(value, measure) if value and measure else None
                for value, measure in zip(node.operands, measures, strict=True)
            ]
            try:
                estimate = self.alike[node.signature, tuple(measures)] = self._tried(node, operands, measures, setting)
                return estimate
            except _NeedsData:
                pass
        try:
            operands = [self._evaluator.operand(value, setting) if value else None for value in node.operands]
            estimate = self._tried(node, operands, measures, setting)
        except Unfoldable as failure:
            estimate = self.of_failure(node, failure.refusal)
        return self._of_node.setdefault(node, estimate)

    def _tried(
        self, node: Node, operands: Sequence[Operand | None], measures: Sequence[Measure | None], setting: Setting
    ) -> Estimate:
        ledger = Ledger()
        try:
            tensors = self._evaluator.engines.apply(setting.use(node, operands), ledger)
            for tensor, value in zip(tensors, node.results, strict=True):
                _check(tensor, value)
        except Unfoldable as failure:
            return self.of_failure(node, failure.refusal, ledger.steps)
        known = {
            each.tensor: measure.path for each, measure in zip(operands, measures, strict=True) if each and measure
        }
        motion, paths = traits(ledger, known, tensors, [value.type.element for value in node.results])
        results = [
            self._measure(tensor.shape, tensor.dtype.itemsize, _texture(tensor), motion, path)
            for tensor, path in zip(tensors, paths, strict=True)
        ]
        # A lowering's inner steps are not among its results.
        hides_steps = len(ledger.calls) > 1 and INTERPRETER in ledger.engines
        may_fail = bool(ledger.checks) or hides_steps or any(tensor.may_fail for tensor in tensors)
        return Estimate(results, ledger.steps, max(map(ENGINES.index, ledger.engines), default=-1), may_fail)

    def _measure(self, shape: Shape, item_bytes: int, texture: Texture, motion: Motion, path: DataPath) -> Measure:
        parts = (
            shape,
            item_bytes,
            texture,
            *((Motion.OTHER, DataPath()) if texture is Texture.EMPTY else (motion, path)),
        )
        if parts not in self._measures:
            self._measures[parts] = Measure(*parts)
        return self._measures[parts]


def _can_use_stand_ins(node: Node, measures: Sequence[Measure | None]) -> bool:
    textures = {measure.texture for measure in measures if measure}
    # Splats that are put together make a splat if their values are equal.
    may_assemble = not isinstance(node.signature, CoreSignature) or node.name in _ASSEMBLING
    are_splats = Texture.SPLAT in textures and Texture.PLAIN not in textures and len(node.inputs) > 1
    return textures.isdisjoint(_IRREGULAR) and not (may_assemble and are_splats)


def _stand_in(value: Result, measure: Measure) -> Operand | None:
    element, shape = value.type.element, measure.shape
    if measure.texture is Texture.UNKNOWN:
        return None
    if measure.texture is Texture.EMPTY or not measure.bytes:
        return Operand(Uninitialised(shape, element.dtype), element)
    if measure.texture is Texture.SPLAT:
        return Operand(layout.broadcast(layout.element(_StandIn(1, element.dtype)), shape), element)
    return Operand(layout.reshape(_StandIn(prod(shape), element.dtype), shape), element)


def _texture(tensor: Tensor) -> Texture:
    if isinstance(tensor, Uninitialised):
        return Texture.EMPTY if tensor.size else Texture.PLAIN
    if tensor.has_holes:
        return Texture.HOLED
    return Texture.SPLAT if tensor.is_splat else Texture.REPEATING if tensor.repeats else Texture.PLAIN


def _check(tensor: Tensor, value: Result) -> None:
    if not value.type.admits(tensor.shape):
        raise undefined(f"its type does not admit its shape, {list(tensor.shape)}")
    if (max(tensor.shape, default=0) if tensor.is_splat else tensor.nbytes) > _MOST_BYTES:
        raise Unfoldable(Reason.GROWTH, "It has more bytes than a file can hold. Make it smaller.")
