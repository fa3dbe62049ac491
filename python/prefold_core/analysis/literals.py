"""Reads constant ops."""

from collections.abc import Hashable
from math import prod

from prefold_core.analysis.graph import Literal
from prefold_core.formats.strings import shown
from prefold_core.ir.bindings import Operation
from prefold_core.ir.inline_data import read_inline
from prefold_core.ir.program import Program, resource_name
from prefold_core.ir.types import ValueType
from prefold_core.tensors.stored import Stored, in_memory


def read_literal(program: Program, op: Operation, attribute: str, type: ValueType) -> tuple[Hashable, Literal] | None:
    """What the op holds, and a key that equal data shares. None for an attribute of another kind."""
    count, dtype = prod(type.static_shape or ()), type.element.dtype
    inline = read_inline(program.bindings, op, attribute, type.element, count)
    if inline is not None:
        data = in_memory(inline, dtype)
        # MLIR stores equal attributes once, so an address stands for the content.
        return (data.address() if count else 0), Literal(data)

    value = op.attributes[attribute]
    name = resource_name(value)
    if name is None:
        return None
    blob = program.blob(name, value)
    if blob is None:
        return op, Literal(None, name)
    if blob.data.nbytes != count * dtype.itemsize:
        if blob.data.nbytes == -(-count * type.element.bits // 8) and type.element.bits < 8:
            return None  # packed, in an order that only its consumer knows
        sizes = f"has {blob.data.nbytes} bytes, but {value.type} needs {count * dtype.itemsize}"
        raise program.blob_error(blob, f"resource {shown(name)} {sizes}")
    return name, Literal(blob.data.retyped(dtype) if isinstance(blob.data, Stored) else blob.data, name, blob.alignment)
