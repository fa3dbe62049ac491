"""Finds the constant trees of a module in one walk."""

from collections import Counter
from collections.abc import Hashable, Set

from prefold_core.analysis.graph import Graph, Initialises, Literal, Node, Obstacle, Value
from prefold_core.analysis.literals import read_literal
from prefold_core.analysis.order import ops_inside
from prefold_core.dialects import core
from prefold_core.errors import PrefoldError, unsupported
from prefold_core.formats.nesting import DEEPEST
from prefold_core.ir import bindings
from prefold_core.ir.bindings import Operation
from prefold_core.ir.locations import place
from prefold_core.ir.mentions import pinned_blobs
from prefold_core.ir.program import Program
from prefold_core.ir.steps import Rejected, Step, StepReader


def find_trees(program: Program, opaque: Set[Operation] = frozenset()) -> Graph:
    """`opaque` ops are taken to run at run time, so that the trees inside them are found."""
    finder = _Finder(program)
    stack = [iter(ops_inside(program.module.operation))]
    while stack:
        for op in stack[-1]:
            if not ((not opaque or op not in opaque) and finder.take(op)) and len(op.regions):
                if len(stack) > DEEPEST:
                    cause = f"regions are nested deeper than the limit of {DEEPEST}"
                    raise PrefoldError(place(op.location, program.name), cause)
                stack.append(iter(ops_inside(op)))
                break
        else:
            stack.pop()
    return finder.finish()


class _Finder:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._steps = StepReader(program.bindings, program.types)
        self._nodes: dict[Hashable, Node] = {}
        self._ops: list[tuple[Operation, Node]] = []
        self._obstacles: list[Obstacle] = []
        self._constants: dict[bindings.Value, Value] = {}
        self._uses_in_graph: Counter[bindings.Value] = Counter()
        self._resource_ops: dict[Operation, str] = {}

    def take(self, op: Operation) -> bool:
        """Add the op to the graph if it is constant."""
        name = op.name
        if name == core.CONSTANT:
            node = self._literal_node(op)
        else:
            operands = op.operands
            if len(operands) and operands[0] not in self._constants and not name.startswith("linalg."):
                return False
            node = self._computed_node(op, name, list(operands))
        if node:
            node.ops.append(op)
            self._ops.append((op, node))
        return node is not None

    def finish(self) -> Graph:
        for op, node in self._ops:
            counts = [sum(1 for _ in result.uses) for result in op.results]
            node.unused |= not any(counts)
            for count, result, value in zip(counts, op.results, node.results, strict=True):
                value.escapes |= count > self._uses_in_graph[result]
        nodes, program = list(self._nodes.values()), self._program
        pinned: set[bytes] = set()
        if self._resource_ops and any(node.inputs for node in nodes):
            pinned = pinned_blobs(program.bindings, program.module.operation, list(self._resource_ops.items()))
            program.disposable |= {n.literal.resource for n in nodes if n.literal and n.literal.resource} - pinned
        return Graph(nodes, self._ops, self._obstacles, frozenset(pinned))

    def _node(
        self, op: Operation, key: Hashable, step: Step, inputs: tuple[Value | None, ...], literal: Literal | None = None
    ) -> Node:
        node = self._nodes.get(key)
        if node is None:
            node = self._nodes[key] = Node(step, inputs, literal)
            for value in dict.fromkeys(node.constant_inputs):
                value.users.append(node)
        self._constants.update(zip(op.results, node.results, strict=True))
        return node

    def _literal_node(self, op: Operation) -> Node | None:
        type = self._program.types.read(op.results[0].type)
        found = type and read_literal(self._program, op, core.CONSTANT_ATTRIBUTE, type)
        if not found:
            return None
        content, literal = found
        if literal.resource is not None:
            self._resource_ops[op] = core.CONSTANT_ATTRIBUTE
        return self._node(op, (content, type), Step(op.name, (), (type,)), (), literal)

    def _computed_node(self, op: Operation, name: str, operands: list[bindings.Value]) -> Node | None:
        inputs = [self._constants.get(operand) for operand in operands]
        results = len(op.results)
        if not results or None in inputs[: core.first_init(name, len(operands), results)]:
            return None
        try:
            return self._pure_node(op, name, operands, inputs)
        except Rejected as rejection:
            data = [value for value in inputs if value and value.node.step.name != core.EMPTY]
            if rejection.args and data and None not in inputs:
                self._obstacles.append(Obstacle(op, data, unsupported(rejection.args[0]).refusal))
            return None

    def _pure_node(self, op: Operation, name: str, operands: list[bindings.Value], inputs: list[Value | None]) -> Node:
        captured_uses = []
        faults = [] if core.is_pure(name) else [name]

        def admit(nested: Operation) -> bool:
            if nested.name == core.CONSTANT and self._literal_node(nested):
                return False
            if not core.may_nest(nested.name):
                faults.append(nested.name)
            return True

        def capture(value: bindings.Value) -> None:
            if value not in self._constants:
                raise Rejected
            captured_uses.append(value)

        if faults and not operands:
            raise Rejected
        step, captures = self._steps.read(op, admit, capture)
        if faults:
            raise Rejected(f"'{faults[0]}' is unknown or may have effects")
        if foreign := [type for type in step.results if isinstance(type, str)]:
            raise Rejected(f"it has a result of type {foreign[0]}")
        unread = frozenset(core.unread_operands(step, len(operands)))
        if any(value is None and position not in unread for position, value in enumerate(inputs)):
            raise Rejected

        inputs += [self._constants[value] for value in captures]
        inits = list(map(_is_init, op.results[0].uses)) if name == core.FILL else []
        initialises = Initialises(any(inits) and 1 + all(inits))
        node = self._node(op, (step, *inputs, initialises), step, tuple(inputs))
        node.unread, node.initialises, node.captures = unread, initialises, len(captures)
        self._uses_in_graph.update(operands + captured_uses)
        return node


def _is_init(use: bindings.Value) -> bool:
    user = use.owner.operation
    first = core.first_init(user.name, len(user.operands), len(user.results))
    return bool(user.name.startswith("linalg.") and first <= use.operand_number < first + len(user.results))
