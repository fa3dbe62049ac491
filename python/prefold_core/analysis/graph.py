"""The constant part of a module. Ops that compute the same thing share one node."""

from enum import IntEnum
from typing import NamedTuple

from prefold_core.errors import Refusal
from prefold_core.ir.bindings import Operation
from prefold_core.ir.steps import Step
from prefold_core.ir.types import ValueType
from prefold_core.tensors.tensor import Tensor


class Literal(NamedTuple):
    """What a constant op holds."""

    data: Tensor | None  # flat, with one element for a splat; None if a resource has no data
    resource: bytes | None = None
    alignment: int = 1


class Initialises(IntEnum):
    """Which of a fill's users start from it, as their init."""

    NO_USER = 0
    SOME_USERS = 1
    ALL_USERS = 2


class Value:
    __slots__ = ("escapes", "node", "position", "type", "users")

    def __init__(self, node: "Node", position: int, type: ValueType) -> None:
        self.node, self.position, self.type = node, position, type
        self.users: list[Node] = []
        self.escapes = False  # an op outside the graph uses it


class Node:
    __slots__ = ("captures", "initialises", "inputs", "literal", "ops", "results", "step", "unread", "unused")

    def __init__(self, step: Step, inputs: tuple[Value | None, ...], literal: Literal | None = None) -> None:
        self.step, self.literal = step, literal
        self.inputs = inputs  # operands, then captured values; None for an unread one that is not constant
        self.captures = 0  # how many of the inputs are captured
        self.unread: frozenset[int] = frozenset()
        self.results = [Value(self, position, type) for position, type in enumerate(step.results)]
        self.ops: list[Operation] = []
        self.unused = False  # one of its ops has no user at all
        self.initialises = Initialises.NO_USER

    @property
    def constant_inputs(self) -> list[Value]:
        return [value for value in self.inputs if value]

    @property
    def read_inputs(self) -> list[Value]:
        return [value for position, value in enumerate(self.inputs) if value and position not in self.unread]


class Obstacle(NamedTuple):
    """An op whose operands are all constant, but whose results are not known to be."""

    op: Operation
    inputs: list[Value]
    refusal: Refusal


class Graph(NamedTuple):
    nodes: list[Node]  # inputs before their users
    ops: list[tuple[Operation, Node]]  # in the same order; without constants that lie inside one of the others
    obstacles: list[Obstacle]
    pinned: frozenset[bytes]  # blobs that stay whatever is folded
