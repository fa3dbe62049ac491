"""A module together with the data that MLIR does not hold."""

from prefold_bridge import address_of
from prefold_core.errors import PrefoldError
from prefold_core.formats.resources import Blob, Resources
from prefold_core.formats.source import Source
from prefold_core.ir.bindings import Attribute, Bindings, Module, Operation
from prefold_core.ir.blobs import BlobTable
from prefold_core.ir.locations import place_in_text
from prefold_core.ir.parameters import Parameters, key_of


class Program:
    """A module, its blobs and its parameters."""

    def __init__(
        self, bindings: Bindings, module: Module | Operation, resources: Resources, source: Source | None = None
    ) -> None:
        self.bindings, self.module, self.resources, self.source = bindings, module, resources, source
        self.root: Operation = module.operation
        self.name = source.name if source else "<module>"
        self.parameters = Parameters()
        self.blobs = BlobTable(bindings, resources, lambda name: self.parameters.is_taken(key_of(name)))
        self.warnings: list[str] = []

    def resource_name(self, attribute: Attribute) -> bytes | None:
        return self.blobs.name_in(address_of(attribute))

    def place(self, op: int) -> str:
        """`file:line:col` of the op at this address."""
        return place_in_text(self.bindings.bridge.printed_location(op), self.name)

    def warn(self, cause: str, place: str | None = None) -> None:
        self.warnings.append(f"{place or f'{self.name}:0:0'}: warning: {cause}")

    def blob_error(self, blob: Blob, cause: str) -> PrefoldError:
        return self.source.error(blob.offset, cause) if self.source else PrefoldError(self.name, cause)
