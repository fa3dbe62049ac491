"""Takes the way that a branch on a constant takes."""

from collections.abc import Callable
from typing import Any

from prefold_core.ir.bindings import Operation, bindings_of
from prefold_core.ir.dominance import dominator_tree
from prefold_core.ir.walking import successors_of, terminator_of


def _signed(number: int, bits: int) -> int:
    return number - (number >> bits - 1 << bits)


def _inline(op: Operation, region: Any) -> None:
    if len(region.blocks):
        *ops, end = (view.operation for view in region.blocks[0].operations)
        for each in ops:
            each.move_before(op)
        for result, value in zip(op.results, end.operands, strict=True):
            result.replace_all_uses_with(value)


def _if(op: Operation, number: int) -> None:
    _inline(op, op.regions[not number])


def _index_switch(op: Operation, number: int) -> None:
    cases = list(op.attributes["cases"])
    _inline(op, op.regions[1 + cases.index(_signed(number, 64)) if _signed(number, 64) in cases else 0])


def _jump(op: Operation, chosen: int, counts: list[int]) -> None:
    """`counts` has how many operands each successor gets."""
    ir, first = bindings_of(op).ir, 1 + sum(counts[:chosen])
    operands, successors = list(op.operands)[first : first + counts[chosen]], [op.successors[chosen]]
    jump = ir.Operation.create(
        "cf.br", operands=operands, successors=successors, loc=op.location, ip=ir.InsertionPoint(op)
    )
    jump.move_after(op)


def _cond_br(op: Operation, number: int) -> None:
    _jump(op, int(not number), list(op.attributes["operandSegmentSizes"])[1:])


def _switch(op: Operation, number: int) -> None:
    attributes, mask = op.attributes, (1 << op.operands[0].type.width) - 1
    cases = [int(case) & mask for case in attributes["case_values"]] if "case_values" in attributes else []
    counts = [attributes["operandSegmentSizes"][1], *attributes["case_operand_segments"]]
    _jump(op, 1 + cases.index(number) if number in cases else 0, counts)


# Each leaves the op with no users, to be erased whatever it holds.
BRANCHES: dict[str, Callable[[Operation, int], None]] = {
    "scf.if": _if,
    "scf.index_switch": _index_switch,
    "cf.cond_br": _cond_br,
    "cf.switch": _switch,
}


def prune_blocks(parent: Operation) -> list[Operation]:
    """Forward the arguments of blocks that one jump enters. Returns ops that hold the unreachable blocks, to erase."""
    ir, graves = bindings_of(parent).ir, []
    for region in parent.regions:
        reached = dict(dominator_tree(region))
        if unreached := [block for block in region.blocks if block not in reached]:
            position = ir.InsertionPoint(terminator_of(region.blocks[0]))
            graves.append(ir.Operation.create("scf.execute_region", regions=1, ip=position).operation)
            for block in unreached:
                block.append_to(graves[-1].regions[0])
        entrances: dict[Any, list[Operation]] = {}
        for block in reached:
            for successor in successors_of(block):
                entrances.setdefault(successor, []).append(terminator_of(block))
        for block, (jump, *others) in entrances.items():
            if not others and jump.name == "cf.br":
                for argument, value in zip(block.arguments, jump.operands, strict=True):
                    argument.replace_all_uses_with(value)
    return graves
