"""Tidies what the stock lowering leaves. `canonicalize` would too, but its folders round in their own ways."""

from collections.abc import Sequence

from prefold_core.dialects import core
from prefold_core.dialects.rewriting import create, rewriting
from prefold_core.ir.bindings import Module, Operation, Value
from prefold_core.ir.walking import all_ops, is_unused, producer_of

_LEFT_DEAD = core.words(
    """arith.constant builtin.unrealized_conversion_cast shape.shape_of stablehlo.tuple tensor.cast tensor.empty
    tensor.extract tensor.from_elements"""
)


def _extracted(op: Operation) -> Sequence[Value] | None:
    """Regions pass their scalars as tensors, and dynamic sizes come through the shape dialect."""
    source = producer_of(op.operands[0])
    if source is not None and source.name == "tensor.from_elements" and len(op.operands) == 1:
        return [source.operands[0]]
    if source is not None and source.name == "shape.shape_of":
        return list(create(op, "tensor.dim", ["index"], [source.operands[0], op.operands[1]]))
    return None


def clean_up(module: Module) -> None:
    rewriting({core.EXTRACT: _extracted})(module)
    for op in reversed(all_ops(module.operation)):
        if op.name in _LEFT_DEAD and is_unused(op):
            op.erase()
