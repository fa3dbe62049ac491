"""A module together with the resources that MLIR does not hold."""

import re

from prefold_core.errors import PrefoldError
from prefold_core.formats.resources import BUILTIN, Blob, Resources
from prefold_core.formats.source import Source
from prefold_core.formats.strings import KEY, key_token, unquoted
from prefold_core.ir.bindings import Attribute, Bindings, Module, Type
from prefold_core.ir.types import TypeReader

RESOURCE_USE = re.compile(rb"dense_resource<(%s)>" % KEY)


def resource_name(attribute: Attribute) -> bytes | None:
    """None unless it is a `dense_resource`. The bindings offer the name only in print."""
    found = RESOURCE_USE.match(str(attribute).encode())
    return unquoted(found[1]) if found else None


class Program:
    def __init__(self, bindings: Bindings, module: Module, resources: Resources, source: Source | None = None) -> None:
        self.bindings, self.module, self.resources, self.source = bindings, module, resources, source
        self.types = TypeReader(bindings)
        self.name = source.name if source else "<module>"
        # Blobs that only constants name. The writer drops those that no constant names any more.
        self.disposable: set[bytes] = set()

    def blob(self, name: bytes, attribute: Attribute) -> Blob | None:
        return self.resources.blob(name)

    def add_blob(self, stem: bytes, blob: Blob, type: Type) -> Attribute:
        entries = self.resources.groups[BUILTIN]
        name = stem
        while True:
            if name not in entries:
                # MLIR renames it if some op already has the name.
                text = f"dense_resource<{key_token(name).decode()}> : {type}"
                attribute = self.bindings.ir.Attribute.parse(text)
                if resource_name(attribute) == name:
                    entries[name] = blob
                    self.disposable.add(name)
                    return attribute
            name = b"%s_%d" % (name, len(entries))

    def blob_error(self, blob: Blob, cause: str) -> PrefoldError:
        return self.source.error(blob.offset, cause) if self.source else PrefoldError(self.name, cause)
