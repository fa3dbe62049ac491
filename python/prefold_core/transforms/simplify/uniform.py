"""The one number that a value holds in every element, where that shows without computing."""

from collections.abc import Callable
from typing import NamedTuple

from prefold_core.analysis.constant_reader import ConstantReader
from prefold_core.analysis.constants import External
from prefold_core.analysis.inspector import Inspector
from prefold_core.analysis.structured import yielded_input
from prefold_core.dialects import core
from prefold_core.ir.bindings import Operation, Value
from prefold_core.ir.types import Element
from prefold_core.ir.walking import block_of, position_of, producer_of
from prefold_core.numerics.lanes import is_supported, load, real
from prefold_core.tensors.probe import only_element
from prefold_core.tensors.stored import Stored
from prefold_core.tensors.tensor import Array

# Each element of the result is one of the first operand's.
_MOVERS = core.words(
    """linalg.broadcast linalg.fill linalg.transpose stablehlo.broadcast_in_dim stablehlo.reshape tensor.cast
    tensor.collapse_shape tensor.expand_shape tensor.extract tensor.extract_slice tensor.reshape tensor.splat
    torch_c.from_builtin_tensor tosa.reshape vector.broadcast vector.shape_cast vector.splat"""
)


class Uniform(NamedTuple):
    number: int | float  # an integer's bits, unsigned
    element: Element

    @staticmethod
    def of(bits: Array | None, element: Element) -> "Uniform | None":
        if bits is None or element.is_complex or not is_supported(element):
            return None
        lanes = load(bits.reshape(1), element)
        return Uniform((real(lanes) if element.is_float else lanes.bits).item(), element)


class Uniforms:
    """Answers are kept, so ask about a value only once all that it depends on has been rewritten."""

    def __init__(self, inspector: Inspector, is_kept: Callable[[Operation], bool]) -> None:
        self._program, self._types, self._is_kept = inspector.program, inspector.types, is_kept
        self._reader = ConstantReader(inspector)
        self._known: dict[Value, Uniform | None] = {}

    def of(self, value: Value) -> Uniform | None:
        path: dict[Value, Operation | None] = {}
        source: Value | None = value
        while source is not None and source not in self._known and source not in path:
            op = path[source] = producer_of(source)
            source = self._source(source, op)
        found = self._known.get(source) if source is not None else self._constant(op)
        for value, op in reversed(path.items()):
            type = found and self._types.read(value.type)
            if not (found and type and type.element == found.element) or (op is not None and self._is_kept(op)):
                found = None
            self._known[value] = found
        return found

    def _source(self, value: Value, op: Operation | None) -> Value | None:
        if op is None:
            op = block_of(value).owner.operation
            is_input = op.name.startswith("linalg.") and position_of(value) < len(op.operands) - len(op.results)
            return op.operands[position_of(value)] if is_input else None
        name = op.name
        if name == "linalg.generic":
            return yielded_input(op, position_of(value), self._types)
        return op.operands[0] if name in _MOVERS else None

    def _constant(self, op: Operation | None) -> Uniform | None:
        reading = None if op is None else self._reader.readable(op)
        if reading is None or (reading.source and self._is_kept(reading.source.op)):
            return None
        # A result that is still lazy has been found to vary. A parameter may have other values when the module runs.
        data = reading.constant.data
        is_settled = not isinstance(reading.constant, External) or self._program.parameters.pack
        if not (isinstance(data, Stored) and data.size and is_settled):
            return None
        return Uniform.of(only_element(data), reading.type.element)
