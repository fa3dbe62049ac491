"""Separates a bytecode module's ops from its resources, so that MLIR never holds a blob."""

from prefold_core.formats.bytecode import Container, Cursor, Kind, Malformed, Row, Section, TableWriter, section_header
from prefold_core.formats.resources import DIALECT, Blob, Entry, Resources
from prefold_core.formats.source import Source
from prefold_core.formats.strings import shown
from prefold_core.tensors.stored import Stored
from prefold_core.tensors.tensor import raw_dtype


def split_bytecode(source: Source, container: Container) -> tuple[bytes, Resources]:
    """Bytecode in which every resource is only declared, and the resources. Raises Malformed."""
    resources, declared = Resources(), []
    for group, rows in container.resource_groups():
        entries = resources.groups.setdefault(group, {})
        entries.update((row.key, _entry(source, container, row)) for row in rows if row.span)
        if group.section == DIALECT:
            declared.append((group, [row._replace(span=range(0)) for row in rows]))

    pieces: list[bytes | range] = [range(container.header_size)]
    for code, span in container.sections.items():
        if code == Section.RESOURCE_TABLE:
            pieces += [TableWriter(container).table_section(declared), section_header(Section.RESOURCES, 0)]
        elif code != Section.RESOURCES:
            pieces += [section_header(code, len(span)), span]
    return source.joined(pieces), resources


def _entry(source: Source, container: Container, row: Row) -> Entry:
    source.memory.touch(row.span.start, row.span.start + 1)
    cursor = Cursor(source.data, row.span)
    entry: Entry
    if row.kind == Kind.BLOB:
        alignment, data = blob_span(cursor)
        entry = Blob(alignment, Stored(source.memory, data.start, len(data), raw_dtype(1)), data.start)
    elif row.kind == Kind.BOOL:
        entry = cursor.take(1) != b"\0"
    elif row.kind == Kind.STRING:
        entry, _ = cursor.choose(container.strings)
    if not cursor.done:
        raise Malformed(cursor.at, f"resource {shown(row.key)} is damaged")
    return entry


def blob_span(cursor: Cursor) -> tuple[int, range]:
    """A blob's alignment, and where its data lies."""
    alignment, size = cursor.varint(), cursor.varint()
    alignment = alignment or int(size == 0)  # MLIR writes 0 for a blob with no bytes
    cursor.align(alignment)
    return alignment, cursor.skip(size)
