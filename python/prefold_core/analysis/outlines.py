"""Copies an op into a function of its own, whose arguments are its constant operands."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from prefold_core.analysis.graph import Literal, Outline, Value
from prefold_core.analysis.literals import read_literal
from prefold_core.analysis.loads import Loads
from prefold_core.dialects import core
from prefold_core.dialects.globals import LOADS
from prefold_core.dialects.registry import constant_attribute, dialect_of, is_pure
from prefold_core.dialects.rewriting import cloned, create
from prefold_core.errors import LATE_DATA, PrefoldError, Unfoldable, missing_data
from prefold_core.formats.resources import Blob
from prefold_core.formats.text_limits import DEEPEST
from prefold_core.ir import bindings
from prefold_core.ir.bindings import Attribute, Operation
from prefold_core.ir.locations import place
from prefold_core.ir.program import Program, resource_name
from prefold_core.ir.steps import Rejected
from prefold_core.ir.walking import all_ops, attribute_of, attributes_of, captured_by, module_around, ops_named

TREE = "prefold.tree"
# Each value with the op that is copied in its place.
_Baked = Mapping[bindings.Value, Operation]


class Contents(NamedTuple):
    """What an op reaches."""

    uses: list[bindings.Value]  # of constants from outside, once for each use
    baked: set[bindings.Value]  # those that must stay constants in the outline
    parameters: list[Operation]  # ops that make its operands which are not data, such as lists; inputs first
    indirect: list[bindings.Value]  # constants that only those use
    callees: dict[str, Operation]
    constants: list[Operation]  # inside it or its callees
    dialects: set[str]
    inside: list[Operation]  # all other ops that run when it does, and its callees


class Outliner:
    def __init__(
        self,
        program: Program,
        constants: Mapping[bindings.Value, Value],
        parameters: Mapping[bindings.Value, Operation],
        loads: Loads,
    ) -> None:
        self._loads = loads
        self._stand_ins: dict[Operation, Attribute] = {}
        self._program, self._ir = program, program.bindings.ir
        self._constants, self._parameters = constants, parameters
        self._functions: dict[Operation, list[tuple[str, Operation]]] = {}
        self._texts: dict[Operation, str] = {}
        self._symbols: dict[Operation, dict[str, Operation]] = {}

    def contents(self, op: Operation, unread: Sequence[int] = ()) -> Contents:
        """Raises Rejected unless the op is pure and all that it uses is constant."""
        found = Contents([], set(), [], [], {}, [], set(), [])
        inside = all_ops(op)
        outer = {*op.operands, *captured_by(op)} if len(inside) > 1 else None
        for nested in inside:
            for position, value in enumerate(nested.operands):
                if value in self._constants:
                    found.uses.append(value)
                    if self._must_stay_constant(nested.name, position, self._constants[value]):
                        found.baked.add(value)
                elif value in self._parameters:
                    self._add_parameter(self._parameters[value], found)
                elif (outer is None or value in outer) and not (nested is op and position in unread):
                    raise Rejected
        self._check_purity(named := [(nested.name, nested) for nested in inside], found)
        found.inside.extend([*(nested for _, nested in named[1:]), *found.callees.values()])
        return found

    def _must_stay_constant(self, user: str, position: int, value: Value) -> bool:
        literal, dialect = value.node.literal and not value.node.literal.is_late, dialect_of(user)
        if dialect:
            return bool(literal) and position in dialect.constant_operands.get(user, ())
        return bool(literal) and value.type.element.name == "index" and value.type.kind == "scalar"

    def _add_parameter(self, last: Operation, found: Contents) -> None:
        stack = [(last, False)]
        while stack:
            op, expanded = stack.pop()
            if op in found.parameters:
                continue
            if expanded:
                found.parameters.append(op)
                continue
            stack.append((op, True))
            for value in op.operands:
                if value in self._parameters:
                    stack.append((self._parameters[value], False))
                else:
                    found.indirect.append(value)

    def _check_purity(self, ops: list[tuple[str, Operation]], found: Contents) -> None:
        """Adds the callees' ops to `ops`."""
        depth, deeper = 0, len(ops)  # where the ops that lie one call deeper begin
        for position, (name, op) in enumerate(ops):
            if position == deeper:
                depth, deeper = depth + 1, len(ops)
            if depth > DEEPEST:
                cause = f"calls are nested deeper than the limit of {DEEPEST}"
                raise PrefoldError(place(op.location, self._program.name), cause)
            if dialect := dialect_of(name):
                found.dialects.add(dialect.name)
            if constant_attribute(name) or (name in LOADS and self._loads.read(op)):
                found.constants.append(op)
            elif name == core.CALL:
                symbol = op.attributes["callee"].value
                if symbol not in found.callees:
                    if (callee := self.definition(op, symbol)) is None:
                        raise Rejected(
                            f"the function @{symbol} has no body, and is not a routine that it calls directly"
                        )
                    found.callees[symbol] = callee
                    if callee not in self._functions:
                        self._functions[callee] = [(nested.name, nested) for nested in all_ops(callee)[1:]]
                    ops += self._functions[callee]
            elif not (is_pure(name) or (position and core.belongs_inside(name))):
                raise Rejected(f"'{name}' is unknown, has effects, is random, or has no exact lowering")

    def definition(self, call: Operation, symbol: str) -> Operation | None:
        scope = module_around(call)
        if scope not in self._symbols:
            ops = (view.operation for view in scope.regions[0].blocks[0].operations)
            self._symbols[scope] = {op.attributes["sym_name"].value: op for op in ops if op.name == "func.func"}
        callee = self._symbols[scope].get(symbol)
        return callee if callee is not None and len(callee.regions[0].blocks) else None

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
        name = resource_name(attribute) if attribute is not None else None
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
        parts.append((each.name, operands, *attributes_of(each).items(), *each.results.types))
    return tuple(parts)


def _text(function: Operation) -> str:
    text: bytes = function.get_asm(binary=True, print_generic_op_form=True, use_local_scope=True, assume_verified=True)
    return text.decode(errors="surrogateescape")
