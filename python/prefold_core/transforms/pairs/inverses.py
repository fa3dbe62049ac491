"""Whether one conversion undoes another, bit for bit."""

from collections.abc import Callable, Hashable
from math import prod

import numpy as np

from prefold_core.analysis.constants import Inline
from prefold_core.analysis.inspector import Inspector
from prefold_core.analysis.scratch_function import ScratchFunction
from prefold_core.analysis.structured import maps_of
from prefold_core.errors import Unfoldable
from prefold_core.ir.bindings import Type
from prefold_core.ir.types import ValueType
from prefold_core.ir.walking import ops_inside
from prefold_core.numerics.lanes import load
from prefold_core.planning.planner import Planner
from prefold_core.policy.settings import Policy
from prefold_core.tensors import layout
from prefold_core.tensors.stored import in_memory
from prefold_core.tensors.workspace import Workspace
from prefold_core.transforms.pairs.conversions import Conversion

# Given all ones of a width. That is a NaN with a payload, which no float arithmetic keeps. Alternating bits survive no
# narrowing, and the extremes no saturation; those are also a negative zero and a denormal.
_PATTERNS: list[Callable[[int], int]] = [
    lambda ones: ones,
    lambda ones: ones // 3,
    lambda ones: ones - ones // 3,
    lambda ones: ones - ones // 2,
    lambda ones: ones // 2,
    lambda ones: 1,
    lambda ones: 0,
]
_PROBE_SIZE = 4


class Inverses:
    """Answers for pairs of conversions, and keeps its answers."""

    def __init__(self, inspector: Inspector, workspace: Workspace) -> None:
        self._program, self._types, self._workspace = inspector.program, inspector.types, workspace
        self._planner = Planner(inspector, workspace, Policy())
        self._known: dict[Hashable, bool] = {}

    def undoes(self, second: Conversion, first: Conversion) -> bool:
        if (second.result.type, second.source.type) != (first.source.type, first.result.type):
            return False
        key = first.signature, second.signature
        if key not in self._known:
            self._known[key] = self._decide(first, second)
        return self._known[key]

    def _decide(self, first: Conversion, second: Conversion) -> bool:
        """MLIR's folders must say so. They also cancel pairs that round, so more is asked of ops that could."""
        ir = self._program.bindings.ir
        values = [value for op in (first.op, second.op) for value in (*op.operands, *op.results)]
        if any(isinstance(value.type, ir.MemRefType | ir.UnrankedMemRefType) for value in values):
            return False
        if _is_sized_freely(second):
            return False
        with (scratch := ScratchFunction(first.op)):
            self._compose(scratch, first, second)
            function = scratch.after("canonicalize")
        # An op with effects would still be there.
        ops = [] if function is None else ops_inside(function)
        if function is None or len(ops) != 1 or ops[0].operands[0] != function.regions[0].blocks[0].arguments[0]:
            return False
        if _only_reshapes(first.source.type, first.result.type):
            return True
        with (scratch := ScratchFunction(first.op)):
            self._compose(scratch, first, second)
        return all(self._survives(scratch, pattern) for pattern in _PATTERNS)

    def _compose(self, scratch: ScratchFunction, first: Conversion, second: Conversion) -> None:
        middle = first.applied(scratch.argument(first.source.type), scratch.argument)
        scratch.returns([second.applied(middle, scratch.argument)])

    def _survives(self, scratch: ScratchFunction, pattern: Callable[[int], int]) -> bool:
        """Whether the engines give back a value whose elements have this pattern."""
        finder = self._planner.finder()
        *ops, end = ops_inside(scratch.op)
        probes = []
        for position, argument in enumerate(scratch.block.arguments):
            type = self._types.read(argument.type)
            if type is None or type.sizes is None:
                return False
            probes.append(_probe(type, None if position and type.element.kind == "index" else pattern))
            sizes = tuple(_PROBE_SIZE if size is None else size for size in type.sizes)
            finder.assume(argument, Inline(in_memory(probes[-1], type.element.dtype)), type._replace(sizes=sizes))
        for op in ops:
            finder.take_op(op)
        result = finder.result_of(end.operands[0])
        if result is None:
            return False
        try:
            (tensor,) = self._planner.tensors(self._planner.plan(finder.graph()), [result])
        except Unfoldable:
            return False
        element = result.type.element
        if not (tensor.size and tensor.is_splat):
            return False
        sides = self._workspace.array(layout.element(tensor)).reshape(1), np.frombuffer(probes[0], element.dtype)
        return len({load(side, element).bits.tobytes() for side in sides}) == 1


def _probe(type: ValueType, pattern: Callable[[int], int] | None) -> bytes:
    """One element. With no pattern, a size."""
    element, parts = type.element, 1 + type.element.is_complex
    bits = _PROBE_SIZE if pattern is None else pattern((1 << element.bits) - 1)
    return bits.to_bytes(element.dtype.itemsize // parts, "little") * parts


def _is_sized_freely(conversion: Conversion) -> bool:
    """Whether a dynamic destination says how much comes out. MLIR's folders compare only the types."""
    op, position = conversion.op, conversion.position
    others = [value.type for n, value in enumerate(op.operands) if n != position]
    return (
        op.results[0].type in others and not getattr(op.results[0].type, "has_static_shape", True) and not maps_of(op)
    )


def _only_reshapes(source: Type, result: Type) -> bool:
    """Whether the elements keep their type, and get another shape with room for them all."""
    if getattr(source, "element_type", source) != getattr(result, "element_type", result) or source == result:
        return False
    shapes = [
        type.shape if getattr(type, "has_rank", False) else [-1] if hasattr(type, "has_rank") else None
        for type in (source, result)
    ]
    if shapes[0] == shapes[1]:
        return False
    sizes = [shape or [] for shape in shapes]
    return min([0, *sizes[0], *sizes[1]]) < 0 or prod(sizes[0]) <= prod(sizes[1])
