"""What MLIR's Python bindings cannot do, or do only by copying."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

def address_of(op: Any) -> int:
    """The op's identity."""

class Bridge:
    def __init__(self, library: str) -> None:
        """Use the C API behind a namespace's `_mlir` extension, which must be loaded."""

    def has_c_api(self) -> bool:
        """False if the library keeps MLIR's C API to itself."""

    def call_with_context(self, symbol: str, context: Any) -> bool:
        """Call a C function that takes a context. False if the library lacks it."""

    def write_bytecode(self, op: Any, write: Callable[[memoryview], object]) -> None:
        """Stream an op's bytecode. A chunk is valid only during its call, unless it is a blob: that is MLIR's own."""

    def print(self, op: Any, locations: bool = False, generic: bool = False, elide: bool = False) -> bytes:
        """An op as text, unverified. `elide` leaves out all bulk data."""

    def dense_data(self, op: Any, name: str, item_size: int, count: int) -> memoryview | None:
        """The bytes of an inline tensor or scalar, valid as long as the context: one element for a splat."""

    def plain_attribute(self, op: Any, name: str, like: Any) -> Any:
        """One that the op has, as the base class of `like`, which is any attribute."""

    def set_dense(self, op: Any, name: str, type: Any, data: NDArray[Any]) -> None:
        """Give an op an inline tensor or scalar from bytes: all elements, or one for a splat."""

    def name_source(self, root: Any, name: bytes) -> None:
        """Put a file's name in the locations that were parsed from a string."""

    def ops_where(self, root: Any, has_name: Callable[[str], bool]) -> list[Any]:
        """The op and those in it whose names pass, each before those inside it. A name is asked about once."""

    def argument_free_ops(
        self, root: Any, counted: Callable[[str, int, int], int], deepest: int
    ) -> dict[int, list[Any]]:
        """By an op's address, the ops in it that depend on no block argument, or hold one that does not.

        `counted` says how many of an op's first operands count, given its name and its numbers of operands and results.
        An op with a region of several blocks has no entry, nor has one with nothing to list or one that lies too deep.
        """
