"""The table that makes each signature and node once, so that a later round meets again all that has not changed."""

from collections.abc import Callable, Hashable
from typing import TypeVar

from prefold_core.analysis.constants import Constant
from prefold_core.analysis.graph import Leaf, Node, Result, Standing
from prefold_core.analysis.signatures import Signature

S = TypeVar("S", bound=Signature)


class NodeTable:
    """The signatures and nodes of one run."""

    def __init__(self) -> None:
        self._signatures: dict[Hashable, Signature] = {}
        self._nodes: dict[Hashable, Node] = {}

    def signature(self, kind: Callable[..., S], *parts: object) -> S:
        """`kind(*parts)`."""
        if (kind, parts) not in self._signatures:
            self._signatures[kind, parts] = kind(*parts)
        return self._signatures[kind, parts]  # type: ignore[return-value]

    def node(self, signature: Signature, operands: tuple[Result | None, ...], standing: Standing) -> Node:
        key = signature, operands, standing
        node = self._nodes.get(key)
        if node is None:
            node = self._nodes[key] = Node(signature, operands, standing, len(self._nodes))
        return node

    def leaf(
        self, signature: Signature, identity: Hashable, standing: Standing, constant: Constant, outlives_loads: bool
    ) -> Leaf:
        key = signature, identity, standing, outlives_loads
        leaf = self._nodes.get(key)
        if not isinstance(leaf, Leaf):
            leaf = self._nodes[key] = Leaf(signature, standing, len(self._nodes), constant, outlives_loads)
        return leaf
