"""Finds the values whose memory a tensor may share after bufferization. When unsure, it says that they may."""

from collections import defaultdict
from functools import cached_property

from prefold_core.dialects import core
from prefold_core.ir.bindings import Operation, Value
from prefold_core.ir.symbols import symbol_name
from prefold_core.ir.walking import block_of, ops_named, position_of, producer_of, terminator_of

# Each result shares its memory with the first operand.
VIEWS = core.words("cast collapse_shape expand_shape extract_slice reshape", "tensor.")
_FUNCTION = "func.func"


class Aliases:
    """Answers for a module as it is now."""

    def __init__(self, root: Operation) -> None:
        self._root = root

    def behind(self, value: Value) -> list[Value]:
        """The values that this one may be, one step back."""
        producer = producer_of(value)
        if producer is None:
            return self._behind_argument(value)
        # MLIR's own folders may reduce an elementwise op to a constant too.
        if producer.name in VIEWS or producer.name.startswith(("arith.", "math.")):
            return list(producer.operands)
        if producer.name == core.CALL:
            return [each for callee in self._functions[_callee(producer)] for each in _passed_on(callee, value)]
        return _passed_on(producer, value) if producer.name.startswith(("affine.", "scf.")) else []

    def _behind_argument(self, argument: Value) -> list[Value]:
        block = block_of(argument)
        owner = block.owner.operation
        if owner.name == _FUNCTION and block == owner.regions[0].blocks[0]:
            return [call.operands[position_of(argument)] for call in self._calls_of(owner)]
        return _passed_on(owner, argument)

    def _calls_of(self, function: Operation) -> list[Operation]:
        """Another module may have a function of the same name, with other arguments."""
        count = len(function.regions[0].blocks[0].arguments)
        return [call for call in self._calls[symbol_name(function)] if len(call.operands) == count]

    @cached_property
    def _functions(self) -> dict[str, list[Operation]]:
        functions = defaultdict(list)
        for function in ops_named(self._root, {_FUNCTION}):
            functions[symbol_name(function)].append(function)
        return functions

    @cached_property
    def _calls(self) -> dict[str, list[Operation]]:
        calls = defaultdict(list)
        for call in ops_named(self._root, {core.CALL}):
            calls[_callee(call)].append(call)
        return calls


def _callee(call: Operation) -> str:
    return str(call.attributes["callee"].value)


def _passed_on(op: Operation, like: Value) -> list[Value]:
    """The values of the same type that enter the op, or leave one of its blocks."""
    ends = [terminator_of(block) for region in op.regions for block in region.blocks if len(block.operations)]
    return [value for each in (op, *ends) for value in each.operands if value.type == like.type]
