"""Corrections of reductions and contractions."""

from collections.abc import Iterable, Sequence

from prefold_core.dialects.stablehlo.building import Builder, array_of, element_of, listed, retyped, without_sizes
from prefold_core.dialects.stablehlo.elements import BOOLEAN
from prefold_core.ir.bindings import Operation, Value, bindings_of
from prefold_core.ir.walking import attributes_of


def promote_operands(op: Operation, *groups: Iterable[int]) -> None:
    """Give each group of operands the element types of the op's results, in which its region computes."""
    for group in groups:
        for position, result in zip(group, op.results, strict=True):
            op.operands[position] = Builder(op).convert(op.operands[position], element_of(result))


def reduce(op: Operation) -> Sequence[Value] | None:
    """The lowering does not promote, takes the axes as listed and not in ascending order, and needs some terms."""
    build, count, axes = Builder(op), len(op.results), sorted(listed(op, "dimensions"))
    promote_operands(op, range(count), range(count, 2 * count))
    source = op.operands[0].type
    if source.has_static_shape and 0 in source.shape:
        return [build.spread(op.operands[count + n], result) for n, result in enumerate(op.results)]
    if source.has_static_shape and not axes:
        axes = [source.rank]
        for position in range(count):
            op.operands[position] = build.reshape(op.operands[position], [*source.shape, 1])
    op.attributes["dimensions"] = bindings_of(op).ir.Attribute.parse(array_of(axes))
    return None


def contraction(op: Operation) -> Sequence[Value] | None:
    """The lowering widens every factor as a signed one, and adds booleans modulo two."""
    build, element = Builder(op), element_of(op.results[0])
    if element not in BOOLEAN and all(element_of(factor) == element for factor in op.operands):
        return without_sizes(op)
    summed = "i64" if element in BOOLEAN else element
    factors = [build.convert(build.convert(factor, element), summed) for factor in op.operands]
    return [build.convert(build.make(op.name, retyped(op.results[0], summed), *factors, **attributes_of(op)), element)]
