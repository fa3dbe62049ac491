"""Copies an op into a function of its own, whose arguments are its constant operands."""

from collections.abc import Mapping

from prefold_core.analysis.constant_reader import ConstantReader, Reading
from prefold_core.analysis.constants import External, Late, name_of
from prefold_core.analysis.inspector import Inspector
from prefold_core.analysis.reach import Contents
from prefold_core.analysis.signatures import Outline
from prefold_core.dialects import core
from prefold_core.dialects.globals import LOADS
from prefold_core.dialects.registry import constant_attribute
from prefold_core.dialects.rewriting import cloned, create
from prefold_core.errors import LATE_DATA, Unfoldable, missing_data
from prefold_core.formats.resources import Blob
from prefold_core.ir.bindings import Attribute, Operation, Type, Value
from prefold_core.ir.walking import attribute_of, defining_op, ops_named

TREE = "prefold.tree"
# Each value with the op that is copied in its place.
_Baked = Mapping[Value, Operation]


class Outliner:
    """It is valid until the module changes."""

    def __init__(self, inspector: Inspector, reader: ConstantReader) -> None:
        self._program, self._ir, self._reader = inspector.program, inspector.bindings.ir, reader
        self._stand_ins: dict[Operation, Attribute] = {}
        self._texts: dict[Operation, str] = {}

    def outline(self, op: Operation, found: Contents) -> tuple[Outline, list[Value]]:
        """The outline and its arguments. Raises Unfoldable if a constant inside has no data."""
        outer = dict.fromkeys(found.uses + found.indirect)
        arguments = [value for value in outer if value not in found.baked]
        baked = {value: defining_op(value) for value in outer if value in found.baked}
        texts = self._function_text(op, arguments, baked, found), *map(self._callee_text, found.callees.values())
        blobs = dict(filter(None, map(self._blob, [*found.constants, *baked.values()])))
        return Outline(texts, tuple(sorted(found.dialects)), tuple(blobs.items())), arguments

    def _function_text(self, op: Operation, arguments: list[Value], baked: _Baked, found: Contents) -> str:
        ir, types = self._ir, [value.type for value in arguments]
        signature = ir.TypeAttr.get(ir.FunctionType.get(types, list(op.results.types)))
        holder = ir.Module.create()
        attributes = {"function_type": signature, "sym_name": ir.StringAttr.get(TREE)}
        function = ir.Operation.create("func.func", attributes=attributes, regions=1, ip=ir.InsertionPoint(holder.body))
        block = ir.Block.create_at_start(function.regions[0], types)
        mapping = dict(zip(arguments, block.arguments, strict=True))
        with ir.InsertionPoint(block):
            mapping |= {value: self._constant(constant) for value, constant in baked.items()}
            for modifier in found.modifiers:
                mapping.update(zip(modifier.results, cloned(modifier, mapping).results, strict=True))
            for value in op.operands:
                if value not in mapping:
                    mapping[value] = self._empty(value.type)
            copy = cloned(op, mapping)
            ir.Operation.create("func.return", operands=list(copy.results))
        if found.constants:
            self._replace_loads(copy, op)
        text = _text(function.operation)
        function.operation.erase()
        return text

    def _empty(self, type: Type) -> Value:
        """An empty tensor, in the place of an init that is never read."""
        return self._ir.Operation.create(core.EMPTY, [type]).operation.results[0]

    def _callee_text(self, callee: Operation) -> str:
        if callee not in self._texts:
            holder = self._ir.Module.create()
            copy = callee.clone(self._ir.InsertionPoint(holder.body)).operation
            self._replace_loads(copy, callee)
            self._texts[callee] = _text(copy)
            copy.erase()
        return self._texts[callee]

    def _replace_loads(self, copy: Operation, original: Operation) -> None:
        """An outline has no globals."""
        for copied, load in zip(ops_named(copy, LOADS), ops_named(original, LOADS), strict=True):
            with self._ir.InsertionPoint(copied):
                copied.results[0].replace_all_uses_with(self._constant(load))
            copied.erase()

    def _constant(self, op: Operation) -> Value:
        """A copy of a constant op, or a constant in the place of a load."""
        if op.name not in LOADS:
            return op.clone().operation.results[0]
        reading = self._reader.readable(op)
        assert reading
        (value,) = create(op, core.CONSTANT, op.results.types, [], value=self._attribute(op, reading))
        return value

    def _attribute(self, op: Operation, reading: Reading) -> Attribute:
        """What holds the elements of a constant op or a load. A global's parameter gets a resource of its own."""
        source = reading.source
        if source is None:
            return attribute_of(op, constant_attribute(op.name) or "")
        if isinstance(reading.constant, Late):
            raise Unfoldable(*LATE_DATA)
        if not isinstance(reading.constant, External):
            return attribute_of(source.op, source.ops.value)
        if source.op not in self._stand_ins:
            self._stand_ins[source.op] = self._ir.Attribute.parse(f"dense_resource<prefold.parameter> : {reading.type}")
        return self._stand_ins[source.op]

    def _blob(self, op: Operation) -> tuple[bytes, Blob] | None:
        reading = self._reader.readable(op)
        name = reading and self._program.resource_name(self._attribute(op, reading))
        if reading is None or name is None:
            return None
        if reading.constant.data is None:
            raise missing_data(name_of(reading.constant) or name)
        return name, Blob(1, reading.constant.data)


def _text(function: Operation) -> str:
    text: bytes = function.get_asm(binary=True, print_generic_op_form=True, use_local_scope=True, assume_verified=True)
    return text.decode(errors="surrogateescape")
