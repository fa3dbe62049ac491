"""How values flow through the ops that have regions. The bindings cannot ask an op, so this is the one table."""

from collections.abc import Callable
from typing import NamedTuple

from prefold_core.ir.bindings import Operation, Value
from prefold_core.ir.walking import block_of, ops_around, producer_of, terminator_of


class Use(NamedTuple):
    op: Operation
    position: int

    @property
    def value(self) -> Value:
        return self.op.operands[self.position]


class Channel(NamedTuple):
    """Each sink always holds what one of the sources gave. If there is a loop, the first source enters it."""

    sources: tuple[Use, ...]
    sinks: tuple[Value, ...]


def _loop(op: Operation) -> list[Channel]:
    body, first = op.regions[0].blocks[0], len(op.operands) - len(op.results)
    end, arguments = terminator_of(body), body.arguments
    return [Channel((Use(op, first + n), Use(end, n)), (arguments[1 + n], r)) for n, r in enumerate(op.results)]


def _branches(op: Operation) -> list[Channel]:
    ends = [terminator_of(region.blocks[0]) for region in op.regions] if len(op.results) else []
    return [Channel(tuple(Use(end, n) for end in ends), (result,)) for n, result in enumerate(op.results)]


def _while(op: Operation) -> list[Channel]:
    before, after = (region.blocks[0] for region in op.regions)
    condition, end = terminator_of(before), terminator_of(after)
    entering = [Channel((Use(op, n), Use(end, n)), (argument,)) for n, argument in enumerate(before.arguments)]
    return entering + [Channel((Use(condition, 1 + n),), (after.arguments[n], r)) for n, r in enumerate(op.results)]


class Flow(NamedTuple):
    channels: Callable[[Operation], list[Channel]]
    repeats: bool


FLOWS = {
    "scf.for": Flow(_loop, True),
    "affine.for": Flow(_loop, True),
    "scf.while": Flow(_while, True),
    "scf.if": Flow(_branches, False),
    "affine.if": Flow(_branches, False),
    "scf.index_switch": Flow(_branches, False),
}


def owner_of(value: Value) -> Operation:
    """The op that has it as a result, or as an argument of a block."""
    producer = producer_of(value)
    return block_of(value).owner.operation if producer is None else producer


def loop_depth(op: Operation) -> int:
    return sum(outer.name in FLOWS and FLOWS[outer.name].repeats for outer in ops_around(op))
