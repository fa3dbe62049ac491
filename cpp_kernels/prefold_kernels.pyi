"""Bulk kernels on plain buffers. Each releases the GIL, and raises ValueError for buffers that it cannot use safely."""

from mmap import mmap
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

def explain_crashes(message: bytes) -> None:
    """From now on a crash of this process, but not of a fork, prints the message and exits with status 1."""

class MappingGuard:
    """While it lives, a page that the mapped file no longer has reads as zeros instead of raising SIGBUS."""

    def __init__(self, mapping: mmap) -> None: ...
    def lost_pages(self) -> bool: ...

# The kernels below take contiguous arrays, apart from the factors of add_products.

def float_formats() -> list[str]:
    """The floats narrower than f32, as MLIR spells them."""

def narrow_floats(format: str, source: _Buffer, target: _Buffer, faults: _Buffer | None = None) -> bool:
    """Round f32 or f64 once, to nearest even. False if the format cannot hold a value; `faults` then says which."""

def widen_floats(format: str, source: _Buffer, target: _Buffer) -> None:
    """To f32. Here and in narrow_floats, every NaN becomes the positive quiet one."""

def truncate_floats(bits: int, signed: bool, source: _Buffer, target: _Buffer, faults: _Buffer | None = None) -> bool:
    """f32 or f64 to integers, toward zero. False if a value does not fit; `faults` then says which."""

def canonicalise_nans(values: _Buffer) -> None:
    """Make every NaN in f32 or f64 data the positive quiet one."""

def select(condition: _Buffer, when_true: _Buffer, when_false: _Buffer, target: _Buffer) -> None:
    """Either side may be a single element."""

def extreme(larger: bool, skip_nan: bool, left: _Buffer, right: _Buffer, target: _Buffer) -> None:
    """Of f32 or f64, with -0 below 0 and only the positive quiet NaN. `right` may be a single element."""

def pack_bits(bits: int, elements: _Buffer, packed: _Buffer) -> None:
    """Elements of 1, 2 or 4 bits, one to a byte, into whole bytes with the first element lowest."""

def unpack_bits(bits: int, packed: _Buffer, elements: _Buffer) -> None:
    """The inverse of pack_bits."""

def add_products(left: _Buffer, right: _Buffer, sums: _Buffer, floats: bool) -> None:
    """Add `left * right` to `sums` along the leading axes, in row-major order, rounding each product and sum."""

def real_functions() -> list[str]: ...
def complex_functions() -> list[str]: ...
def real_function(name: str, narrow: bool, a: _Buffer, b: _Buffer, c: _Buffer, target: _Buffer) -> None:
    """On f64. With `narrow` it is quicker, and the result is only good for rounding to f32 or less."""

def complex_function(name: str, z: _Buffer, w: _Buffer, target: _Buffer) -> None:
    """On complex f64."""

def scalar_symbols() -> dict[str, int]:
    """The addresses of the same conversions and functions for one element, and of a copy, for compiled code."""
