"""Reads constant ops and globals."""

from collections.abc import Hashable
from math import prod

from prefold_core.analysis.globals import Global, Globals
from prefold_core.analysis.graph import Literal
from prefold_core.dialects.globals import EXTERN, PARAMETER_CONSTANTS, NamedParameter, named_parameter
from prefold_core.errors import PrefoldError
from prefold_core.formats.strings import shown
from prefold_core.ir.bindings import Operation
from prefold_core.ir.inline_data import is_inline, read_inline
from prefold_core.ir.locations import place
from prefold_core.ir.parameters import ELIDED, Form, key_of
from prefold_core.ir.program import Program
from prefold_core.ir.types import TypeReader, ValueType
from prefold_core.ir.walking import attribute_of, ops_named
from prefold_core.tensors.stored import Stored, in_memory

# With a key that equal data shares.
Found = tuple[Hashable, Literal]


def read_literal(program: Program, op: Operation, attribute: str, type: ValueType) -> Found | None:
    """What the op holds. None for an attribute of another kind."""
    count, dtype = prod(type.static_shape or ()), type.element.dtype
    inline = read_inline(program.bindings, op, attribute, type.element, count)
    if inline is not None:
        held = in_memory(inline, dtype)
        # MLIR stores equal attributes once, so an address stands for the content.
        return (held.address() if count else 0), Literal(held)

    value = attribute_of(op, attribute)
    name = program.resource_name(value)
    if name is None:
        return None
    blob = program.blob(name, value)
    if blob is None:
        return (op, Literal(None, name)) if name == ELIDED else _parameter(program, op, name, type, Form.RESOURCE)
    if blob.data.nbytes != count * dtype.itemsize:
        if blob.data.nbytes == -(-count * type.element.bits // 8) and type.element.bits < 8:
            return None  # packed, in an order that only its consumer knows
        sizes = f"has {blob.data.nbytes} bytes, but {value.type} needs {count * dtype.itemsize}"
        raise program.blob_error(blob, f"resource {shown(name)} {sizes}")
    data = blob.data.retyped(dtype) if isinstance(blob.data, Stored) else blob.data
    return name, Literal(data, name, blob.alignment, source_form=program.parameters.results.get(name))


def _parameter(program: Program, op: Operation, name: bytes, type: ValueType, form: Form) -> Found:
    data = program.parameters.bind(key_of(name), type, place(op.location, program.name))
    return (form, name), Literal(data, name, form=form)


def _named(program: Program, op: Operation, attribute: str) -> NamedParameter | None:
    if attribute not in op.attributes or is_inline(program.bindings, op, attribute):
        return None
    return named_parameter(op.attributes[attribute])


def global_type(found: Global, types: TypeReader) -> ValueType | None:
    """With the shape of its first value. None unless that is static, and fits the global."""
    attributes = found.op.attributes
    declared = types.read(attributes["type"].value)
    if declared is None or found.ops.value not in attributes:
        return declared if declared and declared.static_shape is not None else None
    held = types.read(attribute_of(found.op, found.ops.value).type) or declared
    fits = held.static_shape is not None and declared.admits(held.static_shape)
    return declared._replace(sizes=held.sizes) if fits and (held.element, held.kind) == declared[::2] else None


def read_global(program: Program, found: Global, type: ValueType) -> Found | None:
    """Its first value."""
    op, attribute = found.op, found.ops.value
    if attribute not in op.attributes:
        return None
    if held := read_literal(program, op, attribute, type):
        return held
    if named := _named(program, op, attribute):
        if named.is_whole and key_of(named.scope) == program.parameters.scope:
            return _parameter(program, op, named.key, type, Form.NAMED)
        return named, Literal(None, named.key, form=Form.NAMED)
    is_extern = str(op.attributes[attribute]).startswith(EXTERN)
    return _parameter(program, op, found.name.encode(), type, Form.EXTERN) if is_extern else None


def bind_globals(program: Program, globals: Globals, types: TypeReader) -> None:
    """Choose the scope, and check every global against the archive, whether or not anything loads it."""
    parameters = program.parameters
    holders = [(found.op, found.ops.value) for found in globals.all]
    holders += [(op, "value") for op in ops_named(program.module.operation, PARAMETER_CONSTANTS)]
    scopes = {key_of(named.scope): op for op, key in holders if (named := _named(program, op, key))}
    if len(scopes) == 1 and parameters.scope is None:
        (parameters.scope,) = scopes
    if scopes and parameters.scope not in scopes:
        choices = ", ".join(f"'{scope}'" for scope in scopes)
        at = place(list(scopes.values())[-1].location, program.name)
        raise PrefoldError(at, f"say which scope the archive holds, with --parameter-scope: one of {choices}")
    for found in globals.all:
        if type := global_type(found, types):
            read_global(program, found, type)
