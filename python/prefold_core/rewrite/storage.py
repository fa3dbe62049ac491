"""Whether large constants lie in the ops or beside them, and the step that moves every resource into its op."""

from enum import Enum, auto
from math import prod

from prefold_bridge import address_of
from prefold_core.analysis.constants import name_of
from prefold_core.analysis.graph import Graph
from prefold_core.analysis.inspector import Inspector
from prefold_core.formats.strings import shown
from prefold_core.ir.inline_data import write_inline
from prefold_core.ir.mentions import named_resources
from prefold_core.ir.walking import all_ops, attributes_of
from prefold_core.tensors.workspace import Workspace


class Storage(Enum):
    """Where large constants go."""

    INLINE = auto()
    RESOURCES = auto()


def storage_of_input(graph: Graph) -> Storage:
    """Whatever read the input must read the output, and some readers take no resources."""
    program = graph.inspector.program
    names_data = any(name_of(leaf.constant) is not None for leaf in graph.leaves)
    names_data |= any(isinstance(storage, bytes) for storage in graph.unread_bytes)
    has_outside_data = program.blobs.has_resources() or program.parameters.archive or program.parameters.pack
    return Storage.RESOURCES if names_data or has_outside_data else Storage.INLINE


def inline_resources(inspector: Inspector, workspace: Workspace) -> None:
    """Moves resources into the attributes that name them, in any op. Warns of those that have to stay."""
    program = inspector.program
    if program.blobs.streams_inline_data:
        program.blobs.make_inline()  # the writer does the rest, and warns of the blobs that it cannot place
    else:
        _write_into_ops(inspector, workspace)
    named = named_resources(inspector.scanner, inspector.root)
    if left := [name for name in named.as_data | named.in_attributes if not program.blobs.is_inline(name)]:
        cause = "has no data, is packed, has a type that cannot be inline, or lies inside another attribute"
        program.warn(f"resource {shown(min(left))} stays a resource, since it {cause}")


def _write_into_ops(inspector: Inspector, workspace: Workspace) -> None:
    program = inspector.program
    for op in all_ops(inspector.root):
        for key, attribute in attributes_of(op).items():
            if (name := program.resource_name(attribute)) is None:
                continue
            blob, type = program.blobs.find(name, address_of(attribute)), inspector.types.read(attribute.type)
            if blob and type and blob.data.nbytes == prod(type.static_shape or ()) * type.element.dtype.itemsize:
                write_inline(program.bindings, op, key, attribute.type, type.element, workspace.array(blob.data))
