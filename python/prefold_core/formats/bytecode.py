"""The container of MLIR bytecode: its sections and their tables. The ops inside are left to MLIR.

The format is described at https://mlir.llvm.org/docs/BytecodeFormat/.
"""

from collections.abc import Iterable, Iterator, Sequence, Set
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

from prefold_core.formats.resources import DIALECT, EXTERNAL, Group, alignment_fault
from prefold_core.tensors.tensor import Tensor

PADDING = b"\xcb"
NEWEST_VERSION = 6
USE_GENERIC_TEXT = "print the module as text with --mlir-print-op-generic, using the tool that wrote it"
_VERSION_WITH_DIALECT_VERSIONS, _VERSION_WITH_OP_COUNT, _VERSION_WITH_PROPERTIES = 1, 4, 5
_ALIGNED = 0x80


class Section(IntEnum):
    STRINGS = 0
    DIALECTS = 1
    ATTRIBUTES = 2
    ATTRIBUTE_TABLE = 3
    RESOURCES = 5
    RESOURCE_TABLE = 6


# These are made anew whenever resources are taken out or put in.
REBUILT_SECTIONS = Section.STRINGS, Section.RESOURCE_TABLE, Section.RESOURCES


class Kind(IntEnum):
    BLOB = 0
    BOOL = 1
    STRING = 2


class Malformed(Exception):
    def __init__(self, offset: int, cause: str) -> None:
        self.offset, self.cause = offset, cause


class Listing(NamedTuple):
    """One resource. With an empty span it is only declared."""

    key: bytes
    kind: int
    span: range


class AttributeEntry(NamedTuple):
    """Where one attribute's encoding lies, and where the table states its size."""

    span: range
    size_field: range


class Replacement(NamedTuple):
    """Another encoding for an attribute: a header, and then the data if there is any."""

    entry: AttributeEntry
    header: bytes
    data: Tensor | None = None


# A range stands for those bytes of the container.
Part = bytes | range | Tensor


def size_of(parts: Iterable[Part]) -> int:
    return sum(part.nbytes if isinstance(part, Tensor) else len(part) for part in parts)


def _spliced(span: range, changes: Iterable[tuple[range, list[Part]]]) -> list[Part]:
    parts: list[Part] = []
    at = span.start
    for old, new in changes:
        parts += [range(at, old.start), *new]
        at = old.stop
    return [*parts, range(at, span.stop)]


