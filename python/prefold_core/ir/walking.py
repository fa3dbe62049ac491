"""Lists ops so that definitions come before their uses."""

from collections.abc import Callable, Container
from typing import Any

from prefold_core.ir.bindings import Attribute, Operation, Value, bindings_of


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
    """In the order in which they are printed. MLIR does the walking, which is quicker than `all_ops`."""
    ir, found = bindings_of(root).ir, []
    advance = ir.WalkResult.ADVANCE

    def visit(op: Operation) -> object:
        if op.name in names:
            found.append(op)
        return advance

    root.walk(visit, ir.WalkOrder.PRE_ORDER)
    return found


def producer_of(value: Value) -> Operation:
    """None for a block's argument."""
    return getattr(value.owner, "operation", None)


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


def _blocks(region: Any) -> list[Any]:
    """A block is reached only through those that dominate it, so any search from the entry meets them first."""
    blocks = list(region.blocks)
    if len(blocks) < 3:
        return blocks
    reached, seen = blocks[:1], {blocks[0]}
    for block in reached:
        for successor in (
            block.operations[len(block.operations) - 1].operation.successors if len(block.operations) else ()
        ):
            if successor not in seen:
                seen.add(successor)
                reached.append(successor)
    return reached + [block for block in blocks if block not in seen]


def module_around(op: Operation) -> Operation:
    """Where the symbols that the op names are looked up."""
    scope = op.parent
    while scope.parent is not None and not scope.name.endswith(".module"):
        scope = scope.parent
    return scope


def function_around(op: Operation) -> Operation | None:
    """The outermost op around it that is not a module."""
    scope = module_around(op)
    while op.parent is not None and op.parent != scope:
        op = op.parent
    return op if len(op.regions) else None


def attributes_of(op: Operation) -> dict[str, Attribute]:
    """Raises TypeError for one that the bindings cannot hold."""
    found = op.attributes
    return {entry.name: entry.attr for entry in map(found.__getitem__, range(len(found)))}
