"""Cuts the large `dense<"0x...">` of constant ops out of text, so that MLIR sees a resource in the place of each."""

import re
from math import prod

from prefold_core.formats.equal_data import EqualData
from prefold_core.formats.resources import INLINE_HOLDERS, Blob, inline_name
from prefold_core.formats.source import Source
from prefold_core.formats.strings import COMMENT, STRING
from prefold_core.tensors.probe import only_element
from prefold_core.tensors.stored import Hex
from prefold_core.tensors.tensor import raw_dtype

_LONGEST_TAIL = 1 << 16
_PART = rb"(?:(?:[su]?i|b?f)(?P<bits>8|16|32|64)(?:E\w++)?|index)"
_TYPE = re.compile(
    rb'"> *: *(?P<type>(?:tensor|vector)<(?P<sizes>(?:[1-9]\d{0,17}x)++)(?P<complex>complex<)?%s(?(complex)>)>)' % _PART
)

# The patterns below match skeletons, in which ` is a string and ~ is a pair of brackets with all that it holds.
_STRING_OR_COMMENT = re.compile(rb"%s|%s" % (STRING, COMMENT))
_INNERMOST_PAIR = re.compile(rb"[(\[{<][^()\[\]{}<>]*+[)\]}>]")
_CUSTOM_HEADS = [
    r"(?:arith|stablehlo)\.constant\s*~?",
    r"(?:torch\.vtensor\.literal|tosa\.const\s+values)\s*\(",
    r"ml_program\.global\s[\w\s]*@[\w$.`-]+\s*\(",
    r"util\.global\s[^=({<\[]*=",
]
_GENERIC_HEADS = [
    rf"`{re.escape(op)}`[\s~]+<?\{{(?:[^({{<\[]*,)?\s*(?:{'|'.join(attributes)})\s*="
    for op, attributes in INLINE_HOLDERS.items()
]
_HEAD = re.compile(rf"(?<![\w$.#!@])(?:{'|'.join(_CUSTOM_HEADS + _GENERIC_HEADS)})\s*\Z".encode())
# More attributes, closing brackets, types and a location: nothing whose own column MLIR records.
_END_OF_OP = re.compile(rb"(?:\s*,[^{}]*+)?(?:\s*+(?::\s*+[!\w.]*+|loc|[~)}>]))*+\s*+")


def _blanked(token: re.Match[bytes]) -> bytes:
    if token[0].startswith(b"//"):
        return b" "
    content = token[0][1:-1]
    return b"`%s`" % content if content.decode("latin-1") in INLINE_HOLDERS else b"`"


def _skeleton(code: bytes) -> bytes:
    code, pairs = _STRING_OR_COMMENT.sub(_blanked, code).replace(b"->", b":"), 1
    while pairs:
        code, pairs = _INNERMOST_PAIR.subn(b"~", code)
    return code


def _item_size(type: re.Match[bytes]) -> int:
    return int(type["bits"] or 64) // 8 * (2 if type["complex"] else 1)


class InlineCutter:
    """Turns literals into blobs. What it is not sure of stays, for MLIR to read or refuse."""

    def __init__(self, source: Source) -> None:
        self._source, self._equal = source, EqualData()
        self.blobs: dict[bytes, Blob] = {}

    def cut(self, head: range, digits: range) -> tuple[range, bytes] | None:
        """The literal's place and the text that replaces it. `head` is the code before it on its line."""
        data = self._source.data
        type = _TYPE.match(data, digits.stop)
        if not type or not _HEAD.search(_skeleton(data[head.start : head.stop])):
            return None
        count, item_size = prod(map(int, type["sizes"].split(b"x")[:-1])), _item_size(type)
        elements = Hex(self._source.memory, digits.start, count, raw_dtype(item_size))
        if len(digits) != 2 * elements.nbytes or only_element(elements) is not None:
            return None
        name = self._equal.first_name(inline_name(len(self.blobs)), type["type"], elements)
        self.blobs.setdefault(name, Blob(1, elements, head.stop, is_inline=True))
        literal, stand_in = range(head.stop, digits.stop + len(b'">')), b"dense_resource<%s>" % name
        # Only spaces can keep a later op of the same line in its column.
        return literal, stand_in if self._ends_line(type.end()) else stand_in.ljust(len(literal))

    def _ends_line(self, at: int) -> bool:
        """Whether the op that goes on at this place is the last of its line."""
        data = self._source.data
        end = data.find(b"\n", at, at + _LONGEST_TAIL)
        if end < 0 and at + _LONGEST_TAIL < len(data):
            return False
        return bool(_END_OF_OP.fullmatch(_skeleton(data[at : len(data) if end < 0 else end])))
