"""The operands of a dialect's ops that are constant but are not data, such as torch's numbers and lists."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from prefold_core.dialects.registry import dialect_of
from prefold_core.ir.bindings import Operation
from prefold_core.ir.steps import Step

# Past this many values, an op is outlined afresh instead of being matched with its like.
_MOST_VALUES = 256


class Modifier(NamedTuple):
    """A value that a pure op makes. An outline gets a copy of that op."""

    op: int
    shape: Hashable  # equal for those that are made in the same way; None if that was too much to note
    values: tuple[int, ...]  # all that it is made from, data and other modifiers


def makes_modifiers(step: Step) -> bool:
    """A tensor that prefold cannot hold is none, as it may be mutable."""
    foreign = (isinstance(type, str) and "tensor" not in type.partition("<")[0] for type in step.results)
    return bool(dialect_of(step.name)) and all(foreign)


def may_be_changed(op: Operation) -> bool:
    """Whether one user of a result could make it, say, another list for the rest."""
    dialect = dialect_of(op.name)
    assert dialect
    uses = ((use.owner.operation, use.operand_number) for result in op.results for use in result.uses)
    return any(dialect.may_change(user, position) for user, position in uses)


def flattened(form: int, inputs: Sequence[int], modifiers: Mapping[int, Modifier]) -> tuple[Hashable, tuple[int, ...]]:
    """The `shape` and the `values` of an op with these inputs."""
    shape: list[Hashable] = [form]
    values = list(inputs)
    for value in inputs:
        modifier = modifiers.get(value)
        if modifier and modifier.shape is None:
            return None, ()
        shape.append(modifier and modifier.shape)
        values += modifier.values if modifier else ()
    return (tuple(shape), tuple(values)) if len(values) <= _MOST_VALUES else (None, ())
