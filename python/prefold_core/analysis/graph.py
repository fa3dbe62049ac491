"""The constant part of a module. Ops that compute the same thing share one node."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple

from prefold_core.analysis.destinations import Destination
from prefold_core.analysis.marks import Mark
from prefold_core.analysis.routines import Site
from prefold_core.dialects import core
from prefold_core.dialects.globals import LOADS
from prefold_core.dialects.registry import dialect_of
from prefold_core.errors import Refusal
from prefold_core.formats.resources import Blob
from prefold_core.ir.bindings import Operation
from prefold_core.ir.parameters import Form
from prefold_core.ir.steps import Step
from prefold_core.ir.types import TypeReader, ValueType
from prefold_core.tensors.tensor import Tensor


class Literal(NamedTuple):
    """What a constant op or a global holds."""

    data: Tensor | None  # flat, with one element for a splat; None if a resource has no data
    resource: bytes | None = None  # or a parameter's key
    alignment: int = 1
    form: Form | None = None  # if it is a parameter
    source_form: Form | None = None  # if this run folded it from a parameter
    is_late: bool = False  # an initializer sets it, so its data cannot be read
    stays: bool = False  # it is in a global that outlives its loads


class Outline(NamedTuple):
    """An op as a function of its own, in generic text. Equal ops have equal outlines."""

    functions: tuple[str, ...]  # the op's, then those that it calls
    dialects: tuple[str, ...]  # that have to be lowered
    blobs: tuple[tuple[bytes, Blob], ...]  # of the resources that constants inside it hold


class Value:
    __slots__ = ("constant_op", "escapes", "node", "position", "type", "users")

    def __init__(self, node: "Node", position: int, type: ValueType) -> None:
        self.node, self.position, self.type = node, position, type
        self.users: list[Node] = []
        self.escapes = False  # an op outside the graph uses it
        self.constant_op = _constant_op(node, type)  # that could hold it


def _constant_op(node: "Node", type: ValueType) -> str | None:
    """That of the op's own dialect. A call takes its inputs', and so does a core op whose type arith refuses.

    Where that input is a global, the load stands for a new global.
    """
    name = node.step.name
    if type.kind == "scalar" and type.element.is_complex:
        return core.COMPLEX_CONSTANT
    if dialect := dialect_of(type.dialect or name):
        return dialect.constant
    signless = not type.element.name.startswith(("ui", "si"))
    if type.kind == "tensor" and (name == core.CALL or not signless):
        for value in node.constant_inputs:
            if value.constant_op not in (core.CONSTANT, core.COMPLEX_CONSTANT, None) and not value.type.dialect:
                return value.constant_op
    return core.CONSTANT if signless else name if name in LOADS else None


class Node:
    __slots__ = (
        "at_load",
        "captures",
        "content",
        "destination",
        "inputs",
        "literal",
        "mark",
        "ops",
        "outlined",
        "results",
        "site",
        "step",
        "unread",
        "unused",
    )

    def __init__(self, step: Step, inputs: tuple[Value | None, ...], literal: Literal | None = None) -> None:
        self.step, self.literal = step, literal
        self.content: Hashable = None  # of a constant op that has data: equal wherever the data is
        self.inputs = inputs  # operands, then captured values; None for an unread one that is not constant
        self.captures = 0  # how many of the inputs are captured
        self.unread: frozenset[int] = frozenset()
        self.results = [Value(self, position, type) for position, type in enumerate(step.results)]
        self.outlined = False  # the step has only its name and types, and an outline says the rest
        self.site: Site | None = None  # if outside code computes it
        self.ops: list[Operation] = []
        self.mark: Mark | None = None
        self.at_load = False  # it is in an initializer
        self.unused = False  # one of its ops has no user at all
        self.destination: Destination | None = None

    @property
    def holds_trees(self) -> bool:
        """Whether it has regions that may compute on whole tensors."""
        return self.outlined and len(self.ops[0].regions) > 0 and not self.step.name.startswith("linalg.")

    @property
    def constant_inputs(self) -> list[Value]:
        return [value for value in self.inputs if value]

    @property
    def read_inputs(self) -> list[Value]:
        return [value for position, value in enumerate(self.inputs) if value and position not in self.unread]


class Unread(NamedTuple):
    """A constant whose elements prefold cannot read."""

    storage: Hashable  # the same for constants that share their data
    bytes: int
    refusal: Refusal  # for the work on it


class Obstacle(NamedTuple):
    """An op that only uses constants, but that prefold cannot plan."""

    op: Operation
    position: int  # among the graph's obstacles
    inputs: list[Value]
    unread: list[Unread]
    earlier: list[int]  # the obstacles whose results it uses
    refusal: Refusal
    is_root: bool = True  # run-time code uses its results


class Graph(NamedTuple):
    nodes: list[Node]  # inputs before their users
    ops: list[tuple[Operation, Node]]  # in the same order; without constants that lie inside one of the others
    parameters: list[Operation]  # pure ops that make what is not data, such as lists of sizes
    constants: list[tuple[Operation, Node]]  # every constant op or global, also those inside other ops of the graph
    obstacles: list[Obstacle]
    unread_bytes: Mapping[Hashable, int]  # by where each is stored
    pinned: frozenset[bytes]  # blobs that stay whatever is folded
    outline: Callable[[Node], tuple[Outline, list[Value]]]  # with its arguments; may raise Unfoldable
    types: TypeReader

    def namers(self) -> Counter[bytes | None]:
        """How many nodes name each resource."""
        return Counter(node.literal.resource for node in self.nodes if node.literal and node.literal.resource)
