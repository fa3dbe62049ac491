"""Puts the data into bytecode whose resources MLIR has only declared."""

from prefold_core.formats.bytecode import PADDING, Container, Kind, Row, Section, TableWriter, section_header, varint
from prefold_core.formats.pieces import Pieces
from prefold_core.formats.resources import BUILTIN, EXTERNAL, Blob, Entry, Group, Resources
from prefold_core.tensors.tensor import Tensor
from prefold_core.tensors.workspace import Workspace

_REPLACED = Section.STRINGS, Section.RESOURCE_TABLE, Section.RESOURCES


class Uncarried(Exception):
    """Bytecode has no place for something."""


def _ordered_keys(container: Container, resources: Resources) -> list[tuple[Group, list[bytes]]]:
    """External resources, those that the ops declare, in their order, and then those that no op declares."""
    if resources.unknown_sections:
        raise Uncarried(f"the metadata section '{resources.unknown_sections[0][0]}'")
    declared = {group: [row.key for row in rows] for group, rows in container.resource_groups()}
    external, undeclared = [], []
    for group, entries in resources.groups.items():
        known = set(declared.get(group, ()))
        keys = [key for key in entries if key not in known]
        if keys and group.section == EXTERNAL:
            external.append((group, keys))
        elif keys and (group in declared or group == BUILTIN):
            undeclared.append((group, keys))
        elif keys:
            raise Uncarried(f"the resources of the dialect '{group.name}'")
    return [*external, *declared.items(), *undeclared]


def _encoded(entry: Entry | None, offset: int, tables: TableWriter) -> tuple[Kind, bytes, Tensor | None]:
    if isinstance(entry, Blob):
        header = varint(entry.alignment) + varint(entry.data.nbytes)
        return Kind.BLOB, header + PADDING * (-(offset + len(header)) % entry.alignment), entry.data
    if isinstance(entry, bool):
        return Kind.BOOL, bytes([entry]), None
    return (Kind.BLOB, b"", None) if entry is None else (Kind.STRING, tables.string(entry), None)


def complete_bytecode(descriptor: int, container: Container, resources: Resources, workspace: Workspace) -> None:
    """`container` is what the file holds so far. Its last sections are written again, with the data."""
    tables = TableWriter(container)
    groups = []
    contents: list[bytes | Tensor] = []
    size, alignment = 0, 1
    for group, keys in _ordered_keys(container, resources):
        rows = []
        for key in keys:
            entry = resources.groups.get(group, {}).get(key)
            kind, header, data = _encoded(entry, size, tables)
            contents += [header] if data is None else [header, data]
            rows.append(Row(key, kind, range(size, size + len(header) + (data.nbytes if data else 0))))
            size = rows[-1].span.stop
            alignment = max(alignment, entry.alignment if isinstance(entry, Blob) else 1)
        groups.append((group, rows))

    start = container.header_size
    moved: list[bytes] | None = None
    for code, span in container.sections.items():
        if code in _REPLACED:
            moved = moved or []
        elif moved is None:
            start = span.stop
        else:
            moved.append(section_header(code, len(span)) + container.data[span.start : span.stop])
    pieces = Pieces(start)
    pieces.add(tables.table_section(groups))
    pieces.add(section_header(Section.RESOURCES, size, alignment, pieces.end))
    for piece in [*contents, tables.string_section(), *(moved or [])]:
        pieces.add(piece)
    pieces.write(descriptor, workspace)
