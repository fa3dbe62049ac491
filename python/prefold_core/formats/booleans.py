"""Hex for `i1` tensors means one bit an element up to LLVM 22, and one byte after. A list means the same to all."""

import re
from math import prod

import numpy as np

_HEX_BOOLEANS = re.compile(rb'dense<"0x((?:[0-9A-Fa-f]{2})++)">(?= : (?:tensor|vector)<((?:\d+x)++)[su]?i1[>,])')


def _as_list(match: re.Match[bytes]) -> bytes:
    shape = [int(size) for size in match[2].split(b"x")[:-1]]
    values, count = np.frombuffer(bytes.fromhex(match[1].decode()), np.uint8), prod(shape)
    # A lone 0x01 is a splat to the newer LLVM, and that reading wins.
    if values.size == -(-count // 8) and values.tobytes() != b"\1":
        values = np.unpackbits(values, count=count, bitorder="little")
    if values.size != count:
        return match[0]
    # Each element is a record: its opening brackets, its value, its closing brackets and a comma. Zeros are dropped.
    rank = len(shape)
    records = np.zeros((count, 2 * rank + 7), np.uint8)
    records[:, rank : rank + 5] = np.frombuffer(b"falsetrue\0", np.uint8).reshape(2, 5)[values & 1]
    records[:-1, -2:] = list(b", ")
    for axis in range(rank):
        period = prod(shape[axis:])
        records[::period, axis] = ord("[")
        records[period - 1 :: period, rank + 5 + axis] = ord("]")
    return b"dense<%s>" % records[records != 0].tobytes()


def with_boolean_lists(text: bytes) -> bytes:
    return _HEX_BOOLEANS.sub(_as_list, text) if b'dense<"' in text else text
