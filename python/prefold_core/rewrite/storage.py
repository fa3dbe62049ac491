"""Whether large constants lie in the ops or beside them, and the step that moves every resource into its op."""

from enum import Enum, auto
from math import prod

from prefold_core.analysis.graph import Graph
from prefold_core.formats.resources import BUILTIN
from prefold_core.formats.strings import shown
from prefold_core.ir.inline_data import write_inline
from prefold_core.ir.mentions import pinned_blobs
from prefold_core.ir.program import Program
from prefold_core.ir.types import TypeReader
from prefold_core.ir.walking import all_ops, attributes_of
from prefold_core.tensors.stored import Stored
from prefold_core.tensors.workspace import Workspace


class Storage(Enum):
    """Where large constants go."""

    INLINE = auto()
    RESOURCES = auto()


def storage_of_input(program: Program, graph: Graph) -> Storage:
    """Whatever read the input must read the output, and some readers take no resources."""
    parameters = program.parameters
    names_data = any(node.literal and node.literal.resource is not None for node in graph.nodes) or any(
        isinstance(storage, bytes) for storage in graph.unread_bytes
    )
    has_outside_data = program.resources.groups[BUILTIN] or parameters.archive or parameters.pack or names_data
    return Storage.RESOURCES if has_outside_data else Storage.INLINE


def inline_resources(program: Program, types: TypeReader, workspace: Workspace) -> None:
    """In the attributes of any op. Warns of those that have to stay."""
    root = program.module.operation
    for op in all_ops(root):
        for key, attribute in attributes_of(op).items():
            if (name := program.resource_name(attribute)) is None:
                continue
            blob, type = program.blob(name, attribute), types.read(attribute.type)
            if blob and type and blob.data.nbytes == prod(type.static_shape or ()) * type.element.dtype.itemsize:
                data = blob.data.retyped(type.element.dtype) if isinstance(blob.data, Stored) else blob.data
                write_inline(program.bindings, op, key, attribute.type, type.element, workspace.array(data))
                program.disposable.add(name)
    named = pinned_blobs(program.bindings, root, [])
    program.disposable -= named
    if left := sorted(name for name in named if program.resources.blob(name)):
        cause = "is packed, has a type that cannot be inline, or lies inside another attribute"
        program.warn(f"resource {shown(left[0])} stays a resource, since it {cause}")
