"""Adds ops to the constant graph, one at a time."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence

from prefold_core.analysis.destinations import FILLS, OVERWRITTEN, Destination, destination_of_fill, is_view
from prefold_core.analysis.graph import Graph, Literal, Node, Outline, Value
from prefold_core.analysis.literals import read_literal
from prefold_core.analysis.loads import Loads
from prefold_core.analysis.marks import Mark, Marks
from prefold_core.analysis.obstacles import Obstacles
from prefold_core.analysis.outlines import Outliner
from prefold_core.analysis.reach import Reach
from prefold_core.analysis.routines import Routine, Site, Trigger, scalars_of, trigger_of
from prefold_core.dialects import core
from prefold_core.dialects.globals import LOADS
from prefold_core.dialects.registry import constant_attribute, dialect_of, is_pure
from prefold_core.errors import Refusal, Unfoldable, unsupported
from prefold_core.ir import bindings
from prefold_core.ir.bindings import Operation
from prefold_core.ir.locations import place
from prefold_core.ir.mentions import pinned_blobs
from prefold_core.ir.program import Program
from prefold_core.ir.steps import INDEXING_MAPS, Rejected, Step, StepReader, text_of
from prefold_core.ir.types import TypeReader, ValueType


class _Unreadable(Exception):
    """The op has to be outlined."""


class Finder:
    def __init__(self, program: Program, types: TypeReader, marks: Marks, routines: Mapping[Trigger, Routine]) -> None:
        self._program, self._marks, self._routines = program, marks, routines
        self.types, self._loads = types, Loads(program, types)
        self._steps = StepReader(program.bindings, self.types)
        self._nodes: dict[Hashable, Node] = {}
        self._ops: list[tuple[Operation, Node]] = []
        self.mark_around: Mark | None = None  # on the function or module that the walk is in
        self.at_load = False
        self.overwritten: set[bindings.Value] = set()
        self.constants: dict[bindings.Value, Value] = {}
        self._parameters: dict[bindings.Value, Operation] = {}
        self._reach = Reach(program, self.constants, self._parameters, self._loads)
        self._obstacles = Obstacles(program, self._loads, self.constants, self._parameters)
        self._outliner = Outliner(program, self.constants, self._loads)
        self._outlines: dict[Node, tuple[Outline, list[Value]]] = {}
        self._uses_in_graph: Counter[bindings.Value] = Counter()
        self._constant_ops: dict[Operation, Node] = {}
        self._resource_ops: dict[Operation, str] = {}

    def take(self, op: Operation) -> bool:
        """Add the op to the graph if it is constant."""
        name = op.name
        is_leaf, refusal = name in LOADS or constant_attribute(name), None
        try:
            node = self._literal_node(op, name) if is_leaf else self._computed_node(op, name, list(op.operands))
        except Unfoldable as failure:
            node, refusal = None, failure.refusal
        if node:
            node.ops.append(op)
            self._ops.append((op, node))
        elif len(op.results) and op.results[0] not in self._parameters:
            self._obstacles.add(op, refusal)
        return node is not None

    def refuse(self, op: Operation, refusal: Refusal) -> None:
        """Leave the op out of the graph, though it is constant."""
        self._obstacles.add(op, refusal)

    def assume(self, value: bindings.Value, literal: Literal, type: ValueType) -> None:
        """Take a value to be this constant, whatever defines it."""
        self.constants[value] = self._nodes.setdefault(value, Node(Step("", (), (type,)), (), literal)).results[0]

    def count_uses(self) -> None:
        # A list of constants is inside the graph if all of its users are.
        for op in reversed(dict.fromkeys(self._parameters.values())):
            if all(0 < sum(1 for _ in result.uses) == self._uses_in_graph[result] for result in op.results):
                self._uses_in_graph.update(list(op.operands))
        for op, node in self._ops:
            counts = [sum(1 for _ in result.uses) for result in op.results]
            node.unused |= not any(counts)
            for count, result, value in zip(counts, op.results, node.results, strict=True):
                value.escapes |= count > self._uses_in_graph[result]

    def claim_blobs(self) -> frozenset[bytes]:
        """Let the program drop the blobs that only constants name, once none does. Returns the others."""
        program, literals = self._program, (node.literal for node in self._nodes.values())
        if not self._resource_ops:
            return frozenset()
        pinned = pinned_blobs(program.bindings, program.module.operation, list(self._resource_ops.items()))
        program.disposable |= {own.resource for own in literals if own and own.resource and not own.form} - pinned
        return frozenset(pinned)

    def graph(self, pinned: frozenset[bytes] = frozenset()) -> Graph:
        nodes, parameters = list(self._nodes.values()), list(self._parameters.values())
        return Graph(
            nodes,
            self._ops,
            parameters,
            list(self._constant_ops.items()),
            self._obstacles.all(),
            self._obstacles.unread_bytes,
            pinned,
            self._outline,
            self.types,
        )

    def _outline(self, node: Node) -> tuple[Outline, list[Value]]:
        if node not in self._outlines:
            op = node.ops[0]
            self._outlines[node] = self._outliner.outline(op, self._reach.contents(op, list(node.unread)))
        return self._outlines[node]

    def _node(
        self,
        op: Operation,
        key: Hashable,
        step: Step,
        inputs: Iterable[Value | None],
        literal: Literal | None = None,
        inside: Sequence[Operation] = (),
        source_mark: Mark | None = None,
    ) -> Node:
        mark = None if step.name == core.EMPTY else self._marks.on(op, inside) or source_mark or self.mark_around
        at_load = self.at_load and not literal
        node = self._nodes.get((key, mark, at_load))
        if node is None:
            node = self._nodes[key, mark, at_load] = Node(step, tuple(inputs), literal)
            node.mark, node.at_load = mark, at_load
            for value in dict.fromkeys(node.constant_inputs):
                value.users.append(node)
        self.constants.update(zip(op.results, node.results, strict=True))
        return node

    def _literal_node(self, op: Operation, name: str) -> Node | None:
        if name in LOADS:
            return self._load_node(op, name)
        attribute, type = constant_attribute(name) or "", self.types.read(op.results[0].type)
        found = type and type.static_shape is not None and read_literal(self._program, op, attribute, type)
        if not found:
            return None
        content, literal = found
        if literal.resource is not None:
            self._resource_ops[op] = attribute
        node = self._constant_ops[op] = self._node(op, (content, type, name), Step(name, (), (type,)), (), literal)
        node.content = content if literal.data else None
        return node

    def _load_node(self, op: Operation, name: str) -> Node | None:
        loaded = self._loads.read(op)
        if loaded is None:
            return None
        source, type, literal = loaded
        node = self._node(op, source, Step(name, (), (type,)), (), literal, source_mark=self._marks.on(source.op))
        if not (literal.stays or literal.is_late):
            self._constant_ops[source.op] = node
            if literal.resource is not None:
                self._resource_ops[source.op] = source.ops.value
        return node

    def _computed_node(self, op: Operation, name: str, operands: list[bindings.Value]) -> Node | None:
        results = len(op.results)
        needed = operands[: core.first_init(name, len(operands), results)]
        if (
            not results
            or name == "linalg.index"
            or not all(value in self.constants or value in self._parameters for value in needed)
        ):
            return None
        try:
            if self._routines and (routine := self._routine_of(op, name)):
                return self._routine_node(op, name, operands, routine)
            if core.is_readable(name):
                try:
                    return self._readable_node(op, name, operands)
                except _Unreadable:
                    pass
            return self._outlined_node(op, name, operands)
        except RecursionError:
            return None
        except Rejected as rejection:
            data = [v for v in map(self.constants.get, operands) if v and v.node.step.name != core.EMPTY]
            if rejection.args and (data or any(value in self._parameters for value in operands)):
                raise unsupported(*rejection.args) from None
            return None

    def _routine_of(self, op: Operation, name: str) -> Routine | None:
        """A function that the module defines is not outside code, whatever its name."""
        _, symbol = trigger = trigger_of(op, name)
        routine = self._routines.get(trigger)
        return None if routine and name == core.CALL and self._reach.definition(op, symbol) else routine

    def _routine_node(self, op: Operation, name: str, operands: list[bindings.Value], routine: Routine) -> Node:
        step = self._bare_step(op, name)
        _require_data(step)
        if not all(value in self.constants for value in operands):
            raise Rejected("a routine takes only tensors and numbers", "Pass it no lists or handles.")
        inputs, scalars = [self.constants[value] for value in operands], scalars_of(op, routine, self.types)
        node = self._node(op, (step, routine, scalars, *inputs), step, inputs)
        node.site = node.site or Site(routine, trigger_of(op, name)[1], scalars, place(op.location, self._program.name))
        self._uses_in_graph.update(operands)
        return node

    def _bare_step(self, op: Operation, name: str) -> Step:
        return Step(name, (), tuple(self.types.read(type) or text_of(type) for type in op.results.types))

    def _readable_node(self, op: Operation, name: str, operands: list[bindings.Value]) -> Node:
        captured_uses, inside = [], []

        def admit(nested: Operation) -> bool:
            if (nested.name == core.CONSTANT or nested.name in LOADS) and self._literal_node(nested, nested.name):
                return False
            if not core.is_readable(nested.name, nested=True):
                raise _Unreadable
            inside.append(nested)
            return True

        def capture(value: bindings.Value) -> None:
            if value not in self.constants:
                raise Rejected
            captured_uses.append(value)

        step, captures = self._steps.read(op, admit, capture)
        _require_data(step)
        unread = frozenset(core.unread_operands(step, len(operands)))
        inputs = [self.constants.get(value) for value in operands + captures]
        if any(value is None and position not in unread for position, value in enumerate(inputs)):
            raise Rejected

        if None in inputs and not _has_known_shape(step, inputs):
            raise Rejected

        destination = self._destination(op, name, inputs)
        node = self._node(op, (step, *inputs, destination), step, inputs, inside=inside)
        node.unread, node.destination, node.captures = unread, destination, len(captures)
        self._uses_in_graph.update(operands + captured_uses)
        return node

    def _destination(self, op: Operation, name: str, inputs: Sequence[Value | None]) -> Destination | None:
        source = inputs[0] if is_view(name) else None
        while source and is_view(source.node.step.name) and source.node.destination:
            source = source.node.inputs[0]
        is_fill = name in FILLS or (source and source.node.step.name in FILLS)
        is_overwritten = self.overwritten and not self.overwritten.isdisjoint(op.results)
        return (destination_of_fill(op) if is_fill else None) or (OVERWRITTEN if is_overwritten else None)

    def _outlined_node(self, op: Operation, name: str, operands: list[bindings.Value]) -> Node | None:
        contents = self._reach.contents(op, [len(operands) - 1] if name == core.SOFTMAX else [])
        step = self._bare_step(op, name)
        if dialect_of(name) and not len(op.regions) and all(map(_is_parameter, step.results)):
            if not any(_may_change(name, use) for result in op.results for use in result.uses):
                self._parameters.update(dict.fromkeys(op.results, op))
            return None
        _require_data(step)
        outline, arguments = self._outliner.outline(op, contents)
        for constant in contents.constants:
            self._literal_node(constant, constant.name)  # checks its blob, and lets that die with the op
        inputs = [self.constants[value] for value in contents.uses + contents.indirect]
        inputs += [self.constants[c.results[0]] for c in contents.constants if c.results[0] in self.constants]
        destination = self._destination(op, name, ())
        node = self._node(op, (outline, *arguments, destination), step, dict.fromkeys(inputs), inside=contents.inside)
        node.outlined, node.destination = True, destination
        self._outlines.setdefault(node, (outline, arguments))
        self._uses_in_graph.update(contents.uses)
        self._uses_in_graph.update(value for value in operands if value in self._parameters)
        return node


def _is_parameter(type: ValueType | str) -> bool:
    """A type such as a size or a list, as opposed to a tensor that we cannot hold, which may be mutable."""
    return isinstance(type, str) and "tensor" not in type.partition("<")[0]


def _may_change(maker: str, use: bindings.Value) -> bool:
    """Whether the user of something like a list could make it another one for the rest."""
    dialect, user = dialect_of(maker), use.owner.operation
    return bool(dialect and not is_pure(user.name) and dialect.may_change(user, use.operand_number))


def _has_known_shape(step: Step, inputs: Sequence[Value | None]) -> bool:
    """Whether the op takes no size from an operand that is not constant."""
    if step.name in core.PACKS:
        return True
    maps = step.get(INDEXING_MAPS)
    if not maps:
        return step.name != "tensor.dim" and all(type.static_shape is not None for type in step.results)
    first_init = len(maps) - len(step.results)
    known = {loop for map, value in zip(maps, inputs, strict=False) if value for loop in map.dimensions}
    for map, type in zip(maps[first_init:], step.results, strict=True):
        known.update(loop for loop, size in zip(map.dimensions, type.sizes, strict=True) if size is not None)
    return known.issuperset(range(maps[0].inputs))


def _require_data(step: Step) -> None:
    if foreign := [type for type in step.results if isinstance(type, str)]:
        advice = "Run prefold after that type is lowered to builtin tensors."
        raise Rejected(f"it cannot hold the result, a {foreign[0][:200]}", advice)
