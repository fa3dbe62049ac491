"""The entries that a file carries beside its ops."""

import re
from typing import NamedTuple

from prefold_core.formats.strings import KEY
from prefold_core.tensors.tensor import Tensor

DIALECT, EXTERNAL = "dialect_resources", "external_resources"
RESOURCE_USE = re.compile(rb"dense_resource<(%s)>" % KEY)
LARGEST_ALIGNMENT = 1 << 21

# The names of blobs that stand for inline elements start with this. No output has it.
INLINE_STEM = b"__prefold_inline"
# Less than this costs more as a blob than inside MLIR.
LEAST_INLINE_BYTES = 4096
# The ops that take a resource wherever they take inline elements, with the attributes that may hold their data.
INLINE_HOLDERS = {
    "arith.constant": ("value",),
    "stablehlo.constant": ("value",),
    "tosa.const": ("values", "value"),
    "torch.vtensor.literal": ("value",),
    "ml_program.global": ("value",),
    "util.global": ("initial_value",),
}


class Blob(NamedTuple):
    alignment: int
    data: Tensor
    offset: int | None = None  # in the input, for messages
    is_inline: bool = False  # the file has it as `dense<...>` in its op, and only MLIR sees a resource there


class Group(NamedTuple):
    section: str
    name: str  # a dialect, or whoever made the external resources


BUILTIN = Group(DIALECT, "builtin")

# Keys and strings are bytes, as in MLIR: they need not be UTF-8.
Entry = Blob | bytes | bool


class Resources:
    def __init__(self) -> None:
        self.groups: dict[Group, dict[bytes, Entry]] = {BUILTIN: {}}
        self.unknown_sections: list[tuple[str, bytes]] = []  # each with its text

    def blob(self, name: bytes) -> Blob | None:
        entry = self.groups[BUILTIN].get(name)
        return entry if isinstance(entry, Blob) else None

    def inline_blobs(self) -> dict[bytes, Blob]:
        return {name: blob for name in self.groups[BUILTIN] if (blob := self.blob(name)) and blob.is_inline}


def inline_name(number: int) -> bytes:
    """The name for an inline constant of the input."""
    return b"%s.%d" % (INLINE_STEM, number)


def alignment_fault(alignment: int) -> str | None:
    if alignment < 1 or alignment & (alignment - 1):
        return f"the alignment {alignment} is not a power of two"
    if alignment > LARGEST_ALIGNMENT:
        return f"the alignment {alignment} is over the limit of {LARGEST_ALIGNMENT}"
    return None
