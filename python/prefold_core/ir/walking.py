"""Lists ops so that definitions come before their uses."""

from typing import Any

from prefold_core.ir.bindings import Attribute, Operation


def ops_inside(op: Operation) -> list[Operation]:
    return [view.operation for region in op.regions for block in _blocks(region) for view in block.operations]


def all_ops(root: Operation) -> list[Operation]:
    """The op and all that it holds, each op before those inside it."""
    ops, stack = [], [root]
    while stack:
        ops.append(stack.pop())
        stack += reversed(ops_inside(ops[-1]))
    return ops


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


def attributes_of(op: Operation) -> dict[str, Attribute]:
    """Raises TypeError for one that the bindings cannot hold."""
    found = op.attributes
    return {entry.name: entry.attr for entry in map(found.__getitem__, range(len(found)))}
