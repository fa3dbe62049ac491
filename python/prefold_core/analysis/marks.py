"""The marks that ops carry, or get from a policy's filters."""

from collections.abc import Sequence
from enum import Enum
from fnmatch import fnmatchcase
from typing import NamedTuple

from prefold_core.ir.bindings import Operation
from prefold_core.ir.locations import names_in
from prefold_core.ir.walking import ops_around


class Mark(Enum):
    KEEP = "prefold.keep"
    HOIST = "prefold.hoist"
    FOLD = "prefold.fold"


_BY_NAME = [(mark.value, mark) for mark in Mark]


class Filter(NamedTuple):
    """Shell-style patterns, all of which an op must match."""

    op: str = "*"
    function: str = "*"
    location: str = "*"  # any name, file, `file:line` or `file:line:col` in the op's location

    def matches(self, op: Operation) -> bool:
        return (
            fnmatchcase(op.name, self.op)
            and (self.function == "*" or fnmatchcase(function_of(op), self.function.removeprefix("@")))
            and (self.location == "*" or any(fnmatchcase(name, self.location) for name in names_in(op.location)))
        )


def function_of(op: Operation) -> str:
    """The name of the nearest symbol around the op."""
    for outer in ops_around(op):
        if "sym_name" in outer.attributes:
            return str(outer.attributes["sym_name"].value)
    return ""


def written_mark(op: Operation) -> Mark | None:
    attributes = op.attributes
    for name, mark in _BY_NAME:
        if name in attributes:
            return mark
    return None


class Marks(NamedTuple):
    keep: Sequence[Filter] = ()
    fold: Sequence[Filter] = ()
    hoist: Sequence[Filter] = ()

    def keeps(self, op: Operation) -> bool:
        """Whether the op, or one around it, is to stay as it is."""
        if self.on(op) in (Mark.KEEP, Mark.HOIST):
            return True
        for outer in ops_around(op):
            # A filter finds the ops in a function by themselves.
            is_scope = "sym_name" in outer.attributes or outer.parent is None
            if (written_mark(outer) if is_scope else self.on(outer)) is Mark.KEEP:
                return True
        return False

    def on(self, op: Operation, inside: Sequence[Operation] = ()) -> Mark | None:
        """A written mark outranks a filter, and a later time an earlier. To keep what is `inside` an op, keep it."""
        if any(written_mark(nested) is Mark.KEEP for nested in inside):
            return Mark.KEEP
        if mark := written_mark(op):
            return mark
        if self.keep and any(filter.matches(each) for filter in self.keep for each in (op, *inside)):
            return Mark.KEEP
        if self.hoist and any(filter.matches(op) for filter in self.hoist):
            return Mark.HOIST
        return Mark.FOLD if self.fold and any(filter.matches(op) for filter in self.fold) else None
