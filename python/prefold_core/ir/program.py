"""A module together with the resources that MLIR does not hold."""

import re
from collections import Counter
from collections.abc import Hashable
from functools import cache, partial

from prefold_core.errors import PrefoldError
from prefold_core.formats.resources import BUILTIN, Blob, Resources
from prefold_core.formats.source import Source
from prefold_core.formats.strings import KEY, key_token, unquoted
from prefold_core.ir.bindings import Attribute, Bindings, Module, Type
from prefold_core.ir.parameters import Parameters, key_of

RESOURCE_USE = re.compile(rb"dense_resource<(%s)>" % KEY)


def resource_name(bindings: Bindings, attribute: Attribute) -> bytes | None:
    """None unless it is a `dense_resource`. The bindings offer the name only in print."""
    try:
        bindings.ir.DenseResourceElementsAttr(attribute)
    except ValueError:  # and it may be large
        return None
    found = RESOURCE_USE.match(str(attribute).encode())
    return unquoted(found[1]) if found else None


class Program:
    def __init__(self, bindings: Bindings, module: Module, resources: Resources, source: Source | None = None) -> None:
        self.bindings, self.module, self.resources, self.source = bindings, module, resources, source
        self.name = source.name if source else "<module>"
        # Blobs that only constants name. The writer drops those that no constant names any more.
        self.disposable: set[bytes] = set()
        self.parameters = Parameters()
        # Printing is slow to start, so what was printed is kept, by attributes and types, which never change.
        self.resource_name = cache(partial(resource_name, bindings))
        self.outlines: dict[Hashable, str] = {}
        self.warnings: list[str] = []
        self._stem_uses: Counter[bytes] = Counter()

    def blob(self, name: bytes, attribute: Attribute) -> Blob | None:
        return self.resources.blob(name)

    def add_blob(self, stem: bytes, blob: Blob, type: Type) -> Attribute:
        entries = self.resources.groups[BUILTIN]
        while True:
            self._stem_uses[stem] += 1
            wanted = stem if self._stem_uses[stem] == 1 else b"%s_%d" % (stem, self._stem_uses[stem])
            attribute = self.bindings.ir.Attribute.parse(f"dense_resource<{key_token(wanted).decode()}> : {type}")
            # MLIR changes a name that some op already has, but does not know of blobs that no op names.
            name = self.resource_name(attribute)
            if name is not None and name not in entries and not self.parameters.is_taken(key_of(name)):
                entries[name] = blob
                self.disposable.add(name)
                return attribute

    def warn(self, cause: str, place: str | None = None) -> None:
        self.warnings.append(f"{place or f'{self.name}:0:0'}: warning: {cause}")

    def blob_error(self, blob: Blob, cause: str) -> PrefoldError:
        return self.source.error(blob.offset, cause) if self.source else PrefoldError(self.name, cause)
