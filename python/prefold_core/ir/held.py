"""A module that its caller holds, with its blobs in MLIR."""

import numpy as np

from prefold_core.formats.resources import Blob, Resources
from prefold_core.ir.bindings import Attribute, Operation, Type, bindings_of
from prefold_core.ir.held_blobs import held_blob
from prefold_core.ir.program import Program
from prefold_core.tensors.workspace import Workspace


class HeldProgram(Program):
    def __init__(self, root: Operation, workspace: Workspace) -> None:
        super().__init__(bindings_of(root), root, Resources())
        self._workspace = workspace
        self._blobs: dict[bytes, Blob | None] = {}

    def blob(self, name: bytes, attribute: Attribute) -> Blob | None:
        if name not in self._blobs:
            self._blobs[name] = held_blob(self.bindings, attribute)
        return self._blobs[name]

    def add_blob(self, stem: bytes, blob: Blob, type: Type) -> Attribute:
        """The context keeps the buffer alive."""
        room = np.empty(blob.data.nbytes + blob.alignment, np.uint8)
        data = room[-room.ctypes.data % blob.alignment :][: blob.data.nbytes]
        self._workspace.array(blob.data, data.view(blob.data.dtype).reshape(blob.data.shape))
        name = stem.decode(errors="backslashreplace")
        return self.bindings.ir.DenseResourceElementsAttr.get_from_buffer(data, name, type, alignment=blob.alignment)
