"""The one place that reads constant ops, globals and their loads."""

from collections.abc import Hashable
from functools import cached_property
from math import prod
from typing import NamedTuple

from prefold_bridge import address_of
from prefold_core.analysis.constants import Constant, Elided, External, Inline, Late, Resource, Unread
from prefold_core.analysis.globals import Global, Globals, State
from prefold_core.analysis.inspector import Inspector
from prefold_core.analysis.unread import unread_constant
from prefold_core.dialects.globals import EXTERN, LOADS, PARAMETER_CONSTANTS, NamedParameter, named_parameter
from prefold_core.dialects.registry import constant_attribute
from prefold_core.errors import LATE_DATA, PrefoldError
from prefold_core.formats.strings import shown
from prefold_core.ir.bindings import Operation
from prefold_core.ir.inline_data import inline_elements, is_inline
from prefold_core.ir.parameters import ELIDED, Form, key_of
from prefold_core.ir.types import ValueType
from prefold_core.ir.walking import attribute_of, ops_named
from prefold_core.tensors.absent import Absent
from prefold_core.tensors.stored import Stored, in_memory


class Reading(NamedTuple):
    """What a constant op or a load gives."""

    constant: Constant
    type: ValueType
    identity: Hashable  # equal for ops of one kind that are sure to give the same
    source: Global | None = None  # of a load


