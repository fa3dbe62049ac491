"""Copies an op into a function of its own, whose arguments are its constant operands."""

from collections.abc import Hashable, Mapping

from prefold_core.analysis.graph import Literal, Outline, Value
from prefold_core.analysis.literals import read_literal
from prefold_core.analysis.loads import Loads
from prefold_core.analysis.reach import Contents
from prefold_core.dialects import core
from prefold_core.dialects.globals import LOADS
from prefold_core.dialects.registry import constant_attribute, hidden_properties
from prefold_core.dialects.rewriting import cloned, create
from prefold_core.errors import LATE_DATA, Unfoldable, missing_data
from prefold_core.formats.resources import Blob
from prefold_core.ir import bindings
from prefold_core.ir.bindings import Attribute, Operation
from prefold_core.ir.program import Program
from prefold_core.ir.walking import attribute_of, attributes_of, ops_named

TREE = "prefold.tree"
# Each value with the op that is copied in its place.
_Baked = Mapping[bindings.Value, Operation]


class Outliner:
    def __init__(self, program: Program, constants: Mapping[bindings.Value, Value], loads: Loads) -> None:
        self._program, self._ir, self._constants, self._loads = program, program.bindings.ir, constants, loads
        self._stand_ins: dict[Operation, Attribute] = {}
        self._texts: dict[Operation, str] = {}

    def outline(self, op: Operation, found: Contents) -> tuple[Outline, list[Value]]:
        """Raises Unfoldable if a constant inside has no data."""
        outer = dict.fromkeys(found.uses + found.indirect)
        arguments = [value for value in outer if value not in found.baked]
        baked = {value: self._constants[value].node.ops[0] for value in outer if value in found.baked}
        known, signature = self._program.outlines, _signature(op, arguments, baked, found.parameters)
        text = known.get(signature) or self._function_text(op, arguments, baked, found)
        if signature:
            known[signature] = text
        texts = text, *map(self._callee_text, found.callees.values())
        blobs = dict(filter(None, map(self._blob, [*found.constants, *baked.values()])))
        outline = Outline(texts, tuple(sorted(found.dialects)), tuple(blobs.items()))
        return outline, [self._constants[value] for value in arguments]

    def _function_text(self, op: Operation, arguments: list[bindings.Value], baked: _Baked, found: Contents) -> str:
        ir, types = self._ir, [value.type for value in arguments]
        signature = ir.TypeAttr.get(ir.FunctionType.get(types, list(op.results.types)))
        holder = ir.Module.create()
        attributes = {"function_type": signature, "sym_name": ir.StringAttr.get(TREE)}
        function = ir.Operation.create("func.func", attributes=attributes, regions=1, ip=ir.InsertionPoint(holder.body))
        block = ir.Block.create_at_start(function.regions[0], types)
        mapping = dict(zip(arguments, block.arguments, strict=True))
        with ir.InsertionPoint(block):
            mapping |= {value: self._constant(constant) for value, constant in baked.items()}
            for parameter in found.parameters:
                mapping.update(zip(parameter.results, cloned(parameter, mapping).results, strict=True))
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

    def _empty(self, type: bindings.Type) -> bindings.Value:
        """In the place of an init that is never read."""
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

    def _constant(self, op: Operation) -> bindings.Value:
        """A copy of a constant op, or a constant in the place of a load."""
        if op.name not in LOADS:
            return op.clone().operation.results[0]
        (value,) = create(op, core.CONSTANT, op.results.types, [], value=self._held(op)[0])
        return value

    def _held(self, op: Operation) -> tuple[Attribute, Literal]:
        """A constant's or a load's attribute. A parameter gets a resource of its own."""
        loaded = self._loads.read(op) if op.name in LOADS else None
        if loaded is None:
            attribute, type = constant_attribute(op.name) or "", self._loads.types.read(op.results[0].type)
            found = type and type.static_shape is not None and read_literal(self._program, op, attribute, type)
            return None, found[1] if found else Literal(None)
        source, type, literal = loaded
        if literal.is_late:
            raise Unfoldable(*LATE_DATA)
        if literal.form and source.op not in self._stand_ins:
            self._stand_ins[source.op] = self._ir.Attribute.parse(f"dense_resource<prefold.parameter> : {type}")
        return self._stand_ins[source.op] if literal.form else attribute_of(source.op, source.ops.value), literal

    def _blob(self, constant: Operation) -> tuple[bytes, Blob] | None:
        attribute, literal = self._held(constant)
        if literal.resource is None:
            return None
        if literal.data is None:
            raise missing_data(literal.resource)
        name = self._program.resource_name(attribute) if attribute is not None else None
        return name or literal.resource, Blob(literal.alignment, literal.data)


def _signature(op: Operation, arguments: list[bindings.Value], baked: _Baked, parameters: list[Operation]) -> Hashable:
    """All that the text of an op's outline depends on, or None if that includes a region or a global."""
    if len(op.regions) or any(constant.name in LOADS for constant in baked.values()):
        return None
    defined = [*arguments, *baked, *(result for parameter in parameters for result in parameter.results)]
    numbers = {value: number for number, value in enumerate(defined)}
    parts: list[Hashable] = [len(arguments), *(value.type for value in arguments)]
    for each in *baked.values(), *parameters, op:
        operands = tuple(numbers.get(value, value.type) for value in each.operands)
        parts.append((each.name, operands, hidden_properties(each), *attributes_of(each).items(), *each.results.types))
    return tuple(parts)


def _text(function: Operation) -> str:
    text: bytes = function.get_asm(binary=True, print_generic_op_form=True, use_local_scope=True, assume_verified=True)
    return text.decode(errors="surrogateescape")
