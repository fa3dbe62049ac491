"""What an engine is given: one step, with lazy tensors for its operands."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from prefold_core.errors import unsupported
from prefold_core.ir.steps import DYNAMIC, Step
from prefold_core.ir.types import Element
from prefold_core.tensors.tensor import Index, Tensor
from prefold_core.tensors.workspace import Workspace


class Operand(NamedTuple):
    """A tensor of bits, and what they mean."""

    tensor: Tensor
    element: Element


class Ledger:
    """What evaluating one node takes, beyond reading its results."""

    def __init__(self) -> None:
        self.steps = 0
        self.checks: list[Tensor] = []
        self.engines: set[str] = set()
        self.calls: list[tuple[Call, Sequence[Tensor]]] = []  # that the cheaper engines took, with their results
        self.has_read_data = False  # a size or a position came from an operand's elements

    def add(self, other: "Ledger") -> None:
        self.steps += other.steps
        self.checks += other.checks
        self.engines |= other.engines
        self.calls += other.calls
        self.has_read_data |= other.has_read_data

    def charge(self, steps: int) -> None:
        self.steps += steps

    def require(self, tensor: Tensor) -> None:
        """The op may only be removed once this tensor is prepared, whether or not anything reads it."""
        self.checks.append(tensor)


class Allowance(NamedTuple):
    """How much work compiled code may do."""

    steps: int
    trips: int  # of a loop of unknown length


UNLIMITED = Allowance(1 << 62, 1 << 62)


class Call(NamedTuple):
    step: Step
    inputs: Sequence[Operand | None]  # operands, then captured values; None for an init that is not constant
    captures: int  # how many of the inputs are
    workspace: Workspace
    ledger: Ledger

    @property
    def operand_count(self) -> int:
        return len(self.inputs) - self.captures

    def operand(self, position: int) -> Operand:
        """A negative position is a captured value's number."""
        found = self.inputs[position if position >= 0 else self.operand_count - 1 - position]
        if found is None:
            raise unsupported("its shape comes from a value that is not constant")
        return found

    def tensor(self, position: int) -> Tensor:
        return self.operand(position).tensor

    def integers(self, position: int) -> list[int]:
        """The values of an operand that gives sizes or positions. These are read at once."""
        self.ledger.has_read_data = True
        bits = self.workspace.array(self.tensor(position))
        if bits.dtype.kind != "u":
            raise unsupported(f"its sizes have the type {self.operand(position).element.name}")
        return [int(value) for value in bits.view(f"i{bits.itemsize}").astype(np.int64).ravel()]

    def indices(self, first: int) -> Iterator[int]:
        """The scalar operands from `first` on."""
        return (self.integers(position)[0] for position in range(first, self.operand_count))

    def mixed(self, first: int, *attributes: str) -> list[Index]:
        """Lists in which each dynamic entry stands for the next operand from `first` on."""
        dynamic = self.indices(first)
        return [tuple(next(dynamic) if n == DYNAMIC else n for n in self.step.get(name)) for name in attributes]
