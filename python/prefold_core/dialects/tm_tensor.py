"""torch-mlir's scans, sorts and scatters. Most lower to loops, and so are compiled."""

from collections.abc import Sequence
from math import prod

from prefold_core.dialects.core import words
from prefold_core.dialects.dialect import Dialect
from prefold_core.dialects.rewriting import MOST_REPEATED_TERMS, cloned, from_text
from prefold_core.dialects.table import ANY, Row, Table
from prefold_core.ir.bindings import Module, Operation, Value, bindings_of
from prefold_core.ir.walking import all_ops, ops_inside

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


def _is_running_integer_sum(op: Operation) -> bool:
    *body, terminator = ops_inside(op)
    if [each.name for each in body] != ["arith.addi"] or not op.attributes["inclusive"].value:
        return False
    add, arguments = body[0], op.regions[0].blocks[0].arguments
    may_wrap = str(add.attributes["overflowFlags"]) == "#arith.overflow<none>"
    return may_wrap and set(add.operands) == set(arguments) and list(terminator.operands) == list(add.results)


def _as_reductions(op: Operation) -> Sequence[Value] | None:
    """Language models make their positions and masks with a short running sum, and need no compiler for it."""
    source, _, init = (value.type for value in op.operands)
    if not (all(value.type.has_static_shape for value in op.operands) and _is_running_integer_sum(op)):
        return None
    if not 0 < prod(source.shape) * _scan_length(op) <= MOST_REPEATED_TERMS:
        return None
    axis, rank, element = op.attributes["dimension"].value, source.rank, source.element_type
    loops = [f"d{loop}" for loop in range(rank + 1)]
    read = [*loops[:axis], loops[rank], *loops[axis + 1 : rank]]
    maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(axes)})>" for axes in (read, loops[:rank]))
    kinds = '"parallel", ' * rank + '"reduction"'
    body = f"""%zero = arith.constant 0 : {element}
        %zeros = arith.constant dense<0> : {source}
        %sums = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
            ins(%0 : {source}) outs(%zeros : {source}) {{
        ^bb0(%term: {element}, %so_far: {element}):
          %at = linalg.index {axis} : index
          %from = linalg.index {rank} : index
          %counts = arith.cmpi ule, %from, %at : index
          %counted = arith.select %counts, %term, %zero : {element}
          %sum = arith.addi %so_far, %counted : {element}
          linalg.yield %sum : {element}
        }} -> {source}
        %none = arith.constant dense<0> : {init}
        %total = linalg.reduce {{ arith.addi }} ins(%0 : {source}) outs(%none : {init}) dimensions = [{axis}]
        func.return %sums, %total : {source}, {init}"""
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
            lambda op: _total_of_short_scan(op) or _as_reductions(op),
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
