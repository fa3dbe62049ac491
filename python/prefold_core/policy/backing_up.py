"""Finds the cut that stores least, among nodes that share their sources."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence

from prefold_core.analysis.graph import Graph, Leaf, Node, Result
from prefold_core.policy.demand import Demand
from prefold_core.policy.flow import SINK, SOURCE, Network


class Family:
    """Nodes whose decisions bear on each other, as they would be if the fewest bytes were stored."""

    def __init__(
        self,
        graph: Graph,
        nodes: Sequence[Node],
        cost: Callable[[Result], int],
        is_refused: Callable[[Node], bool],
        demand: Demand,
    ) -> None:
        """The nodes are in order. `cost` says what a result stores."""
        self._graph, self.nodes, self._cost, self._is_refused = graph, nodes, cost, is_refused
        self._already_running = demand.running
        self.cheapest = self._cheapest_cut()  # the nodes that run
        self._running_users = {
            value: sum(map(self._runs, graph.users(value))) for node in nodes for value in node.results
        }
        live = (
            n for n in nodes if isinstance(n, Leaf) and (graph.outlives_any_cut(n) or self._running_users[n.results[0]])
        )
        self._namers = Counter(leaf.storage for leaf in live)
        self.freed_alone = self._freed_alone()

    def _runs(self, node: Node) -> bool:
        return node in self.cheapest or node in self._already_running

    def _cheapest_cut(self) -> set[Node]:
        """Of equal cuts, the one that folds most.

        On the source's side of the network, a result is needed, a node runs, and a constant's data stays.
        """
        graph, network, members, sized = self._graph, Network(), set(self.nodes), set()
        for node in self.nodes:
            for value in node.results:
                is_used_outside = any(u in self._already_running and u not in members for u in graph.users(value))
                if value in graph.escaping or node in graph.unused or is_used_outside:
                    network.connect(SOURCE, value)
                if self._is_refused(node):
                    network.connect(value, node)
                elif not isinstance(node, Leaf):
                    network.connect(value, node, self._cost(value))
                elif not graph.outlives_any_cut(node) or node.storage is not node:
                    data = ("data", node.storage)
                    network.connect(SOURCE if graph.outlives_any_cut(node) else value, data)
                    network.connect(data, SINK, 0 if data in sized else self._cost(value))
                    sized.add(data)
            for value in node.inputs:
                if value.node in members:
                    network.connect(node, value)
        return {node for node in network.source_side() if isinstance(node, Node)}

    def _freed_alone(self) -> dict[Node, int]:
        """For each running node, the bytes that only it keeps in the module, and reaches in only one way."""
        released: dict[Result, int] = {}
        freed = {}
        for node in self.nodes:
            freed[node] = sum(released.get(value, 0) for value in set(node.inputs))
            for value in node.results:
                if value in self._graph.escaping or node in self._graph.unused or self._running_users[value] != 1:
                    continue
                if isinstance(node, Leaf):
                    stays = self._graph.outlives_any_cut(node) or self._namers[node.storage] > 1
                    released[value] = 0 if stays else self._cost(value)
                elif not self._runs(node):
                    released[value] = self._cost(value)
                elif len(node.results) == 1:
                    released[value] = freed[node]
        return freed

    def freed_with(self, root: Node) -> int:
        """The bytes that go if this node is folded, also those that it reaches in several ways."""
        gone, freed = [root], 0
        lost_users, lost_namers = Counter[Result](), Counter[Hashable]()

        def is_dead(value: Result) -> bool:
            return value not in self._graph.escaping and lost_users[value] == self._running_users.get(value)

        for node in gone:
            for value in dict.fromkeys(node.inputs):
                lost_users[value] += 1
                source = value.node
                if source in self._graph.unused or not is_dead(value):
                    continue
                if self._runs(source):
                    gone += [source] if all(map(is_dead, source.results)) else []
                elif not isinstance(source, Leaf):
                    freed += self._cost(value)
                elif not self._graph.outlives_any_cut(source):
                    lost_namers[source.storage] += 1
                    freed += self._cost(value) if lost_namers[source.storage] == self._namers[source.storage] else 0
        return freed
