"""A tree as a control function sees it."""

from functools import cached_property

from prefold_core.analysis.graph import Node
from prefold_core.analysis.marks import function_of
from prefold_core.dialects import core
from prefold_core.ir.bindings import Operation
from prefold_core.ir.locations import place
from prefold_core.policy.measures import Measures


class Candidate:
    """A tree that could be folded. It is valid only during the call, and its op must not be changed."""

    def __init__(self, root: Node, measures: Measures, source_name: str) -> None:
        self._root, self._measures, self._source_name = root, measures, source_name

    @property
    def op(self) -> Operation:
        """Its last op."""
        return self._root.ops[0]

    @property
    def location(self) -> str:
        return place(self.op.location, self._source_name)

    @property
    def function(self) -> str:
        return function_of(self.op)

    @cached_property
    def _nodes(self) -> list[Node]:
        nodes, seen = [self._root], {self._root}
        for node in nodes:
            below = {value.node: None for value in node.read_inputs if value.node not in seen}
            seen.update(below)
            nodes += below
        return nodes

    @property
    def ops(self) -> tuple[str, ...]:
        """The names of its ops, the last one last."""
        return tuple(n.step.name for n in reversed(self._nodes) if not n.literal and n.step.name != core.EMPTY)

    @property
    def bytes_in(self) -> int:
        return sum(self._measures[node.results[0]].stored_bytes for node in self._nodes if node.literal)

    @property
    def bytes_out(self) -> int:
        return sum(self._measures[value].stored_bytes for value in self._root.results)