class ConstantReader:
    """It is valid until the module's globals change."""

    def __init__(self, inspector: Inspector) -> None:
        self._inspector, self._program, self._types = inspector, inspector.program, inspector.types
        self._loaded: dict[Global, Reading | None] = {}

    @cached_property
    def globals(self) -> Globals:
        return Globals(self._inspector)

    def read(self, op: Operation) -> Reading | Unread | None:
        """The op's constant, or the reason why it cannot be read. None if the op is no constant."""
        if len(op.operands) or len(op.regions) or not len(op.results):
            return None
        found = self._load(op) if op.name in LOADS else self._constant_op(op)
        return found or unread_constant(self._inspector, lambda: self.globals, op)

    def readable(self, op: Operation) -> Reading | None:
        """For callers that need no reason."""
        found = self.read(op) if op.name in LOADS or constant_attribute(op.name) else None
        return found if isinstance(found, Reading) else None

    def _constant_op(self, op: Operation) -> Reading | None:
        attribute = constant_attribute(op.name)
        type = self._types.read(op.results[0].type) if attribute else None
        if attribute is None or type is None or type.static_shape is None:
            return None
        return self.of_attribute(self._program.bindings.bridge.attribute_address(op, attribute), type, address_of(op))

    def of_attribute(self, attribute: int, type: ValueType, op: int) -> Reading | None:
        """By the addresses of an attribute and of the op that has it. The type's shape is static."""
        known = self._inspector.constants
        if attribute not in known:
            known[attribute] = self._decode(attribute, type, op)
        constant: Constant | None = known[attribute]
        # MLIR stores equal attributes once. But two resources that were both elided may differ.
        return constant and Reading(constant, type, op if isinstance(constant, Elided) else attribute)

    def _decode(self, attribute: int, type: ValueType, op: int) -> Constant | None:
        program, element, count = self._program, type.element, prod(type.static_shape or ())
        if (inline := inline_elements(program.bindings, attribute, element, count)) is not None:
            return Inline(in_memory(inline, element.dtype))
        name = program.blobs.name_in(attribute)
        if name is None:
            return None
        blob = program.blobs.find(name, attribute)
        if blob is None:
            return Elided(name) if name == ELIDED else self._external(name, type, Form.RESOURCE, op)
        if blob.data.nbytes != count * element.dtype.itemsize:
            if blob.data.nbytes == -(-count * element.bits // 8) and element.bits < 8:
                return None  # packed
            sizes = f"has {blob.data.nbytes} bytes, but {type} needs {count * element.dtype.itemsize}"
            raise program.blob_error(blob, f"resource {shown(name)} {sizes}")
        data = blob.data.retyped(element.dtype) if isinstance(blob.data, Stored) else blob.data
        if blob.is_inline:
            return Inline(data)
        return Resource(data, name, blob.alignment, program.parameters.results.get(name))

    def _external(self, name: bytes, type: ValueType, form: Form, op: int) -> External:
        return External(self._program.parameters.bind(key_of(name), type, self._program.place(op)), name, form)

    def _load(self, load: Operation) -> Reading | None:
        """None unless the global never changes once the program has been loaded."""
        source = self.globals.of_load.get(load)
        if source is None or source.state is State.VARIABLE:
            return None
        if source not in self._loaded:
            self._loaded[source] = self._late(source) if source.state is State.LATE else self.first_value(source)
        return self._loaded[source]

    def _late(self, source: Global) -> Reading | None:
        type = self._types.read(source.op.attributes["type"].value)
        if type is None or type.static_shape is None:
            return None
        data = Absent(prod(type.static_shape), type.element.dtype, LATE_DATA)
        return Reading(Late(data), type, (source.identity, State.LATE), source)

    def first_value(self, source: Global) -> Reading | None:
        """What a global's definition says that it holds."""
        op, type = source.op, self.type_of(source)
        attribute = self._program.bindings.bridge.attribute_address(op, source.ops.value)
        if type is None or not attribute:
            return None
        stored = self.of_attribute(attribute, type, address_of(op))
        constant = stored.constant if stored else self._parameter_of(source, type)
        return constant and Reading(constant, type, (source.identity, attribute), source)

    def _parameter_of(self, source: Global, type: ValueType) -> External | None:
        op = source.op
        if named := self._named(op, source.ops.value):
            is_mounted = named.is_whole and key_of(named.scope) == self._program.parameters.scope
            if is_mounted:
                return self._external(named.key, type, Form.NAMED, address_of(op))
            return External(None, named.key, Form.NAMED)
        is_extern = str(op.attributes[source.ops.value]).startswith(EXTERN)
        return self._external(source.name.encode(), type, Form.EXTERN, address_of(op)) if is_extern else None

    def _named(self, op: Operation, attribute: str) -> NamedParameter | None:
        if attribute not in op.attributes or is_inline(self._program.bindings, op, attribute):
            return None
        return named_parameter(op.attributes[attribute])

    def type_of(self, source: Global) -> ValueType | None:
        """With the shape of its first value. None unless that is static, and fits the global."""
        attributes = source.op.attributes
        declared = self._types.read(attributes["type"].value)
        if declared is None or source.ops.value not in attributes:
            return declared if declared and declared.static_shape is not None else None
        first = self._types.read(attribute_of(source.op, source.ops.value).type) or declared
        fits = first.static_shape is not None and declared.admits(first.static_shape)
        is_alike = (first.element, first.kind) == (declared.element, declared.kind)
        return declared._replace(sizes=first.sizes) if fits and is_alike else None

    def bind_globals(self) -> None:
        """Choose the scope, and check every global against the archive, whether or not anything loads it."""
        parameters = self._program.parameters
        holders = [(source.op, source.ops.value) for source in self.globals.all]
        holders += [(op, "value") for op in ops_named(self._program.root, PARAMETER_CONSTANTS)]
        scopes = {key_of(named.scope): op for op, key in holders if (named := self._named(op, key))}
        if len(scopes) == 1 and parameters.scope is None:
            (parameters.scope,) = scopes
        if scopes and parameters.scope not in scopes:
            choices = ", ".join(f"'{scope}'" for scope in scopes)
            at = self._program.place(address_of(list(scopes.values())[-1]))
            raise PrefoldError(at, f"say which scope the archive holds, with --parameter-scope: one of {choices}")
        for source in self.globals.all:
            self.first_value(source)
