"""Corrections of ops that move elements."""

from collections.abc import Sequence

from prefold_core.dialects.rewriting import Rule, from_text
from prefold_core.dialects.stablehlo.building import Builder, as_result, element_of, listed, retyped, without_sizes
from prefold_core.dialects.stablehlo.elements import INDEX, UNSIGNED
from prefold_core.dialects.stablehlo.loop_text import index_block, index_constants, names
from prefold_core.errors import unsupported
from prefold_core.ir.bindings import Operation, Value
from prefold_core.ir.walking import attributes_of, producer_of

KNOWN_AXES = "known_expanding_dimensions known_nonexpanding_dimensions"


def _signed(build: Builder, indices: Value) -> Value:
    if element_of(indices) in INDEX:
        return build.make("arith.index_cast", retyped(indices, "i64"), indices)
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


def dynamic_slice(first_index: int) -> Rule:
    """The lowering also crashes at rank zero, where the result is the last operand."""

    def rule(op: Operation) -> Sequence[Value] | None:
        if len(op.operands) == first_index:
            return [op.operands[first_index - 1]]
        return with_signed_indices(slice(first_index, None))(op)

    return rule


def concatenate(op: Operation) -> Sequence[Value]:
    """The lowering computes each element, and reads from empty operands."""
    axis = op.attributes["dimension"]
    parts = [part for part in op.operands if part.type.shape[axis.value]] or op.operands
    return [Builder(op).make("tensor.concat", op.results[0].type, *parts, dim=axis)]


def set_dimension_size(op: Operation) -> Sequence[Value] | None:
    """The lowering fails on unsigned elements."""
    build, (source, size), element = Builder(op), op.operands, element_of(op.results[0])
    if element not in UNSIGNED:
        return None
    signless = element.removeprefix("u")
    cut = build.make(
        op.name, retyped(op.results[0], signless), build.convert(source, signless), size, **attributes_of(op)
    )
    return [build.convert(cut, element)]


def unchanged(op: Operation) -> Sequence[Value] | None:
    """A rule that drops an op which keeps the type. The lowering would copy, which passes for a new layout."""
    return [op.operands[0]] if op.operands[0].type == op.results[0].type else None


def transpose(op: Operation) -> Sequence[Value] | None:
    return unchanged(op) if listed(op, "permutation") == list(range(op.results[0].type.rank)) else None


def broadcast(op: Operation) -> Sequence[Value] | None:
    """The lowering must know beforehand which axes have one element, and so repeat it."""
    source, result, axes = op.operands[0].type, op.results[0].type, listed(op, "broadcast_dimensions")
    known = [axis for name in KNOWN_AXES.split() for axis in listed(op, name)]
    if all(size >= 0 or axis in known for axis, size in enumerate(source.shape)):
        return unchanged(op) if result.has_static_shape and axes == list(range(result.rank)) else None
    with_signed_indices(slice(1, None))(op)
    dynamic, shape = (
        [axis for axis, size in enumerate(result.shape) if size < 0],
        op.operands[len(op.operands) - 1].type,
    )
    lengths = "\n".join(
        f"""%word{a} = tensor.extract %1[%c{a}] : {shape}
        %length{a} = arith.index_cast %word{a} : {shape.element_type} to index"""
        for a in dynamic
    )
    places = "\n".join(
        f"""%size{a} = tensor.dim %0, %c{a} : {source}
        %repeats{a} = arith.cmpi eq, %size{a}, %c1 : index
        %at{a} = arith.select %repeats{a}, %c0, %u{axis} : index"""
        for a, axis in enumerate(axes)
    )
    body = f"""{index_constants(range(result.rank))}
        {lengths}
        %r = tensor.generate {", ".join(f"%length{a}" for a in dynamic)} {{ {index_block("u", result.rank)}
          {places}
          %value = tensor.extract %0[{names("at", source.rank)}] : {source}
          tensor.yield %value : {result.element_type}
        }} : {result}
        func.return %r : {result}"""
    return from_text(op, body)


def pad(op: Operation) -> Sequence[Value] | None:
    """The lowering fails on an empty operand."""
    (source, padding), result = op.operands, op.results[0]
    if 0 in source.type.shape and result.type.has_static_shape:
        return [Builder(op).spread(padding, result)]
    return without_sizes(op)


def dynamic_reshape(op: Operation) -> Sequence[Value]:
    build = Builder(op)
    return [build.make("tensor.reshape", op.results[0].type, op.operands[0], _signed(build, op.operands[1]))]


def dimension_size(op: Operation) -> Sequence[Value]:
    build = Builder(op)
    size = build.make("arith.index_cast", "i32", build.size(op.operands[0], op.attributes["dimension"].value))
    return [build.make("tensor.from_elements", op.results[0].type, size)]


def _tuple_element(op: Operation) -> Value:
    source = producer_of(op.operands[0])
    if source is not None and source.name == op.name:
        source = producer_of(_tuple_element(source))
    if source is None or source.name != "stablehlo.tuple":
        raise unsupported("a tuple passes through a loop or a branch")
    return source.operands[int(op.attributes["index"].value)]


def tuple_element(op: Operation) -> Sequence[Value]:
    """The core language has no tuples."""
    value = _tuple_element(op)
    return [value if value.type == op.results[0].type else as_result(op, value)]
