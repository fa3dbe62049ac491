"""An op seen as a function of one of its operands."""

from collections.abc import Callable, Hashable
from typing import NamedTuple, TypeGuard

from prefold_core.analysis.flows import FLOWS
from prefold_core.dialects import core
from prefold_core.dialects.registry import constant_attribute, hidden_properties
from prefold_core.dialects.rewriting import cloned
from prefold_core.ir.bindings import Operation, Type, Value
from prefold_core.ir.steps import Rejected, StepReader
from prefold_core.ir.walking import attributes_of, operand_types, producer_of


class Conversion(NamedTuple):
    op: Operation
    position: int
    signature: Hashable
    is_closed: bool  # its other operands are constants or empty, so it can be repeated anywhere

    @property
    def source(self) -> Value:
        return self.op.operands[self.position]

    @property
    def result(self) -> Value:
        return self.op.results[0]

    def applied(self, value: Value, stand_in: Callable[[Type], Value] | None = None) -> Value:
        """A copy at the insertion point. `stand_in` gives the operands that are not closed."""
        operands = []
        for position, operand in enumerate(self.op.operands):
            if position == self.position:
                operands.append(value)
            elif _is_leaf(producer := producer_of(operand)):
                operands.append(cloned(producer, {}).results[0])
            else:
                assert stand_in
                operands.append(stand_in(operand.type))
        copy = cloned(self.op, {})
        for position, operand in enumerate(operands):
            copy.operands[position] = operand
        return copy.results[0]


def _is_leaf(op: Operation | None) -> TypeGuard[Operation]:
    """Dialects make their shapes and lists with ops that are named like constants."""
    if op is None or len(op.operands) or len(op.regions) or len(op.results) != 1:
        return False
    return bool(op.name == core.EMPTY or constant_attribute(op.name) or ".const" in op.name)


def conversion(op: Operation, position: int, steps: StepReader) -> Conversion | None:
    def admit(nested: Operation) -> bool:
        if not core.is_readable(nested.name, nested=True) or nested.name in FLOWS:
            raise Rejected
        return True

    if len(op.results) != 1 or op.name in FLOWS or op.name == core.EMPTY:
        return None
    try:
        step, captures = steps.read(op, admit)
        leaves = [producer_of(value) if n != position else None for n, value in enumerate(op.operands)]
        settings = [
            (leaf.name, *attributes_of(leaf).items()) if leaf is not None and _is_leaf(leaf) else None
            for leaf in leaves
        ]
    except Rejected:
        return None
    if captures:
        return None
    signature = step, hidden_properties(op), position, *settings, *operand_types(op), op.results[0].type
    return Conversion(op, position, signature, settings.count(None) == 1)