def varint(value: int) -> bytes:
    size = max(1, -(-value.bit_length() // 7))
    return (
        ((2 * value + 1) << (size - 1)).to_bytes(size, "little") if size <= 8 else b"\0" + value.to_bytes(8, "little")
    )


def section_header(section: int, size: int, alignment: int = 1, offset: int = 0) -> bytes:
    """What goes at `offset` in the file, up to the section's first byte."""
    if alignment == 1:
        return bytes([section]) + varint(size)
    header = bytes([section | _ALIGNED]) + varint(size) + varint(alignment)
    return header + PADDING * (-(offset + len(header)) % alignment)


class Cursor:
    def __init__(self, data: Any, span: range) -> None:
        self._data, self.at, self._stop = data, span.start, span.stop

    @property
    def done(self) -> bool:
        return self.at == self._stop

    def skip(self, size: int) -> range:
        if size > self._stop - self.at:
            ended = "the file is cut short" if self._stop == len(self._data) else "a section is damaged"
            raise Malformed(self.at, f"{ended}: {size} bytes are expected, and {self._stop - self.at} remain")
        self.at += size
        return range(self.at - size, self.at)

    def take(self, size: int) -> bytes:
        return bytes(self._data[self.skip(size).start : self.at])

    def varint(self) -> int:
        if self.at < self._stop and (first := self._data[self.at]) & 1:
            self.at += 1
            return int(first >> 1)
        first = self.take(1)[0]
        if not first:
            return int.from_bytes(self.take(8), "little")
        size = (first & -first).bit_length()
        return (first | int.from_bytes(self.take(size - 1), "little") << 8) >> size

    def choose(self, table: list[bytes], flag_bits: int = 0) -> tuple[bytes, int]:
        """An index into a table, and the flags below it."""
        index, flags = divmod(self.varint(), 1 << flag_bits)
        if index >= len(table):
            raise Malformed(self.at, "an index is past the end of its table")
        return table[index], flags

    def align(self, alignment: int) -> None:
        if fault := alignment_fault(alignment):
            raise Malformed(self.at, fault)
        if self.take(-self.at % alignment).strip(PADDING):
            raise Malformed(self.at, "the padding is damaged")

    def section(self) -> tuple[int, range]:
        code, size = self.take(1)[0], self.varint()
        if code & _ALIGNED:
            self.align(self.varint())
        return code & ~_ALIGNED, self.skip(size)


class Container:
    """Raises Malformed, from the constructor or from any table."""

    def __init__(self, data: Any) -> None:
        self.data = data
        cursor = Cursor(data, range(4, len(data)))
        self.version = cursor.varint()
        end = data.find(b"\0", cursor.at)
        self.producer = cursor.take((len(data) if end < 0 else end) - cursor.at + 1)[:-1].decode(errors="replace")
        if self.version > NEWEST_VERSION:
            cause = f"bytecode version {self.version}, by {self.producer}, is newer than {NEWEST_VERSION}"
            raise Malformed(4, f"{cause}: {USE_GENERIC_TEXT}")
        self.header_size = cursor.at
        self.sections: dict[int, range] = {}
        while not cursor.done:
            code, span = cursor.section()
            if self.sections.setdefault(code, span) is not span:
                raise Malformed(span.start, f"section {code} appears twice")

    def _cursor(self, section: Section) -> Cursor:
        if section not in self.sections:
            raise Malformed(len(self.data), f"the file is cut short: the section of {section.name.lower()} is missing")
        return Cursor(self.data, self.sections[section])

    @cached_property
    def strings(self) -> list[bytes]:
        cursor = self._cursor(Section.STRINGS)
        sizes = [cursor.varint() for _ in range(cursor.varint())]
        return [cursor.take(size)[:-1] for size in reversed(sizes)]

    @cached_property
    def _dialect_table(self) -> tuple[list[bytes], list[str]]:
        cursor = self._cursor(Section.DIALECTS)
        dialects, known_ops = [], []
        for _ in range(cursor.varint()):
            name, has_version = cursor.choose(self.strings, self.version >= _VERSION_WITH_DIALECT_VERSIONS)
            dialects.append(name)
            if has_version:
                cursor.section()
        if self.version >= _VERSION_WITH_OP_COUNT:
            cursor.varint()
        while not cursor.done:
            dialect, _ = cursor.choose(dialects)
            for _ in range(cursor.varint()):
                name, was_registered = cursor.choose(self.strings, self.version >= _VERSION_WITH_PROPERTIES)
                try:
                    known_ops += [b".".join([dialect, name]).decode()] * was_registered
                except UnicodeDecodeError:
                    raise Malformed(cursor.at, "an op's name is not UTF-8") from None
        return dialects, known_ops

    @property
    def dialects(self) -> list[bytes]:
        return self._dialect_table[0]

    @property
    def natively_encoded_ops(self) -> list[str]:
        """Ops that the writer knew, and whose properties it therefore wrote in their dialect's own way."""
        return self._dialect_table[1]

    @property
    def attributes(self) -> range:
        """Where attributes and types lie. Those with no encoding of their own are text there, ended by a zero."""
        return self.sections.get(Section.ATTRIBUTES, range(0))

    def builtin_attributes(self, least_size: int = 0) -> Iterator[AttributeEntry]:
        """The builtin attributes that have an encoding of their own, of at least this many bytes."""
        if len(self.attributes) < least_size:
            return
        table, at = self._cursor(Section.ATTRIBUTE_TABLE), self.attributes.start
        left, _types = table.varint(), table.varint()
        while left > 0:
            is_builtin, count = table.choose(self.dialects)[0] == b"builtin", table.varint()
            for _ in range(count):
                field = table.at
                size, is_encoded = divmod(table.varint(), 2)
                if size >= least_size and is_encoded and is_builtin:
                    span = Cursor(self.data, range(at, self.attributes.stop)).skip(size)
                    yield AttributeEntry(span, range(field, table.at))
                at += size
            left -= count

    def attribute_sections(self, replacements: Sequence[Replacement]) -> dict[int, list[Part]]:
        """The contents of the sections that change with these entries, which are in the file's order."""
        if not replacements:
            return {}
        sizes: list[tuple[range, list[Part]]] = []
        encodings = []
        for entry, header, data in replacements:
            parts: list[Part] = [header] if data is None else [header, data]
            encodings.append((entry.span, parts))
            sizes.append((entry.size_field, [varint(2 * size_of(parts) + 1)]))
        return {
            Section.ATTRIBUTE_TABLE: _spliced(self.sections[Section.ATTRIBUTE_TABLE], sizes),
            Section.ATTRIBUTES: _spliced(self.attributes, encodings),
        }

    def mentions(self, text: bytes) -> bool:
        return bool(self.data.find(text, self.attributes.start, self.attributes.stop) >= 0)

    def resource_groups(self) -> Iterator[tuple[Group, list[Listing]]]:
        """In the file's order, which attributes rely on: they refer to a dialect's resource by its position."""
        if Section.RESOURCE_TABLE not in self.sections:
            return
        table, data = self._cursor(Section.RESOURCE_TABLE), self._cursor(Section.RESOURCES)
        external = table.varint()
        while not table.done:
            name, _ = table.choose(self.strings if external > 0 else self.dialects)
            listings = []
            for _ in range(table.varint()):
                (key, _), size, kind = table.choose(self.strings), table.varint(), table.take(1)[0]
                listings.append(Listing(key, kind, data.skip(size)))
            yield Group(EXTERNAL if external > 0 else DIALECT, name.decode(errors="surrogateescape")), listings
            external -= 1


class TableWriter:
    """Builds a resource table for a container, and the string section that goes with it."""

    def __init__(self, container: Container, dropped: Set[bytes] = frozenset()) -> None:
        """`dropped` are keys to leave out. MLIR puts keys after all other strings, so only other keys move."""
        self._dialects = container.dialects
        self._strings = [string for string in container.strings if string not in dropped]
        self._positions = {string: position for position, string in enumerate(self._strings)}

    def string(self, string: bytes) -> bytes:
        if string not in self._positions:
            self._positions[string] = len(self._strings)
            self._strings.append(string)
        return varint(self._positions[string])

    def table_section(self, groups: list[tuple[Group, list[Listing]]]) -> bytes:
        """External groups must come first."""
        parts = [varint(sum(group.section == EXTERNAL for group, _ in groups))]
        for group, listings in groups:
            name = group.name.encode(errors="surrogateescape")
            parts += [self.string(name) if group.section == EXTERNAL else varint(self._dialects.index(name))]
            parts += [
                varint(len(listings)),
                *(self.string(key) + varint(len(at)) + bytes([kind]) for key, kind, at in listings),
            ]
        table = b"".join(parts)
        return section_header(Section.RESOURCE_TABLE, len(table)) + table

    def string_section(self) -> bytes:
        sizes = [varint(len(string) + 1) for string in reversed(self._strings)]
        table = b"".join([varint(len(sizes)), *sizes, *(string + b"\0" for string in self._strings)])
        return section_header(Section.STRINGS, len(table)) + table
