"""Whether one conversion undoes another, bit for bit."""

from collections.abc import Hashable
from math import prod

import numpy as np

from prefold_core.analysis.conversions import Conversion
from prefold_core.analysis.graph import Literal
from prefold_core.analysis.marks import Marks
from prefold_core.analysis.scratch_function import ScratchFunction
from prefold_core.analysis.trees import Finder
from prefold_core.evaluate.plan import Plan
from prefold_core.evaluate.results import Results
from prefold_core.ir.bindings import Type
from prefold_core.ir.program import Program
from prefold_core.ir.types import TypeReader, ValueType
from prefold_core.ir.walking import ops_inside
from prefold_core.numerics.lanes import load
from prefold_core.policy.settings import Policy
from prefold_core.tensors import layout
from prefold_core.tensors.stored import in_memory
from prefold_core.tensors.workspace import Workspace

# All ones is a NaN with a payload, which no float arithmetic keeps. The others survive no narrowing.
_PROBE_BYTES = 0xFF, 0x55, 0xAA
_PROBE_SIZE = 4


class Inverses:
    def __init__(self, program: Program, types: TypeReader, workspace: Workspace) -> None:
        self._program, self._types, self._workspace = program, types, workspace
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
        return all(self._survives(scratch, byte) for byte in _PROBE_BYTES)

    def _compose(self, scratch: ScratchFunction, first: Conversion, second: Conversion) -> None:
        middle = first.applied(scratch.argument(first.source.type), scratch.argument)
        scratch.returns([second.applied(middle, scratch.argument)])

    def _survives(self, scratch: ScratchFunction, byte: int) -> bool:
        """Whether the engines give back a value that is made of this byte."""
        finder = Finder(self._program, self._types, Marks(), {})
        *ops, end = ops_inside(scratch.op)
        probes = []
        for position, argument in enumerate(scratch.block.arguments):
            type = self._types.read(argument.type)
            if type is None or type.sizes is None:
                return False
            probes.append(_probe(type, None if position and type.element.name == "index" else byte))
            sizes = tuple(_PROBE_SIZE if size is None else size for size in type.sizes)
            finder.assume(argument, Literal(in_memory(probes[-1], type.element.dtype)), type._replace(sizes=sizes))
        for op in ops:
            finder.take(op)
        result = finder.constants.get(end.operands[0])
        if result is None:
            return False
        plan = Plan(self._program.bindings, finder.graph(), Policy(), self._workspace)
        results = Results(plan)
        if result.node in plan.failures or not results.settle({result.node: [result]}):
            return False
        tensor, element = results.tensors[result], result.type.element
        if not (tensor.size and tensor.is_splat):
            return False
        sides = self._workspace.array(layout.element(tensor)).reshape(1), np.frombuffer(probes[0], element.dtype)
        return len({load(side, element).bits.tobytes() for side in sides}) == 1


def _probe(type: ValueType, byte: int | None) -> bytes:
    """One element. With no byte, a size."""
    return _PROBE_SIZE.to_bytes(8, "little") if byte is None else bytes([byte]) * type.element.dtype.itemsize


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
