"""Moves a module's large resources out, and gathers what its new pack holds."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from prefold_bridge import address_of
from prefold_core.analysis.constant_reader import ConstantReader
from prefold_core.analysis.constants import Resource
from prefold_core.analysis.globals import Global, State
from prefold_core.analysis.inspector import Inspector
from prefold_core.analysis.places import can_load_at
from prefold_core.dialects.globals import DEFINITIONS, EXTERN, ML_PROGRAM, UTIL, NamedParameter, own_global_ops
from prefold_core.dialects.registry import data_attribute
from prefold_core.formats.strings import STRING, unquoted
from prefold_core.ir.bindings import Operation
from prefold_core.ir.blobs import resource_name
from prefold_core.ir.mentions import named_resources
from prefold_core.ir.parameters import Form, key_of
from prefold_core.ir.program import Program
from prefold_core.ir.symbols import symbol_name, unused_name
from prefold_core.ir.types import ValueType
from prefold_core.ir.walking import attributes_of, defining_op, module_around, ops_where
from prefold_core.parameters.archive import Parameter
from prefold_core.parameters.pack import Format
from prefold_core.rewrite.globals import GlobalMakers, load_of, stored_type
from prefold_core.tensors.tensor import Tensor

_DEFAULT_SCOPE = "model"


class _Holder(NamedTuple):
    """A constant op or a global whose value is one of the module's own resources."""

    op: Operation
    attribute: str
    type: ValueType
    name: bytes
    data: Tensor
    of_global: Global | None


