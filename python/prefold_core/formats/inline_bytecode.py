"""Exchanges inline elements and resources in bytecode's table of attributes.

Either entry is a code and the index of a type. Then comes the length and the data, or the position of the resource.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from prefold_core.formats.bytecode import AttributeEntry, Container, Cursor, Replacement, varint
from prefold_core.formats.resources import DIALECT, Blob, inline_name
from prefold_core.formats.source import Source
from prefold_core.tensors.stored import Stored
from prefold_core.tensors.tensor import Tensor, raw_dtype


class Encoding(NamedTuple):
    """How one version of MLIR writes elements."""

    inline_code: int
    resource_code: int
    packs_booleans: bool


class InlineEntry(NamedTuple):
    """An attribute with inline elements, and the blob that can stand for it."""

    entry: AttributeEntry
    type: int
    name: bytes
    blob: Blob


def _declared_keys(container: Container) -> list[bytes]:
    """The resources that attributes can refer to, by position."""
    return [row.key for group, rows in container.resource_groups() if group.section == DIALECT for row in rows]


def inline_entries(source: Source, entries: Sequence[AttributeEntry], encoding: Encoding) -> Iterator[InlineEntry]:
    """Those of the entries that hold inline elements. Raises Malformed."""
    for number, entry in enumerate(entries):
        source.memory.touch(entry.span.start, entry.span.start + 1)
        cursor = Cursor(source.data, entry.span)
        if cursor.varint() != encoding.inline_code:
            continue
        type, size = cursor.varint(), cursor.varint()
        if cursor.at + size == entry.span.stop:
            blob = Blob(1, Stored(source.memory, cursor.at, size, raw_dtype(1)), cursor.at, is_inline=True)
            yield InlineEntry(entry, type, inline_name(number), blob)


def as_resources(container: Container, cuts: Sequence[InlineEntry], encoding: Encoding) -> list[Replacement]:
    """Entries that refer to resources, which must be declared in this order after the container's own."""
    return [
        Replacement(cut.entry, varint(encoding.resource_code) + varint(cut.type) + varint(position))
        for position, cut in enumerate(cuts, len(_declared_keys(container)))
    ]


def as_inline(container: Container, inline: Mapping[bytes, Tensor], encoding: Encoding) -> Iterator[Replacement]:
    """Entries that hold the data of these resources, and that refer to the others as if only those were declared."""
    keys = _declared_keys(container)
    positions = {key: position for position, key in enumerate(key for key in keys if key not in inline)}
    for entry in container.builtin_attributes():
        cursor = Cursor(container.data, entry.span)
        if cursor.varint() != encoding.resource_code:
            continue
        type, key = varint(cursor.varint()), keys[cursor.varint()]
        if key in inline:
            yield Replacement(entry, varint(encoding.inline_code) + type + varint(inline[key].nbytes), inline[key])
        else:
            yield Replacement(entry, varint(encoding.resource_code) + type + varint(positions[key]))
