"""Separates a bytecode module's ops from its resources, so that MLIR never holds a blob."""

from collections.abc import Mapping, Sequence

from prefold_core.formats.bytecode import (
    REBUILT_SECTIONS,
    Container,
    Cursor,
    Kind,
    Listing,
    Malformed,
    Replacement,
    Section,
    TableWriter,
    section_header,
    size_of,
)
from prefold_core.formats.resources import BUILTIN, DIALECT, Blob, Entry, Resources
from prefold_core.formats.source import Source
from prefold_core.formats.strings import shown
from prefold_core.tensors.stored import Stored
from prefold_core.tensors.tensor import Tensor, raw_dtype


def split_bytecode(
    source: Source, container: Container, inline: Mapping[bytes, Blob] = {}, stand_ins: Sequence[Replacement] = ()
) -> tuple[bytes, Resources]:
    """Bytecode in which every resource is only declared, and the resources. Raises Malformed.

    The `inline` blobs are declared last, for the attributes that `stand_ins` replace.
    """
    resources, declared = Resources(), []
    for group, listings in container.resource_groups():
        entries = resources.groups.setdefault(group, {})
        entries.update((listing.key, _entry(source, container, listing)) for listing in listings if listing.span)
        if group.section == DIALECT:
            declared.append((group, [listing._replace(span=range(0)) for listing in listings]))
    if inline:
        resources.groups[BUILTIN].update(inline)
        declared.append((BUILTIN, [Listing(name, Kind.BLOB, range(0)) for name in inline]))

    tables, changed = TableWriter(container), container.attribute_sections(stand_ins)
    pieces: list[bytes | range] = [range(container.header_size)]
    for code, span in container.sections.items():
        if code not in REBUILT_SECTIONS:
            parts = changed.get(code, [span])
            pieces += [section_header(code, size_of(parts)), *(part for part in parts if not isinstance(part, Tensor))]
    pieces += [tables.table_section(declared), section_header(Section.RESOURCES, 0), tables.string_section()]
    return source.joined(pieces), resources


def _entry(source: Source, container: Container, listing: Listing) -> Entry:
    source.memory.touch(listing.span.start, listing.span.start + 1)
    cursor = Cursor(source.data, listing.span)
    entry: Entry
    if listing.kind == Kind.BLOB:
        alignment, data = blob_span(cursor)
        entry = Blob(alignment, Stored(source.memory, data.start, len(data), raw_dtype(1)), data.start)
    elif listing.kind == Kind.BOOL:
        entry = cursor.take(1) != b"\0"
    elif listing.kind == Kind.STRING:
        entry, _ = cursor.choose(container.strings)
    if not cursor.done:
        raise Malformed(cursor.at, f"resource {shown(listing.key)} is damaged")
    return entry


def blob_span(cursor: Cursor) -> tuple[int, range]:
    """A blob's alignment, and where its data lies."""
    alignment, size = cursor.varint(), cursor.varint()
    alignment = alignment or int(size == 0)  # MLIR writes 0 for a blob with no bytes
    cursor.align(alignment)
    return alignment, cursor.skip(size)
