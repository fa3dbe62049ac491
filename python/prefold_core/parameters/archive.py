"""What archives hold, in terms that both formats share."""

from typing import Any, NamedTuple

from prefold_core.errors import PrefoldError
from prefold_core.formats.source import Source
from prefold_core.tensors.memory import MappedFile
from prefold_core.tensors.stored import Stored
from prefold_core.tensors.tensor import Shape, Tensor, raw_dtype

# That of the safetensors library. The largest tokenizers in GGUF files take a tenth of it.
MOST_HEADER_BYTES = 100_000_000
GGUF_RANK = 4


class Parameter(NamedTuple):
    type: str  # MLIR's name for an element, or the format's for elements that are packed or in blocks
    shape: Shape  # outermost first
    data: Tensor
    is_packed: bool = False
    file: str = ""
    is_loose: bool = False  # its format drops leading ones from a shape, and merges the axes that it has no room for
    declared: Shape | None = None  # the shape that the module gives it

    def __str__(self) -> str:
        return f"{''.join(f'{size}x' for size in self.shape)}{self.type}"

    def fits(self, element: str, shape: Shape, nbytes: int) -> bool:
        """Whether a module may see it as a tensor of this type. Packed elements are seen as bytes."""
        if self.is_packed:
            return element in ("i8", "ui8", "si8") and nbytes == self.data.nbytes
        same_shape = _loose(shape) == _loose(self.shape) if self.is_loose else shape == self.shape
        return same_shape and self.type in (element, element.removeprefix("s"), f"u{element}")


def within_rank(shape: Shape, rank: int) -> Shape:
    while len(shape) > rank:
        shape = (shape[0] * shape[1], *shape[2:])
    return shape


def _loose(shape: Shape) -> Shape:
    return within_rank((1,) * GGUF_RANK + shape, GGUF_RANK)


class Archive(NamedTuple):
    parameters: dict[str, Parameter]
    metadata: dict[str, Any]  # a string, or a value of the file's own format
    files: list[str]

    def mappings(self) -> dict[MappedFile, str]:
        found = ((getattr(parameter.data, "memory", None), parameter.file) for parameter in self.parameters.values())
        return {memory: file for memory, file in found if isinstance(memory, MappedFile)}


class NoPlaceInPack(Exception):
    """A pack's format has no place for something."""


def damaged(source: Source, cause: str) -> PrefoldError:
    return PrefoldError(f"{source.name}:0:0", cause)


def stored_at(source: Source, key: str, offset: int, size: int) -> Stored:
    if offset + size > len(source.data):
        raise damaged(source, f"the file is cut short: '{key}' ends at byte {offset + size:,} of {len(source.data):,}")
    return Stored(source.memory, offset, size, raw_dtype(1))
