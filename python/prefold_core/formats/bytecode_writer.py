"""Puts the data into bytecode whose resources MLIR has only declared."""

from collections.abc import Sequence, Set

from prefold_core.formats.bytecode import (
    PADDING,
    REBUILT_SECTIONS,
    Container,
    Kind,
    Listing,
    Replacement,
    Section,
    TableWriter,
    section_header,
    size_of,
    varint,
)
from prefold_core.formats.pieces import Pieces
from prefold_core.formats.resources import BUILTIN, EXTERNAL, Blob, Entry, Group, Resources
from prefold_core.tensors.tensor import Tensor
from prefold_core.tensors.workspace import Workspace


class NoPlaceInBytecode(Exception):
    """Bytecode has no place for something."""


def _ordered_keys(container: Container, resources: Resources, inlined: Set[bytes]) -> list[tuple[Group, list[bytes]]]:
    """External resources, those that the ops declare, in their order, and then those that no op declares."""
    if resources.unknown_sections:
        raise NoPlaceInBytecode(f"the metadata section '{resources.unknown_sections[0][0]}'")
    declared = {
        group: keys
        for group, listings in container.resource_groups()
        if (keys := [listing.key for listing in listings if listing.key not in inlined])
    }
    external, undeclared = [], []
    for group, entries in resources.groups.items():
        known = set(declared.get(group, ()))
        keys = [key for key in entries if key not in known]
        if keys and group.section == EXTERNAL:
            external.append((group, keys))
        elif keys and (group in declared or group == BUILTIN):
            undeclared.append((group, keys))
        elif keys:
            raise NoPlaceInBytecode(f"the resources of the dialect '{group.name}'")
    return [*external, *declared.items(), *undeclared]


def _encoded(entry: Entry | None, offset: int, tables: TableWriter) -> tuple[Kind, bytes, Tensor | None]:
    if isinstance(entry, Blob):
        header = varint(entry.alignment) + varint(entry.data.nbytes)
        return Kind.BLOB, header + PADDING * (-(offset + len(header)) % entry.alignment), entry.data
    if isinstance(entry, bool):
        return Kind.BOOL, bytes([entry]), None
    return (Kind.BLOB, b"", None) if entry is None else (Kind.STRING, tables.string(entry), None)


def complete_bytecode(
    descriptor: int,
    container: Container,
    resources: Resources,
    workspace: Workspace,
    inlined: Set[bytes] = frozenset(),
    replacements: Sequence[Replacement] = (),
) -> None:
    """`container` is what the file holds so far. Its last sections are written again, with the data.

    The `inlined` resources leave it, as `replacements` give their attributes the elements themselves.
    """
    tables = TableWriter(container, inlined)
    groups = []
    contents: list[bytes | Tensor] = []
    size, alignment = 0, 1
    for group, keys in _ordered_keys(container, resources, inlined):
        listings = []
        for key in keys:
            entry = resources.groups.get(group, {}).get(key)
            kind, header, data = _encoded(entry, size, tables)
            contents += [header] if data is None else [header, data]
            listings.append(Listing(key, kind, range(size, size + len(header) + (data.nbytes if data else 0))))
            size = listings[-1].span.stop
            alignment = max(alignment, entry.alignment if isinstance(entry, Blob) else 1)
        groups.append((group, listings))

    changed = container.attribute_sections(replacements)
    codes = list(container.sections)
    first = next(at for at, code in enumerate(codes) if code in changed or code in REBUILT_SECTIONS)
    pieces = Pieces(container.sections[codes[first - 1]].stop if first else container.header_size)
    for code in codes[first:]:
        if code == Section.STRINGS:
            pieces.add(tables.table_section(groups))
            pieces.add(section_header(Section.RESOURCES, size, alignment, pieces.end))
            for piece in [*contents, tables.string_section()]:
                pieces.add(piece)
        elif code not in REBUILT_SECTIONS:
            parts = changed.get(code, [container.sections[code]])
            pieces.add(section_header(code, size_of(parts)))
            for part in parts:
                pieces.add(container.data[part.start : part.stop] if isinstance(part, range) else part)
    pieces.write(descriptor, workspace)
