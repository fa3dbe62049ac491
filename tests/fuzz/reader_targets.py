"""The readers refuse a file with a place, or give what the writers can write and the readers read back."""

import io
import os
import re

from prefold_core.errors import PrefoldError
from prefold_core.formats.bytecode import Container, Malformed
from prefold_core.formats.bytecode_reader import split_bytecode
from prefold_core.formats.resources import BUILTIN, Blob
from prefold_core.formats.source import Source
from prefold_core.formats.text_reader import split_text
from prefold_core.formats.text_writer import write_text
from prefold_core.tensors.memory import MappedFile
from prefold_core.tensors.workspace import Workspace
from tests.support.folding import MLIR

_OPS = 'module attributes {a.w = dense_resource<w> : tensor<2xi16>, a.s = "{-#"} {} // #-}\n'
_SEEDS = [
    _OPS + '{-# dialect_resources: { builtin: { w: "0x0200000001000200", "a\\22b": "0x01000000" } } #-}\n',
    _OPS + '{-#\r\n external_resources: { e: { s: "x\\n", b: true, z: "0x08000000aB" } },\n other: [{"}"}] #-} {-# #-}',
]
_FILE, _COPY = os.memfd_create("input"), os.memfd_create("copy")


def _source(data):
    os.ftruncate(_FILE, 0)
    os.pwrite(_FILE, data, 0)
    return Source("input", MappedFile(_FILE))


def _plain(resources):
    def plain(entry):
        return (entry.alignment, Workspace(1).array(entry.data).tobytes()) if isinstance(entry, Blob) else entry

    groups = resources.groups.items()
    return {(group, key): plain(entry) for group, entries in groups for key, entry in entries.items()}


def text_seeds():
    return [text.encode() for text in _SEEDS]


def check_text(data):
    try:
        ops, resources, _ = split_text(_source(data))
    except PrefoldError as error:
        assert re.fullmatch(r"input:\d+:\d+", error.place)
        return
    assert ops.count(b"\n") == data.count(b"\n")
    entries = _plain(resources)
    for (group, _), entry in entries.items():
        if group == BUILTIN:
            assert (entry[0].to_bytes(4, "little") + entry[1]).hex().encode() in data.lower()
    os.ftruncate(_COPY, 0)
    write_text(_COPY, [_OPS.encode()], resources, Workspace(1), None)
    _, again, _ = split_text(Source("copy", MappedFile(_COPY)))
    assert (_plain(again), again.unknown_sections) == (entries, resources.unknown_sections)


def bytecode_seeds():
    with MLIR.context():
        for version in 1, 4, 6:
            MLIR.ir.Module.parse(_SEEDS[0]).operation.write_bytecode(file := io.BytesIO(), desired_version=version)
            yield file.getvalue()


def check_bytecode(data):
    source = _source(b"ML\xefR" + data[4:])
    try:
        container = Container(source.data)
        ops, resources = split_bytecode(source, container)
        container.natively_encoded_ops  # noqa: B018
    except Malformed as fault:
        assert 0 <= fault.offset <= len(source.data)
        return
    assert all(entry[1] in source.data[:] for entry in _plain(resources).values() if isinstance(entry, tuple))
    assert not any(row.span for _, rows in Container(ops).resource_groups() for row in rows)
