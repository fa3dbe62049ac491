"""The constant part of a module. Ops that compute the same thing share one node."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence, Set
from functools import cached_property
from typing import NamedTuple

from prefold_core.analysis.constants import Constant, External, Unread, name_of
from prefold_core.analysis.destinations import Destination
from prefold_core.analysis.inspector import Inspector
from prefold_core.analysis.marks import Mark
from prefold_core.analysis.signatures import Outline, Signature
from prefold_core.dialects import core
from prefold_core.errors import Refusal
from prefold_core.ir.bindings import Operation
from prefold_core.ir.parameters import key_of
from prefold_core.ir.types import ValueType


class Standing(NamedTuple):
    """What an op's place in the module means for the policy. Ops that differ in it have different nodes."""

    mark: Mark | None = None
    at_load: bool = False  # it is in an initializer
    destination: Destination | None = None


PLAIN = Standing()


class Result:
    """One result of a node."""

    __slots__ = ("constant_op", "node", "position", "type")

    def __init__(self, node: "Node", position: int, type: ValueType, constant_op: str | None) -> None:
        self.node, self.position, self.type = node, position, type
        self.constant_op = constant_op  # that could hold it


class Node:
    """An op on constants. It never changes, and lasts from round to round; a Graph says where its ops and users are."""

    __slots__ = ("inputs", "operands", "read_inputs", "results", "serial", "signature", "standing")

    def __init__(
        self, signature: Signature, operands: tuple[Result | None, ...], standing: Standing, serial: int
    ) -> None:
        self.signature, self.standing = signature, standing
        self.serial = serial  # higher than those of its inputs
        self.operands = operands  # with the values that it captures; None for an unread one that is not constant
        self.inputs: Sequence[Result] = operands  # type: ignore[assignment]
        self.read_inputs = self.inputs
        if signature.unread:
            self.inputs = [value for value in operands if value]
            self.read_inputs = [value for n, value in enumerate(operands) if value and n not in signature.unread]
        self.results: list[Result] = []
        for type, (constant_op, inherits) in zip(signature.step.results, signature.constant_ops):  # noqa: B905 (slow)
            inherited = _inherited_constant_op(self.inputs) if inherits else None
            self.results.append(Result(self, len(self.results), type, inherited or constant_op))

    @property
    def name(self) -> str:
        return self.signature.step.name


class Leaf(Node):
    """A constant op, or the load of a global that never changes."""

    __slots__ = ("constant", "outlives_loads", "storage")

    def __init__(
        self, signature: Signature, standing: Standing, serial: int, constant: Constant, outlives_loads: bool = False
    ) -> None:
        super().__init__(signature, (), standing, serial)
        self.constant = constant
        self.outlives_loads = outlives_loads  # its global stays even if nothing loads it
        # Constants of different types may share a blob or a parameter.
        name = name_of(constant)
        self.storage: Hashable = self if name is None else key_of(name) if isinstance(constant, External) else name


def _inherited_constant_op(inputs: Sequence[Result]) -> str | None:
    own = (value.constant_op for value in inputs if not value.type.dialect)
    return next((name for name in own if name not in (core.CONSTANT, core.COMPLEX_CONSTANT, None)), None)


class Tree(NamedTuple):
    """The ops that compute a node from constants. Several trees may share some."""

    root: Node
    results: Sequence[Result]  # those of the root that the rest of the module needs

    def nodes(self) -> list[Node]:
        """The root first, and its leaves among the others."""
        nodes, seen = [self.root], {self.root}
        for node in nodes:
            below = {value.node: None for value in node.read_inputs if value.node not in seen}
            seen.update(below)
            nodes += below
        return nodes


class Obstacle(NamedTuple):
    """An op that only uses constants, but that prefold cannot plan."""

    op: Operation
    position: int  # among the graph's obstacles
    inputs: list[Result]
    unread: list[Unread]
    earlier: list[int]  # the obstacles whose results it uses
    refusal: Refusal
    is_root: bool = True  # run-time code uses its results


class Graph:
    """The nodes that a module has at one time. Ops are known by their addresses, so an edit ends its use."""

    def __init__(
        self,
        inspector: Inspector,
        ops: Mapping[Node, Sequence[int]],
        escaping: Set[Result],
        unused: Set[Node],
        modifiers: Sequence[int],
        holders: Mapping[int, Leaf],
        obstacles: Sequence[Obstacle],
        unread_bytes: Mapping[Hashable, int],
        pinned: Set[Hashable],
        stores: Sequence[tuple[int, Sequence[Node]]],
        outline_of: Callable[[Node], tuple[Outline, Sequence[int]]],
    ) -> None:
        self.inspector = inspector
        self.nodes = list(ops)  # inputs before their users
        self.ops = ops  # without the constants that lie inside other ops of the graph
        self.escaping = escaping  # the results that an op outside the graph uses
        self.unused = unused  # the nodes with an op that has no user at all
        self.modifiers = modifiers  # the pure ops that make what is not data, such as lists of sizes
        self.holders = holders  # every constant op and private global, also inside other ops of the graph
        self.obstacles = obstacles
        self.unread_bytes = unread_bytes  # by where each is stored
        self.pinned = pinned  # the blobs that stay whatever is folded
        self.stores = stores  # to globals that only these forwarded loads read
        self.outline_of = outline_of  # with the positions of the operands that it takes; may raise Unfoldable

    @cached_property
    def leaves(self) -> list[Leaf]:
        return [node for node in self.nodes if isinstance(node, Leaf)]

    @cached_property
    def _users(self) -> dict[Result, list[Node]]:
        users: dict[Result, list[Node]] = {}
        for node in self.nodes:
            for value in dict.fromkeys(node.inputs):
                users.setdefault(value, []).append(node)
        return users

    def users(self, value: Result) -> Sequence[Node]:
        return self._users.get(value, ())

    def ops_of(self, node: Node) -> list[Operation]:
        return list(map(self.inspector.op, self.ops[node]))

    def place_of(self, node: Node) -> str:
        return self.inspector.program.place(self.ops[node][0])

    def namers(self) -> Counter[Hashable]:
        """How many leaves name each piece of stored data."""
        return Counter(leaf.storage for leaf in self.leaves)

    def frees_its_data(self, leaf: Leaf, namers: Counter[Hashable]) -> bool:
        """Whether the data would go if the leaf's ops did, and a rearranged copy could take its place."""
        stays_outside = isinstance(leaf.constant, External) and not self.inspector.program.parameters.pack
        return not (leaf.outlives_loads or leaf.storage in self.pinned or namers[leaf.storage] > 1 or stays_outside)

    def outlives_any_cut(self, leaf: Leaf) -> bool:
        stays = leaf.outlives_loads or leaf in self.unused or leaf.storage in self.pinned
        return stays or leaf.results[0] in self.escaping
