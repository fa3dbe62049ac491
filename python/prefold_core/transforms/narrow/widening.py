"""Puts a narrow constant in the place of a wide one, and widens it before each user."""

from prefold_core.analysis.marks import Mark
from prefold_core.dialects import core
from prefold_core.dialects.rewriting import create
from prefold_core.ir.bindings import Operation, Type, Value, bindings_of
from prefold_core.ir.walking import defining_op, identity, parent_of


def widen_at_uses(old: Operation, narrow: Value, cast: str, keep: bool) -> None:
    """Before the loop that holds a user, not inside it. `keep` stops a fold from undoing this."""
    ir, result = bindings_of(old).ir, old.results[0]
    widened: dict[int, Value] = {}
    for user, position in [(use.owner.operation, use.operand_number) for use in result.uses]:
        anchor = user
        while anchor.parent != old.parent:
            anchor = parent_of(anchor)
        if identity(anchor) not in widened:
            with ir.InsertionPoint(anchor), old.location:
                is_core = cast.startswith("arith.")
                new = (
                    _generic(old, cast, narrow, result.type)
                    if is_core
                    else create(old, cast, [result.type], [narrow])[0]
                )
            if keep:
                defining_op(new).attributes[Mark.KEEP.value] = ir.UnitAttr.get()
            widened[identity(anchor)] = new
        user.operands[position] = widened[identity(anchor)]


def _generic(like: Operation, cast: str, narrow: Value, type: Type) -> Value:
    """Bufferization takes this as it is, unlike the same cast on whole tensors."""
    ir = bindings_of(like).ir
    identity = ir.AffineMapAttr.get(ir.AffineMap.get_identity(type.rank))
    attributes = {
        "indexing_maps": ir.ArrayAttr.get([identity, identity]),
        "iterator_types": ir.ArrayAttr.get([ir.Attribute.parse("#linalg.iterator_type<parallel>")] * type.rank),
        "operandSegmentSizes": ir.DenseI32ArrayAttr.get([1, 1]),
    }
    op = ir.Operation.create(
        "linalg.generic", [type], [narrow, *create(like, core.EMPTY, [type], [])], attributes, regions=1
    )
    body = ir.Block.create_at_start(op.regions[0], [narrow.type.element_type, type.element_type], [like.location] * 2)
    with ir.InsertionPoint(body):
        create(like, "linalg.yield", [], create(like, cast, [type.element_type], [body.arguments[0]]))
    return op.results[0]
