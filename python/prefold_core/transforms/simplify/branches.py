"""Takes the way that a branch on a constant takes."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from prefold_core.ir.bindings import Operation, bindings_of
from prefold_core.ir.dominance import dominator_tree
from prefold_core.ir.inline_data import read_inline
from prefold_core.ir.types import integer_element
from prefold_core.ir.walking import identity, replace_uses, successors_of, terminator_of


def _way_taken(cases: Iterable[int], number: int, bits: int) -> int:
    """The default comes first. `number` is unsigned."""
    return next((way for way, case in enumerate(cases, 1) if case % (1 << bits) == number), 0)


def _inline(op: Operation, region: Any) -> None:
    if len(region.blocks):
        *ops, end = (view.operation for view in region.blocks[0].operations)
        for each in ops:
            each.move_before(op)
        for result, value in zip(op.results, end.operands, strict=True):
            replace_uses(result, value)


def _if(op: Operation, number: int) -> None:
    _inline(op, op.regions[not number])


def _index_switch(op: Operation, number: int) -> None:
    _inline(op, op.regions[_way_taken(op.attributes["cases"], number, 64)])


def _jump(op: Operation, chosen: int, counts: list[int]) -> Operation:
    """`counts` has how many operands each successor gets."""
    ir, first = bindings_of(op).ir, 1 + sum(counts[:chosen])
    operands, successors = list(op.operands)[first : first + counts[chosen]], [op.successors[chosen]]
    jump = ir.Operation.create(
        "cf.br", operands=operands, successors=successors, loc=op.location, ip=ir.InsertionPoint(op)
    )
    jump.move_after(op)
    return jump.operation


def _cond_br(op: Operation, number: int) -> Operation:
    return _jump(op, int(not number), list(op.attributes["operandSegmentSizes"])[1:])


def _switch(op: Operation, number: int) -> Operation:
    attributes, element = op.attributes, integer_element(op.operands[0].type.width)
    size, count = element.dtype.itemsize, len(op.successors) - 1
    data = (count and read_inline(bindings_of(op), op, "case_values", element, count)) or b""
    cases = [int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)]
    counts = [attributes["operandSegmentSizes"][1], *attributes["case_operand_segments"]]
    return _jump(op, _way_taken(cases, number, element.bits), counts)


# Each leaves the op with no users, to be erased whatever it holds, and gives any jump that it made.
BRANCHES: dict[str, Callable[[Operation, int], Operation | None]] = {
    "scf.if": _if,
    "scf.index_switch": _index_switch,
    "cf.cond_br": _cond_br,
    "cf.switch": _switch,
}


class Entrances:
    """The live branches into each block of an op. A block that one jump enters gets that jump's values at once."""

    def __init__(self, parent: Operation) -> None:
        self.parent = parent
        self._into: defaultdict[Any, dict[int, Operation]] = defaultdict(dict)
        for region in parent.regions:
            for block, _ in dominator_tree(region):
                for successor in successors_of(block):
                    self._into[successor][identity(terminator_of(block))] = terminator_of(block)
        for block in self._into:
            self._forward(block)

    def _forward(self, block: Any) -> None:
        if len(self._into[block]) == 1 and (jump := next(iter(self._into[block].values()))).name == "cf.br":
            for argument, value in zip(block.arguments, jump.operands, strict=True):
                replace_uses(argument, value)

    def replace(self, branch: Operation, jump: Operation) -> None:
        if identity(branch) not in self._into[jump.successors[0]]:
            return
        self._into[jump.successors[0]][identity(jump)] = jump
        closed = [branch]
        for op in closed:
            for block in dict.fromkeys(op.successors):
                if self._into[block].pop(identity(op), None) is not None and not self._into[block]:
                    closed.append(terminator_of(block))
                self._forward(block)


def unreachable_blocks(parent: Operation) -> list[Operation]:
    """Moves them into new ops, to be erased."""
    ir, graves = bindings_of(parent).ir, []
    for region in parent.regions:
        reached = dict(dominator_tree(region))
        if unreached := [block for block in region.blocks if block not in reached]:
            position = ir.InsertionPoint(terminator_of(region.blocks[0]))
            graves.append(ir.Operation.create("scf.execute_region", regions=1, ip=position).operation)
            for block in unreached:
                block.append_to(graves[-1].regions[0])
    Entrances(parent)  # a loop that nothing enters has gone only now
    return graves
