"""Finds the nodes that an earlier graph of the same module had too."""

from collections.abc import Mapping

from prefold_core.analysis.graph import Graph, Node, Value


def twins(graph: Graph, earlier: Graph) -> Mapping[Node, Node]:
    """For each node, the earlier one that computes the same from the same constants, if there is one."""
    by_inputs: dict[object, list[Node]] = {}
    for node in earlier.nodes:
        by_inputs.setdefault(node.inputs, []).append(node)
    by_meaning: dict[object, Node] = {}
    found: dict[Node, Node] = {}
    values: dict[Value | None, Value | None] = {None: None}
    for node in graph.nodes:
        if not node.site and all(value in values for value in node.inputs):
            inputs = tuple(values[value] for value in node.inputs)
            # Steps are slow to hash, so those of trees that are gone never are.
            by_meaning |= {(inputs, _meaning(earlier, old)): old for old in by_inputs.pop(inputs, ())}
            if twin := by_meaning.get((inputs, _meaning(graph, node))):
                found[node] = twin
                values.update(zip(node.results, twin.results, strict=True))
    return found


def _meaning(graph: Graph, node: Node) -> object:
    if node.literal:
        return node.step, node.content or node
    if node.outlined:
        outline, arguments = graph.outline(node)
        return outline, *map(node.inputs.index, arguments)
    return node.step, node.captures, node.site
