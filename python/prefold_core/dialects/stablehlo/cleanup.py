"""Tidies a module around the stock lowering. `canonicalize` would too, but its folders round in their own ways."""

from collections.abc import Sequence

from prefold_core.dialects import core
from prefold_core.dialects.rewriting import create, rewriting
from prefold_core.ir.bindings import Module, Operation, Value
from prefold_core.ir.walking import all_ops, is_unused, producer_of

_LEFT_DEAD = core.words(
    """arith.constant builtin.unrealized_conversion_cast shape.shape_of stablehlo.tuple tensor.cast tensor.dim
    tensor.empty tensor.extract tensor.from_elements"""
)


def _extracted(op: Operation) -> Sequence[Value] | None:
    """Regions pass their scalars as tensors, and dynamic sizes come through the shape dialect."""
    source = producer_of(op.operands[0])
    if source is not None and source.name == "tensor.from_elements" and len(op.operands) == 1:
        return [source.operands[0]]
    if source is not None and source.name == "shape.shape_of":
        return list(create(op, "tensor.dim", ["index"], [source.operands[0], op.operands[1]]))
    return None


def _nothing(op: Operation) -> Sequence[Value] | None:
    types = op.results.types
    if not types or not all(getattr(type, "has_static_shape", False) and 0 in type.shape for type in types):
        return None
    return [create(op, core.EMPTY, [type], [])[0] for type in types]


def drop_empty_results(module: Module) -> None:
    """Many lowerings fail where there is nothing to compute."""
    rewriting({"stablehlo": _nothing})(module)


def forward_scalars(module: Module) -> None:
    rewriting({core.EXTRACT: _extracted})(module)


def erase_dead_ops(module: Module) -> None:
    for op in reversed(all_ops(module.operation)):
        if op.name in _LEFT_DEAD and is_unused(op):
            op.erase()
