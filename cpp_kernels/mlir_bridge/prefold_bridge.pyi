"""What MLIR's Python bindings cannot do, or do only by copying."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, TypeVar

from numpy.typing import NDArray

T = TypeVar("T")

# An op, its form (0 if it only holds other ops), its data attribute (0 if it has none), its operands and then the
# values that it captures, its results, and how many of the ops that follow lie inside it. Objects are addresses.
ScannedOp: TypeAlias = tuple[int, int, int, tuple[int, ...], tuple[int, ...], int]

def address_of(object: Any) -> int:
    """The identity of an op, a value or an attribute."""

def object_at(address: int, like: T) -> T:
    """The op or attribute that lives at an address. `like` is any other of its kind."""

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

    def attribute_address(self, op: Any, name: str) -> int:
        """0 if the op has no such attribute."""

    def elements(self, attribute: int, item_size: int, count: int) -> memoryview | None:
        """`dense_data` for an attribute's address."""

    def printed_resource(self, attribute: int) -> bytes | None:
        """The attribute as text, if it is a `dense_resource`."""

    def printed_location(self, op: int) -> bytes: ...
    def ops_where(self, roots: Iterable[int], has_name: Callable[[str], bool], like: T) -> list[T]:
        """The roots and the ops in them whose names pass, each before those inside it. A name is asked about once."""

    def outside_uses(self, ops: Iterable[int], conditional: Iterable[int]) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The results of these ops that other ops use, and those of the ops that nothing uses.

        A `conditional` op counts as one of them if all its users do.
        """

    def dead_ops(
        self, suspects: Iterable[int], harmless: Iterable[int], may_go: Callable[[int], bool]
    ) -> tuple[int, ...]:
        """The suspects that have no users, and then their producers likewise. `may_go` judges all but the harmless."""

    def erase(self, ops: Iterable[int]) -> None:
        """Users must come first. Python's objects for these ops must not be used again."""

class Scanner:
    """Takes ops in bulk. Those that differ only in their operands, locations and constant data have one form."""

    def __init__(self, bridge: Bridge, describe: Callable[[str, int, int], tuple[int, str, bool]]) -> None:
        """`describe` gets a name and numbers of operands and results, once for each.

        It says how many of the first operands such an op reads, which attribute holds its data (or ""), and whether
        it may have properties that its attributes do not show.
        """

    def argument_free_ops(self, root: Any, deepest: int) -> tuple[list[ScannedOp], int]:
        """The ops in the root that read nothing made from a block argument, and those that hold such ops.

        Definitions come before their uses. The number is an op that lies too deep to search, or 0.
        """

    def scan(self, op: Any) -> ScannedOp: ...
    def mentions(self, root: Any) -> list[tuple[bytes, int, int]]:
        """Each attribute and type that may name a resource or a symbol, with how often it is an op's data and not."""
