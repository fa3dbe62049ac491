"""Where a call's operands and results lie in the files that prefold shares with a runner. See runner.c."""

from collections.abc import Sequence
from enum import IntEnum
from math import prod
from typing import NamedTuple

from prefold_core.ir.types import ValueType

GRANULE, SLACK, MOST_SLOTS = 1 << 16, 1 << 12, 256
REPLY = b"\n@prefold "


class Role(IntEnum):
    SCALAR = 0
    INPUT = 1
    OUTPUT = 2


class Slot(NamedTuple):
    role: Role
    type: ValueType  # with a static shape
    bits: int  # of a scalar; for the others, an offset in their file

    @property
    def shape(self) -> tuple[int, ...]:
        return self.type.static_shape or ()

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.type.element.dtype.itemsize

    @property
    def end(self) -> int:
        """Of its room, which is longer than its data."""
        return self.bits + -(-(self.nbytes + SLACK) // GRANULE) * GRANULE


def file_bytes(slots: Sequence[Slot], role: Role) -> int:
    return max((slot.end for slot in slots if slot.role == role), default=0)


def request(slots: Sequence[Slot], seconds: int) -> bytes:
    numbers = [seconds, len(slots)]
    for slot in slots:
        numbers += [slot.role, slot.bits, slot.nbytes, len(slot.shape), *slot.shape]
    return " ".join(f"{number:x}" for number in numbers).encode() + b"\n"


def slot_name(slots: Sequence[Slot], position: int) -> str:
    first_result = sum(slot.role != Role.OUTPUT for slot in slots)
    name = f"operand {position}" if position < first_result else f"result {position - first_result}"
    return f"{name} ({slots[position].type})"
