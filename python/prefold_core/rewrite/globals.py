"""Makes globals, their loads and stores, and an initializer."""

from functools import cached_property
from typing import NamedTuple

from prefold_core.dialects import core
from prefold_core.dialects.globals import DEFINITIONS, INITIALIZER_MARK, GlobalOps, is_initializer
from prefold_core.dialects.registry import own_types
from prefold_core.dialects.rewriting import create
from prefold_core.ir.bindings import Location, Operation, Type, Value, bindings_of
from prefold_core.ir.symbols import symbol_name, unused_name
from prefold_core.ir.types import ValueType
from prefold_core.ir.walking import ops_inside

_INITIALIZER_NAME = "prefold_initialize"


def stored_type(like: Operation, known: ValueType) -> Type:
    """That of a global for such a value. Dialects with their own tensors keep signless builtin ones in globals."""
    name = known.element.name.replace("si", "i", 1).removeprefix("u") if known.dialect else known.element.name
    return bindings_of(like).ir.Type.parse(str(known._replace(element=known.element._replace(name=name))))


def load_of(definition: Operation, type: Type, known: ValueType) -> Value:
    """The global's value as this type, which `known` describes, at the insertion point."""
    ir, ops, attributes = bindings_of(definition).ir, DEFINITIONS[definition.name], definition.attributes
    name, stored = ops.load if "is_mutable" in attributes else ops.constant_load, attributes["type"].value
    (value,) = create(definition, name, [stored], [], **{"global": ir.FlatSymbolRefAttr.get(symbol_name(definition))})
    builtin, types = stored_type(definition, known), own_types(known)
    if builtin != stored:
        (value,) = create(definition, core.EXTRACT if known.kind == "scalar" else core.CAST, [builtin], [value])
    return create(definition, types.from_builtin, [type], [value])[0] if types else value


def store_to(definition: Operation, value: Value, known: ValueType) -> None:
    ir, types, stored = bindings_of(definition).ir, own_types(known), definition.attributes["type"].value
    if types:
        (value,) = create(definition, types.to_builtin, [stored_type(definition, known)], [value])
    if value.type != stored:
        (value,) = create(
            definition, "tensor.from_elements" if known.kind == "scalar" else core.CAST, [stored], [value]
        )
    reference = {"global": ir.FlatSymbolRefAttr.get(symbol_name(definition))}
    create(definition, DEFINITIONS[definition.name].store, [], [value], **reference)


class _Survey(NamedTuple):
    names: set[str]
    anchor: Operation | None  # the first op after the last global or initializer, if there is one
    last: Operation | None  # that global or initializer


class GlobalMaker:
    """For one module. What it makes comes after the globals and initializers that are there, so it may read them."""

    def __init__(self, module: Operation) -> None:
        self._module, self._ir = module, bindings_of(module).ir
        self._initializer: Operation | None = None

    @cached_property
    def _survey(self) -> _Survey:
        ops = ops_inside(self._module)
        end = max((n + 1 for n, op in enumerate(ops) if op.name in DEFINITIONS or is_initializer(op)), default=0)
        names = {symbol_name(op) for op in ops if "sym_name" in op.attributes}
        return _Survey(names, ops[end] if end < len(ops) else None, ops[end - 1] if end else None)

    def has(self, name: str) -> bool:
        return name in self._survey.names

    def claim(self, stem: str) -> str:
        name = unused_name(stem, self.has)
        self._survey.names.add(name)
        return name

    def _create(self, name: str, attributes: dict[str, object], at: Location, regions: int = 0) -> Operation:
        before = self._survey.anchor if self._initializer is None else self._initializer
        position = self._ir.InsertionPoint(self._module.regions[0].blocks[0] if before is None else before)
        return self._ir.Operation.create(name, attributes=attributes, regions=regions, loc=at, ip=position).operation

    def define(self, ops: GlobalOps, stem: str, type: Type, at: Location, is_late: bool = False) -> Operation:
        """A private global with no value yet."""
        ir = self._ir
        attributes = {
            "sym_name": ir.StringAttr.get(self.claim(stem)),
            "sym_visibility": ir.StringAttr.get("private"),
            "type": ir.TypeAttr.get(type),
        }
        if is_late and not ops.initializes_immutable:
            attributes["is_mutable"] = ir.UnitAttr.get()
        return self._create(ops.definition, attributes, at)

    def initializer_end(self, ops: GlobalOps) -> Operation:
        """The terminator of the initializer that runs last. Ask before defining the globals that it sets."""
        ir, last = self._ir, self._survey.last
        if self._initializer is None and last is not None and self._is_ours(last, ops):
            self._initializer = last
        if self._initializer is None:
            attributes = {
                "function_type": ir.TypeAttr.get(ir.FunctionType.get([], [])),
                INITIALIZER_MARK: ir.UnitAttr.get(),
            }
            if ops.initializer == "func.func":
                attributes["sym_name"] = ir.StringAttr.get(self.claim(_INITIALIZER_NAME))
            self._initializer = self._create(ops.initializer, attributes, ir.Location.unknown(), regions=1)
            body = ir.Block.create_at_start(self._initializer.regions[0])
            ir.Operation.create(ops.terminator, ip=ir.InsertionPoint(body))
        return ops_inside(self._initializer)[-1]

    def _is_ours(self, op: Operation, ops: GlobalOps) -> bool:
        if op.name != ops.initializer or INITIALIZER_MARK not in op.attributes or len(op.regions[0].blocks) != 1:
            return False
        return "sym_name" not in op.attributes or symbol_name(op).startswith(_INITIALIZER_NAME)


class GlobalMakers(dict[Operation, GlobalMaker]):
    """One for each module."""

    def __missing__(self, module: Operation) -> GlobalMaker:
        return self.setdefault(module, GlobalMaker(module))
