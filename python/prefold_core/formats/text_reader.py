"""Separates a text module's ops from its `{-# ... #-}` sections and large literals, so that MLIR never lexes a blob."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from prefold_core.formats.resources import (
    BUILTIN,
    DIALECT,
    EXTERNAL,
    INLINE_STEM,
    LEAST_INLINE_BYTES,
    Blob,
    Entry,
    Group,
    Resources,
    alignment_fault,
)
from prefold_core.formats.source import Source
from prefold_core.formats.strings import BARE_KEY, COMMENT, KEY, STRING, shown, unquoted
from prefold_core.tensors.stored import Hex
from prefold_core.tensors.tensor import raw_dtype

if TYPE_CHECKING:
    from prefold_core.formats.inline_text import InlineCutter

_OPEN, _CLOSE = b"{-#", b"#-}"
_LITERAL = b'dense<"0x'
_SEARCH_BYTES = 1 << 16
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_PUNCTUATION = b":,"
_SPACE = re.compile(rb"(?:\s++|%s)*+" % COMMENT)
_CODE = re.compile(rb'(?:[^"/]++|%s|/(?!/))*+' % STRING)
_NOT_CODE = re.compile(rb'%s|%s|"[^\n]*+' % (STRING, COMMENT))
_ANY_TOKEN = re.compile(rb'%s|[^\s"{}\[\](),#/]++|[^"]' % STRING)
_KEY, _BARE_KEY, _VALUE = re.compile(KEY), re.compile(BARE_KEY), re.compile(rb"true\b|false\b|%s" % STRING)


class Shortening(NamedTuple):
    """A place in the ops where a literal gave way to a shorter name."""

    end: int  # of the name
    lost: int  # bytes


class SplitText(NamedTuple):
    """A text module's ops, each on the line and column that it had, and its data."""

    ops: bytes
    resources: Resources
    shortenings: list[Shortening]

    def column_in_file(self, line: int, column: int) -> int:
        """The column that a place in the ops has in the file. Only the rest of a constant op can have moved."""
        line_start = len(self.ops) - len(self.ops.split(b"\n", line - 1)[-1])
        return column + sum(lost for end, lost in self.shortenings if line_start < end < line_start + column)


def split_text(source: Source) -> SplitText:
    data = source.data
    if data[:2] in (b"\xff\xfe", b"\xfe\xff"):
        raise source.error(0, "the file is UTF-16; save it as UTF-8")
    if b"\0" in data[:16]:
        raise source.error(data.find(b"\0"), "a zero byte: the file is neither UTF-8 text nor MLIR bytecode")
    return _Splitter(source, cuts_literals=True).split()


class _Splitter:
    def __init__(self, source: Source, cuts_literals: bool) -> None:
        self._source, self._data, self._cuts_literals = source, source.data, cuts_literals
        self._resources = Resources()
        self._pieces: list[bytes | range] = []
        self._shortenings: list[Shortening] = []
        self._size = 0
        self._copied = len(_BYTE_ORDER_MARK) if self._data[:3] == _BYTE_ORDER_MARK else 0

    @cached_property
    def _cutter(self) -> "InlineCutter":
        from prefold_core.formats.inline_text import InlineCutter  # most modules have no large literal

        return InlineCutter(self._source)

    def split(self) -> SplitText:
        data, at = self._data, self._copied
        while (found := self._next_marker(at)) is not None:
            # Strings and comments end with their line, so the line says whether this marker is inside one.
            head = range(max(at, data.rfind(b"\n", at, found) + 1), found)
            if (end_of_code := _end_of(_CODE, data, head.start, found)) < found:
                at = _end_of(_NOT_CODE, data, end_of_code, len(data))
            else:
                at = self._take_section(found) if data[found : found + 3] == _OPEN else self._take_literal(head)
        ops = self._source.joined([*self._pieces, range(self._copied, len(data))])
        if self._shortenings:
            entries = self._resources.groups[BUILTIN]
            if ops.count(INLINE_STEM) > len(self._shortenings) or entries.keys() & self._cutter.blobs.keys():
                # The file uses the private names itself.
                return _Splitter(self._source, cuts_literals=False).split()
            entries.update(self._cutter.blobs)
        return SplitText(ops, self._resources, self._shortenings)

    def _next_marker(self, at: int) -> int | None:
        """The start of a section or of a long literal. Each step is short, so that no search runs far into data."""
        source, size = self._source, len(self._data)
        while at < size:
            stop = min(size, at + _SEARCH_BYTES)
            literal = source.find(_LITERAL, at, stop)
            if (section := source.find(_OPEN, at, stop if literal < 0 else literal)) >= 0:
                return section
            at = stop if literal < 0 else literal + len(_LITERAL)
            if literal >= 0 and self._data.find(b'"', at, at + 2 * LEAST_INLINE_BYTES) < 0:
                return literal
        return None

    def _take_section(self, start: int) -> int:
        section = _Section(self._source, start, self._resources)
        end = section.read()
        self._replace(range(start, end), section.blanked())
        return end

    def _take_literal(self, head: range) -> int:
        """Cuts out the literal after `head` if it can, and returns where its string ends."""
        first = head.stop + len(_LITERAL)
        digits = range(first, self._source.end_of_digits(first))
        if self._data[digits.stop : digits.stop + 1] != b'"':
            return _end_of(_NOT_CODE, self._data, first - len(b'"0x'), len(self._data))
        if not self._cuts_literals or not (cut := self._cutter.cut(head, digits)):
            return digits.stop + 1
        literal, stand_in = cut
        self._replace(literal, stand_in)
        self._shortenings.append(Shortening(self._size, len(literal) - len(stand_in)))
        return literal.stop

    def _replace(self, span: range, text: bytes) -> None:
        self._pieces += [range(self._copied, span.start), text]
        self._size += span.start - self._copied + len(text)
        self._copied = span.stop


