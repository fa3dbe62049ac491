"""torch-mlir's scans, sorts and scatters. They lower to loops, and so are compiled."""

from collections.abc import Sequence

from prefold_core.dialects.core import words
from prefold_core.dialects.dialect import Dialect
from prefold_core.dialects.rewriting import cloned, from_text
from prefold_core.dialects.table import ANY, Row, Table
from prefold_core.ir.bindings import Module, Operation, Value, bindings_of
from prefold_core.ir.walking import all_ops

_REALS = words("i1 i8 i16 i32 i64 f16 bf16 f32 f64")
_NUMBERS = _REALS | words("complex<f32> complex<f64>")
_FLAG = "false", "true"
_SEGMENTS = {"operandSegmentSizes": ANY}


def _scan_length(op: Operation) -> int:
    """Negative if it is dynamic."""
    length: int = op.operands[0].type.shape[op.attributes["dimension"].value]
    return length


def _known_total(op: Operation) -> str | None:
    is_read = any(True for _ in op.results[1].uses)
    is_static = all(value.type.has_static_shape for value in op.operands)
    return "with a total over a dynamic shape" if is_read and not is_static and _scan_length(op) < 2 else None


def _total_of_short_scan(op: Operation) -> Sequence[Value] | None:
    """The loops first write an inclusive scan's total at the second element, and never copy its init."""
    source, _, init = op.operands
    if not (source.type.has_static_shape and init.type.has_static_shape) or _scan_length(op) > 1:
        return None
    if 0 in source.type.shape or not op.attributes["inclusive"].value:
        return [cloned(op, {}).results[0], init]
    rank, sizes = source.type.rank, list(source.type.shape)
    body = f"""%total = tensor.extract_slice %0{[0] * rank} {sizes} {[1] * rank} : {source.type} to {init.type}
        func.return %0, %total : {source.type}, {init.type}"""
    return from_text(op, body)


def _copies_original(op: Operation) -> str | None:
    """Bufferization takes the original for unread if it is also the updates, and the body ignores those."""
    reads_update = any(True for _ in op.regions[0].blocks[0].arguments[0].uses)
    return (
        "that ignores updates which are its original" if op.operands[0] == op.operands[2] and not reads_update else None
    )


# Attention has no row: its lowering rounds its own way, in the narrow type.
TABLE = Table(
    [
        Row(
            "tm_tensor.scan",
            _NUMBERS,
            _SEGMENTS | {"dimension": ANY, "inclusive": _FLAG},
            [_known_total],
            _total_of_short_scan,
        ),
        Row(
            "tm_tensor.scatter",
            _NUMBERS,
            _SEGMENTS | {"dimension_map": ANY, "unique_indices": _FLAG},
            [_copies_original],
        ),
        Row("tm_tensor.sort", _REALS, _SEGMENTS | {"dimension": ANY}),
        Row("tm_tensor.topk", _REALS, _SEGMENTS | {"dimension": ANY}),
        Row("tm_tensor.yield", _NUMBERS),
    ]
)


def _to_loops(module: Module) -> None:
    """IREE's bindings lack these passes, and must still lower the torch ops that need none."""
    if any(op.name.startswith("tm_tensor.") for op in all_ops(module.operation)):
        bindings_of(module).run_passes("func.func(tm-tensor-bufferize, tm-tensor-to-loops)", module)


DIALECT = Dialect(name="tm_tensor", table=TABLE, folds=TABLE.__contains__, lowering=[TABLE.correct, _to_loops])
