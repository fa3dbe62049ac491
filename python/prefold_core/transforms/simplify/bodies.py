"""Tidies a linalg op whose body has been simplified."""

from collections.abc import Collection, Sequence

from prefold_core.analysis.structured import maps_of, unchanged_operand
from prefold_core.ir.bindings import Operation, Value, bindings_of
from prefold_core.ir.types import TypeReader
from prefold_core.ir.walking import attributes_of, replace_uses

# The body of any other is implied by its name, and must not change.
WRITTEN_BODIES = "linalg.generic", "linalg.map", "linalg.reduce"


def forward_unchanged(op: Operation, yielded: Sequence[Value], types: TypeReader) -> bool:
    """Give each result's users the operand that it equals, if there is one."""
    same = [unchanged_operand(op, n, value, types) for n, value in enumerate(yielded[: len(op.results)])]
    for result, operand in zip(op.results, same, strict=True):
        if operand is not None:
            replace_uses(result, operand)
    return any(operand is not None for operand in same)


def without_inputs(op: Operation, suspects: Collection[Value]) -> bool:
    """Move a generic's body and users to a copy that lacks the unused ones of these arguments, if any can go."""
    ir, body, maps = bindings_of(op).ir, op.regions[0].blocks[0], maps_of(op)
    inputs, inits = op.attributes["operandSegmentSizes"]
    kept = list(range(inputs + inits))
    for position in range(inputs):
        argument = body.arguments[position]
        loops = {loop for other in kept if other != position for loop in maps[other].dimensions} - {None}
        if argument in suspects and next(iter(argument.uses), None) is None and len(loops) == maps[0].inputs:
            kept.remove(position)
    if len(kept) == inputs + inits:
        return False
    attributes = attributes_of(op) | {
        "indexing_maps": ir.ArrayAttr.get([op.attributes["indexing_maps"][position] for position in kept]),
        "operandSegmentSizes": ir.DenseI32ArrayAttr.get([len(kept) - inits, inits]),
    }
    operands, place = [op.operands[position] for position in kept], ir.InsertionPoint(op)
    new = ir.Operation.create(
        op.name, list(op.results.types), operands, attributes, regions=1, loc=op.location, ip=place
    )
    for position in reversed(range(inputs)):
        if position not in kept:
            body.erase_argument(position)
    body.append_to(new.regions[0])
    for result, value in zip(op.results, new.results, strict=True):
        result.replace_all_uses_with(value)
    return True
