"""Hex for `i1` tensors means one bit an element up to LLVM 22, and one byte after. A list means the same to all."""

import io
import re
from collections.abc import Iterator
from math import prod

import numpy as np

from prefold_core.tensors.stored import Stored, in_memory
from prefold_core.tensors.tensor import Array, Shape, raw_dtype

_HEX_BOOLEANS = re.compile(rb'"0x(?<=dense<"0x)([0-9A-Fa-f]++)"(?=> : (?:tensor|vector)<((?:\d+x)++)[su]?i1[>,])')
_PIECE_ELEMENTS = 1 << 16


def boolean_list(values: Stored, shape: Shape) -> Iterator[bytes]:
    """The nested list that MLIR prints, a piece at a time. Each byte of `values` is an element, in its lowest bit."""
    # Each element is a record: its opening brackets, its value, its closing brackets and a comma. Zeros are dropped.
    rank = len(shape)
    room = bytes(rank)
    plain = np.frombuffer(b"%sfalse%s, %strue\0%s, " % (room, room, room, room), np.uint8).reshape(2, -1)
    for start in range(0, values.size, _PIECE_ELEMENTS):
        stop = min(start + _PIECE_ELEMENTS, values.size)
        records = plain.take(values.read((range(start, stop),)) & 1, axis=0)
        for axis in range(rank):
            period = prod(shape[axis:])
            records[-start % period :: period, axis] = ord("[")
            records[(-start - 1) % period :: period, rank + 5 + axis] = ord("]")
        if stop == values.size:
            records[-1, -2:] = 0
        yield records.tobytes().translate(None, b"\0")


def _elements(digits: bytes, count: int) -> Array | None:
    """One byte for each element, or None if the digits fit neither meaning."""
    if len(digits) % 2:
        return None
    values = np.frombuffer(bytes.fromhex(digits.decode()), np.uint8)
    # A lone 0x01 is a splat to the newer LLVM, and that reading wins.
    if values.size == -(-count // 8) and digits != b"01":
        return np.unpackbits(values, count=count, bitorder="little")
    return values if values.size == count else None


def with_boolean_lists(text: bytes) -> bytes:
    if b'dense<"' not in text:
        return text
    result, at = io.BytesIO(), 0
    for found in _HEX_BOOLEANS.finditer(text):
        shape = tuple(int(size) for size in found[2].split(b"x")[:-1])
        if (values := _elements(found[1], prod(shape))) is not None:
            result.write(text[at : found.start()])
            result.writelines(boolean_list(in_memory(values, raw_dtype(1)), shape))
            at = found.end()
    if not at:
        return text
    result.write(text[at:])
    return result.getvalue()
