"""A point where laziness ends."""

from collections.abc import Sequence
from typing import Any, Protocol

from prefold_core.errors import Refusal
from prefold_core.tensors.stored import Stored
from prefold_core.tensors.tensor import Array, Box, DType, Index, Mode, Tensor


class Spill(Tensor):
    """Its source's elements, flat. A Workspace computes and stores them before the first read."""

    stored: Stored

    def __init__(self, source: Tensor) -> None:
        self.source: Tensor | None = source
        self.failure: Refusal | None = None
        self.shape, self.dtype, self.repeats = (source.size,), source.dtype, source.repeats

    def settle(self, stored: Stored) -> None:
        self.stored, self.source = stored, None

    @property
    def sources(self) -> Sequence[Tensor]:
        return () if self.source is None else (self.source,)

    @property
    def may_fail(self) -> bool:
        return False  # it fails when it is settled, if at all

    def in_file_order(self) -> Tensor:
        return self.stored if self.source is None else self.source

    def read(self, box: Box) -> Array:
        return self.stored.read(box)

    def window(self, origin: Index, modes: Sequence[Mode]) -> Array:
        return self.stored.window(origin, modes)

    def window_into(self, origin: Index, modes: Sequence[Mode], out: Array) -> None:
        self.stored.window_into(origin, modes, out)


class PendingCall(Protocol):
    """Work that makes whole tensors at once."""

    inputs: Sequence[Tensor]
    outputs: list["Awaited"]
    is_external: bool  # a routine runs it

    def run(self, workspace: Any) -> Sequence[Stored]:
        """The data of each output. The inputs have been prepared. Raises Unfoldable."""


class Awaited(Spill):
    """A result of a pending call."""

    def __init__(self, call: PendingCall, size: int, dtype: DType) -> None:
        self.call, self.shape, self.dtype = call, (size,), dtype
        self.source, self.failure = None, None

    @property
    def is_waiting(self) -> bool:
        return not self.failure and not hasattr(self, "stored")

    @property
    def sources(self) -> Sequence[Tensor]:
        return self.call.inputs if self.is_waiting else ()

    def in_file_order(self) -> Tensor:
        return getattr(self, "stored", self)
