"""Rebuilds elementwise ops on rearranged constants, in the place of the layout op that followed them."""

from collections.abc import Mapping
from typing import NamedTuple

from prefold_core.analysis.graph import Graph, Node
from prefold_core.dialects.rewriting import cloned, create, inlined
from prefold_core.ir.bindings import Operation, Value, bindings_of
from prefold_core.ir.types import ValueType
from prefold_core.ir.walking import attributes_of, defining_op
from prefold_core.rewrite.constants import ConstantMaker
from prefold_core.tensors.tensor import Shape
from prefold_core.transforms.sinking.sunk import Sunk


def rebuild(graph: Graph, sunk: Mapping[Node, Sunk], constants: ConstantMaker) -> None:
    for node, replacement in sunk.items():
        (op,), shape = graph.ops_of(node), node.results[0].type.static_shape or ()
        with bindings_of(op).ir.InsertionPoint(op), op.location:
            value = _generic(replacement, shape, tuple(range(len(shape))), _Site(graph, op, constants))
            op.results[0].replace_all_uses_with(value)


class _Site(NamedTuple):
    """Where the new ops go."""

    graph: Graph
    before: Operation
    constants: ConstantMaker


def _built(sunk: Sunk, user: Operation, position: int, site: _Site) -> Value:
    if sunk.tensor:
        return site.constants.rearranged(sunk.value, sunk.tensor, site.before)
    if sunk.operands:
        return _generic(sunk, sunk.shape, sunk.axes, site)
    # Of equal ops, the one that is in scope.
    reached = user.operands[position]
    results = [op.results[sunk.value.position] for op in site.graph.ops_of(sunk.value.node)]
    while reached not in results:
        reached = defining_op(reached).operands[0]
    return reached


def _generic(sunk: Sunk, shape: Shape, axes: tuple[int, ...], site: _Site) -> Value:
    ir, (old,) = bindings_of(site.before).ir, site.graph.ops_of(sunk.value.node)
    inputs = [_built(operand, old, position, site) for position, operand in enumerate(sunk.operands)]
    type = str(ValueType(sunk.value.type.element, shape))
    loops = ", ".join(f"d{axis}" for axis in range(len(axes)))
    operand_axes = [*(operand.axes for operand in sunk.operands), axes]
    maps = (f"affine_map<({loops}) -> ({', '.join(f'd{axes.index(axis)}' for axis in own)})>" for own in operand_axes)
    attributes = {
        "indexing_maps": f"[{', '.join(maps)}]",
        "iterator_types": f"[{', '.join(['#linalg.iterator_type<parallel>'] * len(axes))}]",
        "operandSegmentSizes": f"array<i32: {len(inputs)}, 1>",
    }
    operands = [*inputs, *create(old, "tensor.empty", [type], [])]
    parsed = {name: ir.Attribute.parse(text) for name, text in attributes.items()}
    # Attributes of other dialects stay with the op.
    others = {n: a for n, a in attributes_of(old).items() if "." in n and not n.startswith("linalg.")}
    parsed |= others if len(old.regions) else {}
    new = ir.Operation.create("linalg.generic", [ir.Type.parse(type)], operands, parsed, regions=1, loc=old.location)
    elements = [ir.Type.parse(part.value.type.element.name) for part in (*sunk.operands, sunk)]
    block = ir.Block.create_at_start(new.regions[0], elements, [old.location] * len(elements))
    with ir.InsertionPoint(block):
        if len(old.regions):
            body = old.regions[0].blocks[0]
            results = inlined(body, list(block.arguments)[: len(body.arguments)])
        else:
            results = list(cloned(old, dict(zip(old.operands, block.arguments, strict=False))).results)
            results[0].set_type(elements[-1])
        create(old, "linalg.yield", [], results)
    return new.results[0]
