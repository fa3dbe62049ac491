"""A tree as a control function sees it."""

from functools import cached_property
from typing import Any

from prefold_core.analysis.graph import Graph, Leaf, Node, Tree
from prefold_core.analysis.marks import function_of
from prefold_core.analysis.measures import Measures
from prefold_core.dialects import core


class Candidate:
    """A tree that could be folded. It is valid only during the call, and its op must not be changed."""

    def __init__(self, tree: Tree, graph: Graph, measures: Measures) -> None:
        self._tree, self._graph, self._measures = tree, graph, measures

    @property
    def op(self) -> Any:
        """Its last op."""
        return self._graph.ops_of(self._tree.root)[0]

    @property
    def location(self) -> str:
        return self._graph.place_of(self._tree.root)

    @property
    def function(self) -> str:
        return function_of(self.op)

    @cached_property
    def _nodes(self) -> list[Node]:
        return self._tree.nodes()

    @property
    def ops(self) -> tuple[str, ...]:
        """The names of its ops, the last one last."""
        return tuple(
            node.name for node in reversed(self._nodes) if not isinstance(node, Leaf) and node.name != core.EMPTY
        )

    @property
    def bytes_in(self) -> int:
        return sum(self._measures[node.results[0]].stored_bytes for node in self._nodes if isinstance(node, Leaf))

    @property
    def bytes_out(self) -> int:
        return sum(self._measures[value].stored_bytes for value in self._tree.root.results)
