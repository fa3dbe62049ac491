"""Lists ops so that definitions come before their uses."""

from collections.abc import Callable, Container, Iterator
from typing import cast

from prefold_bridge import address_of
from prefold_core.ir.bindings import Attribute, Block, Operation, OpView, Region, Type, Value, bindings_of
from prefold_core.ir.versions import stated_position

# An op as the bridge's scanner gives it. The stub says what the fields are.
ScannedOp = tuple[int, int, int, tuple[int, ...], tuple[int, ...], int]


def ops_inside(op: Operation) -> list[Operation]:
    return [view.operation for region in op.regions for block in _blocks(region) for view in block.operations]


def all_ops(root: Operation) -> list[Operation]:
    """The op and all that it holds, each op before those inside it."""
    ops, stack = [], [root]
    while stack:
        ops.append(stack.pop())
        stack += reversed(ops_inside(ops[-1]))
    return ops


def ops_named(root: Operation, names: Container[str]) -> list[Operation]:
    return ops_where(root, names.__contains__)


def ops_where(root: Operation, has_name: Callable[[str], bool]) -> list[Operation]:
    """The ops whose names pass, in printed order. MLIR does the walking, which is quicker than `all_ops`."""
    return bindings_of(root).bridge.ops_where([address_of(root.operation)], has_name, root.operation)


def producer_of(value: Value) -> Operation | None:
    """The op that has the value as a result, or None for a block's argument."""
    return getattr(value.owner, "operation", None)


def defining_op(result: Value) -> Operation:
    """The producer of a value that is known to be an op's result."""
    return cast(OpView, result.owner).operation


def block_of(argument: Value) -> Block:
    """The block of a value that is known to be a block's argument."""
    return cast(Block, argument.owner)


def parent_of(op: Operation) -> Operation:
    """The parent of an op that is known to lie inside another."""
    parent = op.parent
    assert parent is not None
    return parent


def ops_around(op: Operation) -> Iterator[Operation]:
    """The ops that hold this one, innermost first."""
    parent = op.parent
    while parent is not None:
        yield parent
        parent = parent.parent


def position_of(value: Value) -> int:
    """The value's position among its op's results, or its block's arguments."""
    if (position := stated_position(value)) is not None:
        return position
    producer = producer_of(value)
    return list(block_of(value).arguments if producer is None else producer.results).index(value)


def operand_types(op: Operation) -> list[Type]:
    return [value.type for value in op.operands]


def is_unused(op: Operation) -> bool:
    return all(next(iter(result.uses), None) is None for result in op.results)


def identity(op: Operation) -> int:
    """A key for an op that is edited while it is in a set. Its own hash changes with its operands and attributes."""
    return address_of(op)


def replace_uses(old: Value, new: Value) -> None:
    """Give the old value's uses to the new. In a graph region or a dead block they may be one, and MLIR would hang."""
    if old != new:
        old.replace_all_uses_with(new)


def captured_by(op: Operation) -> list[Value]:
    """What its regions use from outside."""
    inside = all_ops(op)
    own = {value for nested in inside[1:] for value in nested.results}
    own |= {a for nested in inside for region in nested.regions for block in region for a in block.arguments}
    return list(dict.fromkeys(value for nested in inside[1:] for value in nested.operands if value not in own))


def terminator_of(block: Block) -> Operation:
    return block.operations[len(block.operations) - 1].operation


def successors_of(block: Block) -> list[Block]:
    return list(terminator_of(block).successors) if len(block.operations) else []


def producers_first(root: Operation, is_wanted: Callable[[Operation], bool]) -> list[Operation]:
    """The op and the wanted ops outside it that it depends on, each after its inputs."""
    order, seen, stack = [], set(), [(root, False)]
    while stack:
        op, expanded = stack.pop()
        if expanded:
            order.append(op)
        elif op not in seen:
            inside = all_ops(op)
            seen.update(inside)
            producers = [producer_of(value) for nested in inside for value in nested.operands]
            stack += [(op, True), *((p, False) for p in reversed(producers) if p is not None and is_wanted(p))]
    return order


def _blocks(region: Region) -> list[Block]:
    """A block is reached only through those that dominate it, so any search from the entry meets them first."""
    blocks = list(region.blocks)
    if len(blocks) < 3:
        return blocks
    reached, unreached = blocks[:1], dict.fromkeys(blocks[1:])
    for block in reached:
        for successor in successors_of(block):
            if successor in unreached:
                del unreached[successor]
                reached.append(successor)
    return reached + list(unreached)


def module_around(op: Operation) -> Operation:
    """The module in which the symbols that the op names are looked up."""
    scope = parent_of(op)
    while scope.parent is not None and not scope.name.endswith(".module"):
        scope = scope.parent
    return scope


def function_around(op: Operation) -> Operation | None:
    """The outermost op around it that is not a module."""
    scope = module_around(op)
    while op.parent is not None and op.parent != scope:
        op = op.parent
    return op if len(op.regions) else None


def attribute_of(op: Operation, name: str) -> Attribute:
    """The op's attribute, even one that the bindings have no class for, such as inline complex elements."""
    try:
        return op.attributes[name]
    except (RuntimeError, TypeError):
        bindings = bindings_of(op)
        plain: Attribute = bindings.bridge.plain_attribute(op, name, bindings.ir.UnitAttr.get(op.context))
        return plain


def attributes_of(op: Operation) -> dict[str, Attribute]:
    # An entry's own `attr` aborts the process on such an attribute.
    found = op.attributes
    return {name: attribute_of(op, name) for name in (found[position].name for position in range(len(found)))}
