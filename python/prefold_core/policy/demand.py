"""Which results the module needs when some nodes of its graph stay at run time."""

from prefold_core.analysis.graph import Graph, Node, Result


class Demand:
    """A set of running nodes that only grows, and the results that they or the rest of the module use."""

    def __init__(self, graph: Graph) -> None:
        self._unused = graph.unused
        self.running: set[Node] = set()
        self.needed: set[Result] = set(graph.escaping)

    def run(self, node: Node) -> None:
        self.running.add(node)
        self.needed.update(node.inputs)

    def reaches(self, node: Node) -> bool:
        """Whether the node must either be folded or run."""
        return not self.needed.isdisjoint(node.results) or node in self._unused
