"""Chooses which large inline constants of a bytecode file become blobs.

The table of attributes does not say which ops hold an entry, so MLIR reads the ops once on trial.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from math import prod

from prefold_bridge import address_of
from prefold_core.errors import PrefoldError
from prefold_core.formats.bytecode import AttributeEntry, Container
from prefold_core.formats.bytecode_reader import split_bytecode
from prefold_core.formats.inline_bytecode import InlineEntry, as_resources, inline_entries
from prefold_core.formats.resources import INLINE_STEM, Resources
from prefold_core.formats.source import Source
from prefold_core.ir.bindings import Bindings, Module
from prefold_core.ir.blobs import resource_name
from prefold_core.ir.inline_data import holders, resources_named
from prefold_core.ir.inline_encoding import inline_encoding
from prefold_core.ir.types import TypeReader

# An op that refuses a resource most likely holds a table, and those are smaller than most weights.
_LEAST_BYTES_OF_TRIALS = 0, 1 << 16, 1 << 20


def _constant_sizes(bindings: Bindings, module: Module) -> dict[bytes, int]:
    """The bytes that each resource must have, if only constants hold it and its elements are whole bytes."""
    types, sizes = TypeReader(bindings), {}
    for op, key in holders(bindings, module.operation):
        attribute = op.attributes[key]
        name = resource_name(bindings, address_of(attribute))
        if name is not None and (type := types.read(attribute.type)) and type.element.fills_its_bytes:
            sizes[name] = prod(type.static_shape or ()) * type.element.dtype.itemsize
    named = resources_named(bindings, module.operation)
    pinned = named.in_attributes | named.perhaps
    return {name: size for name, size in sizes.items() if name not in pinned}


def split_with_inline(
    bindings: Bindings,
    source: Source,
    container: Container,
    large: Sequence[AttributeEntry],
    parse: Callable[[bytes], Module],
) -> tuple[bytes, Resources]:
    """As `split_bytecode`, with those of the large entries cut out that only constants hold."""
    encoding = inline_encoding(bindings)

    def split(cuts: Sequence[InlineEntry]) -> tuple[bytes, Resources]:
        blobs = {cut.name: cut.blob for cut in cuts}
        return split_bytecode(source, container, blobs, as_resources(container, cuts, encoding))

    if any(string.startswith(INLINE_STEM) for string in container.strings):
        return split([])
    candidates, tried = list(inline_entries(source, large, encoding)), 0
    for least in _LEAST_BYTES_OF_TRIALS:
        cuts = [cut for cut in candidates if cut.blob.data.nbytes >= least]
        if len(cuts) not in (0, tried):
            tried = len(cuts)
            # A fault of the file's own shows again when it is read with nothing cut.
            with suppress(PrefoldError), bindings.context():
                sizes = _constant_sizes(bindings, parse(split(cuts)[0]))
                return split([cut for cut in cuts if sizes.get(cut.name) == cut.blob.data.nbytes])
    return split([])