def _end_of(pattern: re.Pattern[bytes], data: bytes, start: int, stop: int) -> int:
    found = pattern.match(data, start, stop)
    assert found
    return found.end()


class _Section:
    def __init__(self, source: Source, start: int, resources: Resources) -> None:
        self._source, self._data, self._resources = source, source.data, resources
        self._at = self._line_start = start
        self._newlines = 0

    def read(self) -> int:
        """Add the entries to the resources, and return where the section ends."""
        self._expect(_OPEN)
        for name in self._keys(_BARE_KEY, _CLOSE):
            section = name.decode()
            if section not in (DIALECT, EXTERNAL):
                self._resources.unknown_sections.append((section, self._unknown_value()))
                continue
            self._expect(b"{")
            for owner in self._keys(_BARE_KEY, b"}"):
                group = Group(section, owner.decode())
                entries = self._resources.groups.setdefault(group, {})
                self._expect(b"{")
                for key in self._keys(_KEY, b"}"):
                    entries[key] = self._blob(key) if group == BUILTIN else self._foreign_entry(key)
        return self._at

    def blanked(self) -> bytes:
        """White space that leaves what follows the section where it was."""
        followed = self._data[self._at : self._at + 256].split(b"\n")[0].strip()
        return b"\n" * self._newlines + b" " * (self._at - self._line_start if followed else 1)

    def _fail(self, cause: str, at: int | None = None) -> Exception:
        at = self._at if at is None else at
        return self._source.error(at, f"the file is cut short: {cause}" if at >= len(self._data) else cause)

    def _skip_space(self) -> None:
        space = _SPACE.match(self._data, self._at)
        assert space
        if newlines := space[0].count(b"\n"):
            self._newlines += newlines
            self._line_start = self._at + space[0].rindex(b"\n") + 1
        self._at = space.end()

    def _sees(self, token: bytes) -> bool:
        if self._data[self._at : self._at + 1] not in _PUNCTUATION:
            self._skip_space()
        return bool(self._data[self._at : self._at + len(token)] == token)

    def _accept(self, token: bytes) -> bool:
        found = self._sees(token)
        self._at += len(token) * found
        return found

    def _expect(self, token: bytes) -> None:
        if not self._accept(token):
            raise self._fail(f"expected {shown(token)}")

    def _token(self, pattern: re.Pattern[bytes], description: str) -> bytes:
        self._skip_space()
        token = pattern.match(self._data, self._at)
        if not token:
            raise self._fail(f"expected {description}")
        self._at = token.end()
        return token[0]

    def _unquoted(self, token: bytes) -> bytes:
        try:
            return unquoted(token)
        except ValueError as error:
            raise self._fail(str(error), self._at - len(token)) from None

    def _keys(self, pattern: re.Pattern[bytes], end: bytes) -> Iterator[bytes]:
        """The keys of a list of `key: value`. The caller reads each value."""
        if self._accept(end):
            return
        while True:
            key = self._unquoted(self._token(pattern, "a key"))
            self._expect(b":")
            yield key
            if self._accept(end):
                return
            if not self._accept(b","):
                raise self._fail(f"expected ',' or {shown(end)}")

    def _unknown_value(self) -> bytes:
        self._skip_space()
        start = end = self._at
        depth = 0
        while depth or not (self._sees(b",") or self._sees(_CLOSE)):
            token = self._token(_ANY_TOKEN, shown(_CLOSE))
            depth += (token in b"{[(") - (token in b"}])")
            end = self._at
        return self._source.joined([range(start, end)])

    def _foreign_entry(self, key: bytes) -> Entry:
        if self._sees(b'"0x') and not self._blob_fault(self._at + 3, end := self._source.end_of_digits(self._at + 3)):
            return self._take_blob(end)
        token = self._token(_VALUE, f"a string, true or false as the value of {shown(key)}")
        return self._unquoted(token) if token.startswith(b'"') else token == b"true"

    def _blob(self, key: bytes) -> Blob:
        if not self._sees(b'"0x'):
            raise self._fail(f'resource {shown(key)} is not a string that starts with "0x')
        end = self._source.end_of_digits(self._at + 3)
        if fault := self._blob_fault(self._at + 3, end):
            raise self._fail(f"resource {shown(key)}: {fault[1]}", fault[0])
        return self._take_blob(end)

    def _alignment(self, start: int, end: int) -> int:
        """MLIR prints 0 for a blob with no bytes."""
        stated = int.from_bytes(bytes.fromhex(self._data[start : start + 8].decode()), "little")
        return stated or int(end == start + 8)

    def _blob_fault(self, start: int, end: int) -> tuple[int, str] | None:
        after = self._data[end : end + 1]
        if after in b"\r\n":
            return end, "the string has no closing quote"
        if after != b'"':
            return end, f"{shown(after)} is not a hex digit"
        if (end - start) % 2:
            return end, "the number of hex digits is odd"
        if end - start < 8:
            return start, "the first four bytes, which give the alignment, are missing"
        fault = alignment_fault(self._alignment(start, end))
        return (start, fault) if fault else None

    def _take_blob(self, end: int) -> Blob:
        quote, first = self._at, self._at + 11
        self._at = end + 1
        return Blob(
            self._alignment(quote + 3, end), Hex(self._source.memory, first, (end - first) // 2, raw_dtype(1)), quote
        )
