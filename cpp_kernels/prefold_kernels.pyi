"""Bulk kernels on plain buffers. Each releases the GIL, and raises ValueError for buffers that it cannot use safely."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

_Buffer: TypeAlias = bytes | bytearray | memoryview | NDArray[Any]

def copy(source: _Buffer, target: _Buffer, jobs: int = 1) -> None:
    """Copy the bits of each element between arrays of one shape and element size, with any strides."""

def encode_hex(data: _Buffer, digits: _Buffer, jobs: int = 1) -> None:
    """Write two upper-case digits for each byte."""

def decode_hex(digits: _Buffer, data: _Buffer, jobs: int = 1) -> None:
    """Read digits of either case."""

def count_hex_digits(text: _Buffer) -> int:
    """The number of digits before the first other character."""

def instruction_sets() -> list[str]:
    """What this CPU can run. The last is the best, and the default."""

def use_instruction_set(name: str) -> None:
    """Switch every kernel to one of `instruction_sets()`."""
