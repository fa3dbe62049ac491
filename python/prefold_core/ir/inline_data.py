"""The bytes of inline constants, with one byte or more for each element in every version of MLIR."""

from functools import cache

import numpy as np

from prefold_core.ir.bindings import Bindings, Operation, Type
from prefold_core.ir.types import Element
from prefold_core.tensors.tensor import Array

_MOST_ELEMENTS = 1 << 40  # that memory could hold; a splat may stand for more


@cache
def _packs_booleans(bindings: Bindings) -> bool:
    """Up to LLVM 22, eight to a byte."""
    holder = bindings.ir.Module.parse("%0 = arith.constant dense<[false, true]> : tensor<2xi1>")
    return bytes(bindings.bridge.dense_data(holder.body.operations[0].operation, "value", 1, 1) or b"") != b"\0"


def is_inline(bindings: Bindings, op: Operation, attribute: str) -> bool:
    return bindings.bridge.dense_data(op, attribute, 0, 0) is not None


def read_inline(bindings: Bindings, op: Operation, attribute: str, element: Element, count: int) -> memoryview | None:
    """One element for a splat, and None for an attribute of another kind. Valid as long as the context."""
    return inline_elements(bindings, bindings.bridge.attribute_address(op, attribute), element, count)


def inline_elements(bindings: Bindings, attribute: int, element: Element, count: int) -> memoryview | None:
    """The same for the attribute at an address."""
    data = bindings.bridge.elements(attribute, element.dtype.itemsize, min(count, _MOST_ELEMENTS))
    if data is not None and len(data) >= _MOST_ELEMENTS:  # MLIR's own count has overflowed
        return None
    if data is None or element.bits != 1 or len(data) < 2 or not _packs_booleans(bindings):
        return data
    return np.unpackbits(np.frombuffer(data[: -(-count // 8)], np.uint8), count=count, bitorder="little").data


def write_inline(bindings: Bindings, op: Operation, attribute: str, type: Type, element: Element, bits: Array) -> None:
    """`bits` has every element, or one for a splat. It is contiguous, and may be changed."""
    data = bits.reshape(-1).view(np.uint8)
    if not element.fills_its_bytes:
        data.reshape(-1, -(-element.bits // 8))[:, -1] &= (1 << element.bits % 8) - 1
    if element.bits == 1 and _packs_booleans(bindings):
        data = data * 0xFF if data.size == 1 else np.packbits(data, bitorder="little")
    bindings.bridge.set_dense(op, attribute, type, data)
