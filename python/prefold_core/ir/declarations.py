"""Finds the blobs that a module's bytecode declares."""

from prefold_core.formats.bytecode import Container
from prefold_core.formats.resources import BUILTIN
from prefold_core.ir.bindings import Bindings, Module, Operation


def as_container(bindings: Bindings, op: Operation) -> Container:
    data = bytearray()
    bindings.bridge.write_bytecode(op, data.extend)
    return Container(data)


def declared_blobs(container: Container) -> set[bytes]:
    return {listing.key for group, listings in container.resource_groups() if group == BUILTIN for listing in listings}


def renamed_resource(bindings: Bindings, container: Container, module: Module) -> bytes | None:
    """`module` was parsed from `container`.

    MLIR renames a resource that an attribute with no bytecode encoding holds, and so cuts it off from its data.
    """
    if not container.mentions(b"dense_resource<"):
        return None
    lost = declared_blobs(as_container(bindings, module.operation)) - declared_blobs(container)
    return min(lost).rpartition(b"_")[0] if lost else None
