"""Which blocks of a region dominate which."""

from prefold_core.ir.bindings import Block, Region
from prefold_core.ir.walking import successors_of


def dominator_tree(region: Region) -> list[tuple[Block, int]]:
    """The reachable blocks with their depths, each followed by those that it dominates."""
    blocks = list(region.blocks)
    if len(blocks) < 2:
        return [(block, 0) for block in blocks]
    order = _reverse_postorder(blocks[0])
    numbers = {block: number for number, block in enumerate(order)}
    edges = [(numbers[block], numbers[successor]) for block in order for successor in successors_of(block)]
    parents, changed = {0: 0}, True
    while changed:
        changed = False
        for tail, head in edges:
            common, other = tail, parents.get(head, tail)
            while common != other:
                common, other = (parents[common], other) if common > other else (common, parents[other])
            changed |= parents.get(head) != common
            parents[head] = common
    children: dict[int, list[int]] = {}
    for number in range(len(order) - 1, 0, -1):
        children.setdefault(parents[number], []).append(number)
    tree, stack = [], [(0, 0)]
    while stack:
        number, depth = stack.pop()
        tree.append((order[number], depth))
        stack += [(child, depth + 1) for child in children.get(number, ())]
    return tree


def _reverse_postorder(entry: Block) -> list[Block]:
    order, seen, stack = [], {entry}, [(entry, iter(successors_of(entry)))]
    while stack:
        successor = next((block for block in stack[-1][1] if block not in seen), None)
        if successor is None:
            order.append(stack.pop()[0])
        else:
            seen.add(successor)
            stack.append((successor, iter(successors_of(successor))))
    return order[::-1]
