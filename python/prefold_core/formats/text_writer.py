"""Writes printed ops and then the `{-# ... #-}` section, laid out as MLIR prints it."""

import os
from collections.abc import Iterator, Mapping

from prefold_core.formats.pieces import Pieces
from prefold_core.formats.resources import DIALECT, EXTERNAL, Blob, Entry, Resources
from prefold_core.formats.strings import key_token, quoted
from prefold_core.tensors.tensor import Tensor
from prefold_core.tensors.workspace import Workspace

# A tensor is written as hex digits.
Text = list[bytes | Tensor | Iterator[bytes]]


def _value(entry: Entry) -> Text:
    if isinstance(entry, Blob):
        return [b'"0x' + entry.alignment.to_bytes(4, "little").hex().upper().encode(), entry.data, b'"']
    if isinstance(entry, bool):
        return [b"true" if entry else b"false"]
    return [quoted(entry)]


def _lines(items: list[tuple[bytes, Text]], indent: int) -> Text:
    text: Text = []
    for key, value in items:
        text += [b"%s\n%s%s: " % (b"," if text else b"", b" " * indent, key), *value]
    return text


def _braced(items: list[tuple[bytes, Text]], indent: int) -> Text:
    return [b"{", *_lines(items, indent + 2), b"\n%s}" % (b" " * indent)]


def _length(value: Text) -> int:
    characters = sum(len(part) for part in value if isinstance(part, bytes))
    return characters + sum(2 * part.nbytes for part in value if isinstance(part, Tensor))


def _entries(entries: Mapping[bytes, Entry], longest: int | None) -> list[tuple[bytes, Text]]:
    values = ((key_token(key), _value(entry)) for key, entry in entries.items())
    return [(key, value) for key, value in values if longest is None or _length(value) <= longest]


def write_text(descriptor: int, ops: Text, resources: Resources, workspace: Workspace, longest: int | None) -> None:
    """After what the file holds. Resources of more characters than `longest` are left out."""
    sections = []
    for section in DIALECT, EXTERNAL:
        groups = [
            (group.name.encode(), _braced(printed, 4))
            for group, entries in resources.groups.items()
            if group.section == section and (printed := _entries(entries, longest))
        ]
        if groups:
            sections.append((section.encode(), _braced(groups, 2)))
    sections += [(name.encode(), [text]) for name, text in resources.unknown_sections]

    pieces = Pieces(os.fstat(descriptor).st_size, as_hex=True)
    trailer: Text = [b"\n{-#", *_lines(sections, 2), b"\n#-}\n"] if sections else []
    for piece in ops + trailer:
        if isinstance(piece, bytes | Tensor):
            pieces.add(piece)
        else:
            pieces.stream(descriptor, piece)
    pieces.write(descriptor, workspace)
