"""The formats that a new pack can have."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any, Protocol

from prefold_core.formats.pieces import Pieces
from prefold_core.parameters.archive import Parameter

SUFFIXES = ".safetensors", ".gguf"


class Format(Protocol):
    LONGEST_KEY: int  # of a new tensor, in bytes
    LONGEST_READ_KEY: int  # that the format's usual reader takes

    def holds(self, element: str) -> bool: ...

    def laid_out(self, parameters: Mapping[str, Parameter], metadata: Mapping[str, Any], alignment: int) -> Pieces:
        """Raises NoPlaceInPack."""


def format_of(path: str) -> Format:
    format: Format = import_module(f"prefold_core.parameters.{path.rpartition('.')[2]}_file")
    return format
