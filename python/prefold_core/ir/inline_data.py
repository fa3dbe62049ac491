"""The bytes of inline constants, with one byte or more for each element in every version of MLIR."""

from collections.abc import Iterator

import numpy as np

from prefold_bridge import Scanner
from prefold_core.formats.resources import INLINE_HOLDERS, LEAST_INLINE_BYTES
from prefold_core.ir.bindings import Bindings, Operation, Type
from prefold_core.ir.mentions import NamedResources, named_resources
from prefold_core.ir.types import Element
from prefold_core.ir.versions import packs_booleans
from prefold_core.ir.walking import ops_named
from prefold_core.tensors.tensor import Array

_MOST_ELEMENTS = 1 << 40  # that memory could hold; a splat may stand for more
_MOST_LISTED = 100  # MLIR prints more elements than this as hex


def is_inline(bindings: Bindings, op: Operation, attribute: str) -> bool:
    return bindings.bridge.dense_data(op, attribute, 0, 0) is not None


def can_stream(bindings: Bindings, element: Element, count: int) -> bool:
    """Whether a constant of this many elements should be an inline blob, and not an attribute that MLIR holds."""
    has_plain_layout = element.fills_its_bytes or (element.bits < 8 and not element.is_complex)
    return has_plain_layout and count > _MOST_LISTED and count * element.dtype.itemsize >= LEAST_INLINE_BYTES


def resources_named(bindings: Bindings, root: Operation) -> NamedResources:
    """The resources that the root names, where only the ops whose data can be streamed count as constants."""
    scanner = Scanner(bindings.bridge, lambda name, *_: (0, INLINE_HOLDERS.get(name, [""])[0], False))
    return named_resources(scanner, root)


def holders(bindings: Bindings, root: Operation) -> Iterator[tuple[Operation, str]]:
    """The constant ops and globals whose data MLIR does not hold inline, each with the name of that attribute."""
    for op in ops_named(root, INLINE_HOLDERS):
        for attribute in INLINE_HOLDERS[op.name]:
            if not is_inline(bindings, op, attribute) and attribute in op.attributes:
                yield op, attribute


def read_inline(bindings: Bindings, op: Operation, attribute: str, element: Element, count: int) -> memoryview | None:
    """One element for a splat, and None for an attribute of another kind. Valid as long as the context."""
    return inline_elements(bindings, bindings.bridge.attribute_address(op, attribute), element, count)


def inline_elements(bindings: Bindings, attribute: int, element: Element, count: int) -> memoryview | None:
    """The same for the attribute at an address."""
    data = bindings.bridge.elements(attribute, element.dtype.itemsize, min(count, _MOST_ELEMENTS))
    if data is not None and len(data) >= _MOST_ELEMENTS:  # MLIR's own count has overflowed
        return None
    if data is None or element.bits != 1 or len(data) < 2 or not packs_booleans(bindings):
        return data
    return np.unpackbits(np.frombuffer(data[: -(-count // 8)], np.uint8), count=count, bitorder="little").data


def write_inline(bindings: Bindings, op: Operation, attribute: str, type: Type, element: Element, bits: Array) -> None:
    """`bits` has every element, or one for a splat. It is contiguous, and may be changed."""
    data = bits.reshape(-1).view(np.uint8)
    if not element.fills_its_bytes:
        data.reshape(-1, -(-element.bits // 8))[:, -1] &= (1 << element.bits % 8) - 1
    if element.bits == 1 and packs_booleans(bindings):
        data = data * 0xFF if data.size == 1 else np.packbits(data, bitorder="little")
    bindings.bridge.set_dense(op, attribute, type, data)
