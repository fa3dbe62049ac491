"""A module that its caller holds, with its blobs in MLIR."""

import numpy as np

from prefold_bridge import object_at
from prefold_core.formats.resources import Blob, Resources
from prefold_core.ir.bindings import Attribute, Bindings, Operation, Type, bindings_of
from prefold_core.ir.blobs import BlobTable
from prefold_core.ir.borrowed_blobs import borrowed_blob
from prefold_core.ir.program import Program
from prefold_core.tensors.workspace import Workspace


def borrowed_program(root: Operation, workspace: Workspace) -> Program:
    """Needs the op's context to be the current one."""
    program = Program(bindings_of(root), root, Resources())
    program.blobs = _BorrowedBlobs(program.bindings, workspace)
    return program


class _BorrowedBlobs(BlobTable):
    """The context owns these, and frees none before it ends."""

    streams_inline_data = False

    def __init__(self, bindings: Bindings, workspace: Workspace) -> None:
        super().__init__(bindings, Resources(), lambda name: False)
        self._workspace = workspace
        self._found: dict[bytes, Blob | None] = {}

    def find(self, name: bytes, attribute: int) -> Blob | None:
        if name not in self._found:
            self._found[name] = borrowed_blob(self._bindings, object_at(attribute, self._bindings.ir.UnitAttr.get()))
        return self._found[name]

    def add(self, stem: bytes, blob: Blob, type: Type) -> Attribute:
        room = np.empty(blob.data.nbytes + blob.alignment, np.uint8)
        data = room[-room.ctypes.data % blob.alignment :][: blob.data.nbytes]
        self._workspace.array(blob.data, data.view(blob.data.dtype).reshape(blob.data.shape))
        name = stem.decode(errors="backslashreplace")
        return self._bindings.ir.DenseResourceElementsAttr.get_from_buffer(data, name, type, alignment=blob.alignment)
