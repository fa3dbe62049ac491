"""The table that owns a module's blobs, from when they are read or made until they are written or dropped."""

from collections import Counter
from collections.abc import Callable, Iterable, Set

from prefold_bridge import address_of
from prefold_core.formats.resources import BUILTIN, RESOURCE_USE, Blob, Resources
from prefold_core.formats.strings import key_token, unquoted
from prefold_core.ir.bindings import Attribute, Bindings, Type


def resource_name(bindings: Bindings, attribute: int) -> bytes | None:
    """The name in the attribute at this address, if it is a `dense_resource`. MLIR offers it only in print."""
    found = RESOURCE_USE.match(bindings.bridge.printed_resource(attribute) or b"")
    return unquoted(found[1]) if found else None


class BlobTable:
    """A blob dies if the input named it or the run made it, and the output does not name it.

    So one that nothing ever named survives, and so does one that an unknown attribute may name.
    """

    streams_inline_data = True  # a writer turns its blobs that are inline back into inline constants

    def __init__(self, bindings: Bindings, resources: Resources, is_key: Callable[[bytes], bool]) -> None:
        """`is_key` says whether a name belongs to a parameter."""
        self._bindings, self._entries, self._is_key = bindings, resources.groups[BUILTIN], is_key
        self._mortal: set[bytes] = set()
        self._stem_uses: Counter[bytes] = Counter()
        self._names: dict[int, bytes | None] = {}

    def name_in(self, attribute: int) -> bytes | None:
        """`resource_name`, remembered for the attributes of this module."""
        if attribute not in self._names:
            self._names[attribute] = resource_name(self._bindings, attribute)
        return self._names[attribute]

    def find(self, name: bytes, attribute: int) -> Blob | None:
        """The data of the resource that the attribute at this address names."""
        entry = self._entries.get(name)
        return entry if isinstance(entry, Blob) else None

    def add(self, stem: bytes, blob: Blob, type: Type) -> Attribute:
        """An attribute that names a new blob."""
        while True:
            self._stem_uses[stem] += 1
            wanted = stem if self._stem_uses[stem] == 1 else b"%s_%d" % (stem, self._stem_uses[stem])
            attribute = self._bindings.ir.Attribute.parse(f"dense_resource<{key_token(wanted).decode()}> : {type}")
            # MLIR changes a name that some op already has, but does not know of blobs that no op names.
            name = self.name_in(address_of(attribute))
            if name is not None and name not in self._entries and not self._is_key(name):
                self._entries[name] = blob
                self._mortal.add(name)
                return attribute

    def has_resources(self) -> bool:
        """Whether the file has any, as opposed to inline constants that are only stored as blobs."""
        return not all(map(self.is_inline, self._entries))

    def is_inline(self, name: bytes) -> bool:
        entry = self._entries.get(name)
        return isinstance(entry, Blob) and entry.is_inline

    def is_empty(self) -> bool:
        return not self._entries

    def make_mortal(self, names: Iterable[bytes]) -> None:
        self._mortal.update(names)

    def make_inline(self) -> None:
        """Have the writer put every blob into the ops that name it, where it can."""
        self._entries.update({n: b._replace(is_inline=True) for n, b in self._entries.items() if isinstance(b, Blob)})

    def move_out(self, name: bytes) -> None:
        """Its data has gone to a pack, and the ops go on naming it."""
        del self._entries[name]

    def drop_dead(self, named: Set[bytes]) -> None:
        """`named` is what the output names."""
        for name in self._mortal - named:
            self._entries.pop(name, None)
