"""Learns from the bindings how their bytecode holds elements, since versions of LLVM differ."""

from functools import cache

from prefold_core.errors import PrefoldError
from prefold_core.formats.bytecode import Cursor, varint
from prefold_core.formats.inline_bytecode import Encoding
from prefold_core.formats.resources import INLINE_STEM
from prefold_core.ir.bindings import Bindings
from prefold_core.ir.declarations import as_container


def _entries(bindings: Bindings, attribute: str) -> set[bytes]:
    holder = bindings.ir.Module.create()
    holder.operation.attributes["prefold.sample"] = bindings.ir.Attribute.parse(attribute)
    container = as_container(bindings, holder.operation)
    return {bytes(container.data[entry.span.start : entry.span.stop]) for entry in container.builtin_attributes()}


def _code_and_data(entry: bytes) -> tuple[int, bytes]:
    cursor = Cursor(entry, range(len(entry)))
    code, _type = cursor.varint(), cursor.varint()
    return code, entry[cursor.at :]


@cache
def inline_encoding(bindings: Bindings) -> Encoding:
    """The encoding, as two modules that differ in one attribute show it. Needs a current context."""
    inline = _entries(bindings, "dense<[true, false, true]> : tensor<3xi1>")
    resource = _entries(bindings, f"dense_resource<{INLINE_STEM.decode()}.sample> : tensor<3xi1>")
    if len(inline - resource) == len(resource - inline) == 1:
        inline_code, data = _code_and_data(min(inline - resource))
        resource_code, position = _code_and_data(min(resource - inline))
        packed, unpacked = varint(1) + b"\5", varint(3) + b"\1\0\1"
        if position == varint(0) and data in (packed, unpacked):
            return Encoding(inline_code, resource_code, data == packed)
    cause = f"the bindings '{bindings.namespace}' encode large constants in bytecode in an unknown way"
    raise PrefoldError("prefold", f"{cause}; read and write text instead")
