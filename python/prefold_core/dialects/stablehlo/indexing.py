"""Corrections of ops that move elements."""

from collections.abc import Sequence

from prefold_core.dialects.rewriting import Rule
from prefold_core.dialects.stablehlo.building import Builder, element_of, listed
from prefold_core.dialects.stablehlo.elements import UNSIGNED
from prefold_core.errors import unsupported
from prefold_core.ir.bindings import Operation, Value
from prefold_core.ir.walking import producer_of


def _signed(build: Builder, indices: Value) -> Value:
    if element_of(indices) not in UNSIGNED:
        return indices
    if element_of(indices) == "ui64":  # no tensor is that long, so the index stays out of range
        indices = build.apply("minimum", indices, build.filled(indices, 1 << 62))
    return build.convert(indices, "i64")


def with_signed_indices(positions: slice) -> Rule:
    """The lowering takes large unsigned indices, which these operands hold, for negative ones."""

    def rule(op: Operation) -> None:
        for position in range(len(op.operands))[positions]:
            op.operands[position] = _signed(Builder(op), op.operands[position])

    return rule


def unless_in_order(attribute: str) -> Rule:
    """The lowering of an op that leaves every axis in place is a copy, which would pass for a change of layout."""

    def rule(op: Operation) -> Sequence[Value] | None:
        type = op.results[0].type
        is_same = op.operands[0].type == type and type.has_static_shape
        return [op.operands[0]] if is_same and listed(op, attribute) == list(range(type.rank)) else None

    return rule


def dynamic_reshape(op: Operation) -> Sequence[Value]:
    build = Builder(op)
    return [build.make("tensor.reshape", op.results[0].type, op.operands[0], _signed(build, op.operands[1]))]


def dimension_size(op: Operation) -> Sequence[Value]:
    build = Builder(op)
    size = build.make("arith.index_cast", "i32", build.size(op.operands[0], op.attributes["dimension"].value))
    return [build.make("tensor.from_elements", op.results[0].type, size)]


def tuple_element(op: Operation) -> Sequence[Value]:
    """The core language has no tuples."""
    source = producer_of(op.operands[0])
    if source is not None and source.name == op.name:
        source = producer_of(tuple_element(source)[0])
    if source is None or source.name != "stablehlo.tuple":
        raise unsupported("a tuple passes through a loop or a branch")
    return [source.operands[op.attributes["index"].value]]