class Exporter:
    """Makes one pack."""

    def __init__(self, program: Program, format: Format, small_bytes: int) -> None:
        self._inspector = Inspector(program)
        self._program, self._ir, self._types = program, program.bindings.ir, self._inspector.types
        self._format, self._small_bytes = format, small_bytes
        self._parameters, self._makers = program.parameters, GlobalMakers()
        self._moved: dict[str, Parameter] = {}
        self._keys: dict[tuple[bytes, ValueType], str] = {}
        self._definitions: dict[tuple[Operation, bytes, ValueType], Operation] = {}

    def export(self) -> dict[str, Parameter]:
        """The archive's tensors, less those that folding used up, and then the ones that leave the module."""
        program, holders = self._program, list(self._holders())
        named = named_resources(self._inspector.scanner, program.root)
        pinned = named.in_attributes | named.perhaps | self._named_by_others(holders)
        undefined = set()
        for holder in sorted(holders, key=lambda holder: not holder.of_global):
            if holder.name in pinned or holder.data.nbytes <= self._small_bytes or not self._has_element(holder.type):
                continue
            if self._parameters.results.get(holder.name) is Form.RESOURCE:
                self._add(key_of(holder.name), holder)
                undefined.add(holder.name)
            elif holder.of_global:
                self._move_global(holder, holder.of_global)
            elif can_load_at(holder.op):
                self._move_constant(holder)
        for name in undefined:
            program.blobs.move_out(name)
        mounted = self._parameters.archive.parameters if self._parameters.archive else {}
        bound = self._parameters.bound
        used_up = bound.keys() - self._words()
        kept = {key: found._replace(declared=bound.get(key)) for key, found in mounted.items() if key not in used_up}
        return kept | self._moved

    def _holders(self) -> Iterator[_Holder]:
        reader = ConstantReader(self._inspector)
        globals = {found.op: found for found in reader.globals.all}
        for op in ops_where(self._program.root, lambda name: data_attribute(name) is not None):
            found = globals.get(op)
            reading = reader.first_value(found) if found else reader.readable(op)
            if reading and isinstance(reading.constant, Resource):
                name, data = reading.constant.name, reading.constant.data
                yield _Holder(op, data_attribute(op.name) or "", reading.type, name, data, found)

    def _named_by_others(self, holders: Sequence[_Holder]) -> set[bytes | None]:
        """The resources of the constants and globals that cannot be read, and so cannot move."""
        program, movable = self._program, {address_of(holder.op) for holder in holders}
        others = (
            op
            for op in ops_where(program.root, lambda name: bool(data_attribute(name)))
            if address_of(op) not in movable
        )
        attributes = (program.bindings.bridge.attribute_address(op, data_attribute(op.name) or "") for op in others)
        return {resource_name(program.bindings, attribute) for attribute in attributes}

    def _has_element(self, type: ValueType) -> bool:
        return type.kind == "tensor" and self._format.holds(type.element.name.removeprefix("s"))

    def _add(self, key: str, holder: _Holder) -> None:
        element, shape = holder.type.element.name.removeprefix("s"), holder.type.static_shape or ()
        self._moved.setdefault(key, Parameter(element, shape, holder.data))

    def _is_taken(self, key: str) -> bool:
        return key in self._moved or self._parameters.is_taken(key)

    def _new_key(self, holder: _Holder, is_symbol: bool) -> str:
        maker = self._makers[module_around(holder.op)]

        def is_taken(key: str) -> bool:
            is_other_blob = key.encode() != holder.name and key.encode() in self._parameters.results
            return self._is_taken(key) or is_other_blob or (is_symbol and maker.has(key))

        return unused_name(key_of(holder.name), is_taken, self._format.LONGEST_KEY)

    def _set_named(self, definition: Operation, holder: _Holder) -> None:
        if (holder.name, holder.type) not in self._keys:
            self._keys[holder.name, holder.type] = self._new_key(holder, is_symbol=False)
        key, scope = self._keys[holder.name, holder.type], self._parameters.scope
        named = NamedParameter((_DEFAULT_SCOPE if scope is None else scope).encode(), key.encode())
        self._set(definition, holder, str(named), key)

    def _set(self, definition: Operation, holder: _Holder, reference: str, key: str) -> None:
        type = stored_type(definition, holder.type)
        definition.attributes[DEFINITIONS[definition.name].value] = self._ir.Attribute.parse(f"{reference} : {type}")
        self._add(key, holder)

    def _move_global(self, holder: _Holder, found: Global) -> None:
        if holder.type.dialect:
            return
        if found.ops is UTIL:
            self._set_named(found.op, holder)
        else:
            # The name is the key, so a changed tensor needs another name.
            is_too_long = len(found.name.encode()) > self._format.LONGEST_KEY
            if holder.name in self._parameters.results or self._is_taken(found.name) or is_too_long:
                if found.is_private and not found.is_named_elsewhere:
                    self._rename(found, self._new_key(holder, is_symbol=True))
                elif self._is_taken(found.name):
                    return
            self._set(found.op, holder, EXTERN, symbol_name(found.op))
        if found.state is State.CONSTANT and found.op.attributes["type"].value == self._ir.Type.parse(str(holder.type)):
            self._definitions[module_around(found.op), holder.name, holder.type] = found.op

    def _rename(self, found: Global, name: str) -> None:
        found.op.attributes["sym_name"] = self._ir.StringAttr.get(self._makers[module_around(found.op)].claim(name))
        for access in found.loads + found.stores:
            access.attributes["global"] = self._ir.FlatSymbolRefAttr.get(symbol_name(found.op))

    def _move_constant(self, holder: _Holder) -> None:
        op, module, result = holder.op, module_around(holder.op), holder.op.results[0]
        if (module, holder.name, holder.type) not in self._definitions:
            is_extern = self._parameters.results.get(holder.name) is Form.EXTERN
            ops = ML_PROGRAM if is_extern else own_global_ops(op.context)
            name = key_of(holder.name) if ops is UTIL else self._new_key(holder, is_symbol=True)
            definition = self._makers[module].define(ops, name, stored_type(op, holder.type), op.location)
            self._set_named(definition, holder) if ops is UTIL else self._set(definition, holder, EXTERN, name)
            self._definitions[module, holder.name, holder.type] = definition
        with self._ir.InsertionPoint(op), op.location:
            loaded = load_of(self._definitions[module, holder.name, holder.type], result.type, holder.type)
        for name, attribute in attributes_of(op).items():
            if "." in name:
                defining_op(loaded).attributes[name] = attribute
        result.replace_all_uses_with(loaded)
        op.erase()

    def _words(self) -> set[str]:
        """All that could be a key, wherever in the module it stands."""
        program = self._program
        text = program.bindings.bridge.print(program.module.operation, generic=True, elide=True)
        named = named_resources(self._inspector.scanner, program.root)
        return set(map(key_of, chain(map(unquoted, re.findall(STRING, text)), *named)))
