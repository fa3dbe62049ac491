"""Recognises the constants whose elements prefold cannot read, and finds how much they store."""

import re
from collections.abc import Callable, Hashable
from math import prod

from prefold_bridge import address_of
from prefold_core.analysis.constants import Unread
from prefold_core.analysis.globals import Globals, State
from prefold_core.analysis.inspector import Inspector
from prefold_core.dialects.globals import LOADS, named_parameter
from prefold_core.dialects.registry import constant_attribute, shown_name
from prefold_core.errors import unsupported
from prefold_core.ir.bindings import Operation
from prefold_core.ir.inline_data import is_inline, read_inline
from prefold_core.ir.steps import Rejected, text_of
from prefold_core.ir.types import TypeReader
from prefold_core.ir.walking import attributes_of, module_around

_GET_BUFFER = "memref.get_global"
# The sizes and the width in a shaped type of any dialect: tensor<2x3x!quant.uniform<i8..., !torch.vtensor<[2,3],f32>.
_SHAPED = re.compile(r"[^<]*<\[?((?:\d+[x,\]]+)*)\D*(\d+)")


def unread_constant(inspector: Inspector, globals: Callable[[], Globals], op: Operation) -> Unread | None:
    """The op has results but no operands or regions, and could not be read."""
    name = shown_name(op)
    holder = _unchanging_global(globals(), op) if name in LOADS or name == _GET_BUFFER else op
    if holder is None:
        return None
    stored = _stored_data(inspector, holder)
    if not (stored or holder is not op or constant_attribute(name) or "const" in name.lower()):
        return None
    try:
        type = text_of(op.results[0].type)
    except Rejected:
        type = "unknown type"
    storage, size = stored or (holder, _bytes_of(type))
    return Unread(storage, size, unsupported(*_cause(inspector.types, op, name, type[:200], storage)).refusal)


def _unchanging_global(globals: Globals, load: Operation) -> Operation | None:
    """The definition behind a load, if that says what the load gives."""
    if load.name == _GET_BUFFER:
        return globals.constant_buffers.get((module_around(load), load.attributes["name"].value))
    source = globals.of_load.get(load)
    return source.op if source and source.state is State.CONSTANT and source.ops.value in source.op.attributes else None


def _stored_data(inspector: Inspector, holder: Operation) -> tuple[Hashable, int] | None:
    """What identifies the elements that the op holds, and their size."""
    program = inspector.program
    for key, attribute in attributes_of(holder).items():
        if (resource := program.resource_name(attribute)) is not None:
            blob = program.blobs.find(resource, address_of(attribute))
            return attribute if blob and blob.is_inline else resource, blob.data.nbytes if blob else 0
        if hasattr(getattr(attribute, "type", None), "shape") and is_inline(program.bindings, holder, key):
            type = inspector.types.read(attribute.type)
            data = type and read_inline(program.bindings, holder, key, type.element, prod(attribute.type.shape))
            return attribute, len(data) if data else _bytes_of(str(attribute.type))
    return None


def _bytes_of(type: str) -> int:
    found = _SHAPED.match(type)
    return -(-prod(map(int, re.findall(r"\d+", found[1]))) * int(found[2]) // 8) if found else 0


def _cause(types: TypeReader, op: Operation, name: str, type: str, storage: Hashable) -> tuple[str, str]:
    if name == _GET_BUFFER:
        return "its weight is a buffer", "Run prefold before bufferization."
    if name.startswith("vhlo."):
        return "it is VHLO", "Convert the module with stablehlo-opt --vhlo-legalize-to-stablehlo first."
    if name.startswith("onnx."):
        return "it is made of ONNX ops", "Run prefold after they are converted to torch or linalg."
    if name == "flow.tensor.constant" and named_parameter(op.attributes["value"]):
        return f"its parameter is in a '{name}'", "Run prefold while parameters are still in globals."
    if not (constant_attribute(name) or name in LOADS):
        return (
            f"it does not know the constant op '{name}'",
            "Run prefold after that is lowered, or register the dialect.",
        )
    if "!quant." in type or "qint" in type:
        return "its weight has a quantised type", "Run prefold after such types are lowered to integers."
    readable = types.read(op.results[0].type)
    if readable is None:
        return f"it cannot hold a {type}", "Give the constant a builtin type with no encoding."
    if readable.element.bits < 8 and isinstance(storage, bytes):
        return f"its weight has packed {readable.element.name} elements", "Store it with a byte for each element."
    return "its constant's elements are not dense", "Store them as dense<...> or as a resource."
