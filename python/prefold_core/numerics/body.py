"""Runs a region's instructions on all lanes at once."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from prefold_core.ir.steps import Instruction, Region
from prefold_core.numerics import scalars
from prefold_core.numerics.lanes import INDEX, Lanes, Op, load, select, signed, truth, wrapped
from prefold_core.tensors.tensor import Array, Index
from prefold_core.tensors.view import View

INDEX_OP, EXTRACT, DIM, BRANCH = "linalg.index", "tensor.extract", "tensor.dim", "scf.if"


def all_instructions(instructions: Iterable[Instruction]) -> list[Instruction]:
    found = list(instructions)
    for instruction in found:
        found += [nested for region in instruction.step.regions for nested in region.instructions]
    return found


def inputs_of(instruction: Instruction) -> set[int]:
    """Everything that it or its regions use."""
    nested = all_instructions([instruction])
    return {value for i in nested for values in (i.operands, *(r.yields for r in i.step.regions)) for value in values}


def last_uses(region: Region) -> list[list[int]]:
    """For each instruction, the values that nothing needs after it."""
    needed, dying = set(region.yields), []
    for instruction in reversed(region.instructions):
        dying.append(list(inputs_of(instruction) - needed))
        needed.update(dying[-1])
    return dying[::-1]


def can_run(region: Region) -> bool:
    """Tensors may only be captured, and only be indexed."""
    for step, operands, _ in all_instructions(region.instructions):
        if any(isinstance(type, str) or type.kind != "scalar" for type in step.results):
            return False
        if not (
            operands[0] < 0
            if step.name in (EXTRACT, DIM)
            else step.name in (INDEX_OP, BRANCH) or scalars.has_meaning(step)
        ):
            return False
    return True


def may_fail(instructions: Iterable[Instruction]) -> bool:
    return any(step.name in (EXTRACT, DIM) or scalars.may_fail(step) for step, _, _ in all_instructions(instructions))


def gather(op: Op, table: View, indices: Sequence[Array]) -> Array:
    for index, size in zip(indices, table.shape, strict=True):
        op.forbid((index < 0) | (index >= size), "an index is out of range")
    if op.active is not None:
        indices = [np.clip(index, 0, size - 1) for index, size in zip(indices, table.shape, strict=True)]
    return table.take(indices)


class Frame:
    def __init__(
        self, tables: Mapping[int, View], index: Callable[[int], Array], rank: int, values: dict[int, Lanes]
    ) -> None:
        """`index` gives the positions that the lanes take along a loop."""
        self._tables, self._index, self._rank, self.values = tables, index, rank, values

    def at(self, trip: Index, values: Mapping[int, Lanes]) -> "Frame":
        """A frame with these values, cut down to one position along the first axes."""

        def cut(array: Array) -> Array:
            array = array.reshape((1,) * (self._rank - array.ndim) + array.shape)
            return array[
                tuple(slice(at, at + 1) if n > 1 else slice(None) for at, n in zip(trip, array.shape, strict=False))
            ]

        cut_values = {
            value: Lanes(cut(bits), element, {cause: cut(where) for cause, where in poison.items()})
            for value, (bits, element, poison) in values.items()
        }
        return Frame(self._tables, lambda loop: cut(self._index(loop)), self._rank, cut_values)

    def run(self, instructions: Iterable[Instruction], active: Array | None = None) -> None:
        values = self.values
        for step, operands, results in instructions:
            op = Op(step, active)
            found: Sequence[Lanes]
            if step.name == INDEX_OP:
                found = [wrapped(self._index(step.get("dim")), INDEX)]
            elif step.name in (EXTRACT, DIM):
                found = [self._look_up(op, self._tables[operands[0]], [values[value] for value in operands[1:]])]
            elif step.name == BRANCH:
                found = self._branch(op, values[operands[0]])
            else:
                found = scalars.execute(op, [values[value] for value in operands])
            values.update(zip(results, found, strict=True))

    def _look_up(self, op: Op, table: View, positions: list[Lanes]) -> Lanes:
        for position in positions:
            op.require_defined(position)
        if op.step.name == EXTRACT:
            return load(gather(op, table, list(map(signed, positions))), op.result)
        op.forbid(positions[0].bits >= len(table.shape), "the tensor has no such dimension")
        return wrapped(np.array(table.shape, np.int64).take(signed(positions[0]), mode="clip"), INDEX)

    def _branch(self, op: Op, condition: Lanes) -> list[Lanes]:
        """Both sides run on every lane, but each may fail only on the lanes that take it."""
        op.require_defined(condition)
        for region, taken in zip(op.step.regions, (truth(condition), ~truth(condition)), strict=True):
            self.run(region.instructions, taken if op.active is None else taken & op.active)
        pairs = zip(*(region.yields for region in op.step.regions), strict=True)
        return [select(condition, self.values[yes], self.values[no]) for yes, no in pairs]
