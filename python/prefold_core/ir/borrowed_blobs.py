"""Reads a blob that MLIR holds, without a copy.

There is no getter. But the bytecode writer hands over a blob's own memory as one chunk, so this writes a module
that holds nothing else, and finds the chunk by the file's resource table.
"""

import mmap

from prefold_core.formats.bytecode import Container, Cursor
from prefold_core.formats.bytecode_reader import blob_span
from prefold_core.formats.resources import Blob
from prefold_core.ir.bindings import Attribute, Bindings
from prefold_core.ir.declarations import as_container
from prefold_core.tensors.stored import in_memory
from prefold_core.tensors.tensor import raw_dtype

_COPIED_BYTES = 1 << 16


def borrowed_blob(bindings: Bindings, attribute: Attribute) -> Blob | None:
    """None if the resource has no data. The blob is valid as long as the attribute's context."""
    holder = bindings.ir.Module.create(bindings.ir.Location.unknown(attribute.context))
    holder.operation.attributes["prefold.blob"] = attribute
    chunks: list[bytes | memoryview] = []
    bindings.bridge.write_bytecode(holder.operation, lambda c: chunks.append(c if len(c) > _COPIED_BYTES else bytes(c)))

    outline = mmap.mmap(-1, sum(map(len, chunks)))  # the pages of a large chunk are never touched
    large = {}
    for chunk in chunks:
        if isinstance(chunk, bytes):
            outline.write(chunk)
        else:
            large[range(outline.tell(), outline.tell() + len(chunk))] = chunk
            outline.seek(len(chunk), 1)
    # That a blob is one chunk is not documented, so a copy is the fallback.
    container = Container(outline) if len(large) <= 1 else as_container(bindings, holder.operation)
    for _, listings in container.resource_groups():
        if listings[0].span:
            alignment, span = blob_span(Cursor(container.data, listings[0].span))
            if large and span not in large:
                container = as_container(bindings, holder.operation)
            data = large[span] if span in large else bytes(container.data[span.start : span.stop])
            return Blob(alignment, in_memory(data, raw_dtype(1)))
    return None
