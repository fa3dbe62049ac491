"""Adds ops to the constant graph, one scanned op at a time."""

from collections.abc import Hashable, Mapping, Sequence, Set
from itertools import chain
from typing import NamedTuple

from prefold_bridge import address_of
from prefold_core.analysis.aliases import VIEWS
from prefold_core.analysis.constant_reader import ConstantReader, Reading
from prefold_core.analysis.constants import Constant, Late, Resource
from prefold_core.analysis.destinations import FILLS, OVERWRITTEN, Destination, destination_of_fill
from prefold_core.analysis.forms import ConstantForm, CoreForm, Form, OtherForm, knows_its_sizes, read_form
from prefold_core.analysis.graph import PLAIN, Graph, Leaf, Node, Result, Standing
from prefold_core.analysis.inspector import Inspector
from prefold_core.analysis.marks import Mark, Marks
from prefold_core.analysis.modifiers import Modifier, flattened, makes_modifiers, may_be_changed
from prefold_core.analysis.nodes import NodeTable
from prefold_core.analysis.obstacles import Obstacles
from prefold_core.analysis.outlines import Outliner
from prefold_core.analysis.reach import Reach, is_bakeable
from prefold_core.analysis.routines import Routine, Site, Trigger, scalars_of, trigger_of
from prefold_core.analysis.signatures import ForwardedSignature, Outline, OutlinedSignature, RoutineSignature, Signature
from prefold_core.dialects import core
from prefold_core.dialects.globals import LOADS
from prefold_core.dialects.registry import constant_attribute
from prefold_core.errors import Refusal, Unfoldable, unsupported
from prefold_core.ir.bindings import Operation, Value
from prefold_core.ir.steps import Rejected, Step
from prefold_core.ir.types import ValueType
from prefold_core.ir.walking import ScannedOp, all_ops

_MAY_BE_DESTINATIONS = FILLS | VIEWS


class Knowledge:
    """What the finders of one run share."""

    def __init__(self, inspector: Inspector, marks: Marks, routines: Mapping[Trigger, Routine]) -> None:
        self.inspector, self.marks, self.routines = inspector, marks, routines
        self.table = NodeTable()
        self.forms: dict[int, Form] = {}
        self.outlined: dict[Hashable, _Outlined] = {}


class _Outlined(NamedTuple):
    """How to make the node of an op that is like one which has been outlined."""

    signature: OutlinedSignature
    sources: tuple[int, ...]  # of its operands, among the values that it is made from


class Finder:
    """It is valid until an op that it has taken changes. Ops and values are known by their addresses."""

    def __init__(self, knowledge: Knowledge, overwritten: Set[int] = frozenset()) -> None:
        """`overwritten` are the values that must not become constants."""
        self._knowledge, self._inspector, self._table = knowledge, knowledge.inspector, knowledge.table
        self._overwritten, self._has_filters = overwritten, knowledge.marks != Marks()
        self.reader = ConstantReader(self._inspector)
        self.results: dict[int, Result] = {}
        self._ops: dict[Node, list[int]] = {}
        self._holders: dict[int, Leaf] = {}
        self._modifiers: dict[int, Modifier] = {}
        self._fills: set[Node] = set()  # and the views of them that are written into
        self._reach = Reach(self._inspector, self.reader, self.results, self._modifiers)
        self._outliner = Outliner(self._inspector, self.reader)
        self._obstacles = Obstacles(self._inspector, self.reader, self.results, self._modifiers)

    def take(self, scanned: ScannedOp, around: Standing = PLAIN) -> bool:
        """Add the op to the graph if it is constant. `around` is the standing that its function gives it."""
        address, number, _, _, results, _ = scanned
        refusal = None
        try:
            form = self._knowledge.forms.get(number) or self._new_form(scanned)
            if isinstance(form, CoreForm):
                node = self._core_node(scanned, form, around)
            elif isinstance(form, ConstantForm):
                node = self._constant_leaf(scanned, form, around)
            else:
                node = self._other_node(scanned, form, around)
        except (Rejected, Unfoldable) as failure:
            node, refusal = None, self._refusal(scanned, failure)
        except RecursionError:
            node = None
        if node is None:
            if results[0] not in self._modifiers:
                self._obstacles.add(scanned, refusal)
            return False
        self._ops.setdefault(node, []).append(address)
        self.results.update(zip(results, node.results))  # noqa: B905 (slow)
        return True

    def take_op(self, op: Operation) -> bool:
        return bool(len(op.results)) and self.take(self._inspector.scanner.scan(op))

    def result_of(self, value: Value) -> Result | None:
        return self.results.get(address_of(value))

    def refuse(self, scanned: ScannedOp, refusal: Refusal) -> None:
        """Leave the op out of the graph, though it is constant."""
        self._obstacles.add(scanned, refusal)

    def assume(self, value: Value, constant: Constant, type: ValueType) -> None:
        """Take a value to be this constant, whatever defines it."""
        signature = self._table.signature(Signature, Step("", (), (type,)))
        leaf = self._table.leaf(signature, object(), PLAIN, constant, False)
        self._ops[leaf], self.results[address_of(value)] = [], leaf.results[0]

    def forward(self, scanned: ScannedOp, stored: Result, around: Standing) -> Node:
        """Take a load to give what an earlier store has put in its global."""
        signature = self._table.signature(
            ForwardedSignature, Step(self._inspector.op(scanned[0]).name, (), (stored.type,))
        )
        node = self._table.node(signature, (stored,), around)
        self._ops.setdefault(node, []).append(scanned[0])
        self.results[scanned[4][0]] = node.results[0]
        return node

    def graph(self, stores: Sequence[tuple[int, Sequence[Node]]] = ()) -> Graph:
        """Each of the `stores` only matters to the forwarded loads that are given with it."""
        ops = [*chain.from_iterable(self._ops.values()), *(store for store, _ in stores)]
        modifiers = list(dict.fromkeys(modifier.op for modifier in self._modifiers.values()))
        escaping, unused = self._inspector.bindings.bridge.outside_uses(ops, modifiers)
        idle = set(unused)
        return Graph(
            self._inspector,
            self._ops,
            {self.results[value] for value in escaping},
            {node for node, addresses in self._ops.items() if not idle.isdisjoint(addresses)} if idle else set(),
            modifiers,
            self._holders,
            self._obstacles.all(),
            self._obstacles.unread_bytes,
            self._pinned(),
            stores,
            self._outline,
        )

    def _outline(self, node: Node) -> tuple[Outline, Sequence[int]]:
        """A core op is only outlined if it has to be compiled."""
        signature = node.signature
        if isinstance(signature, OutlinedSignature):
            return signature.outline, signature.arguments
        op = self._inspector.op(self._ops[node][0])
        outline, arguments = self._outliner.outline(op, self._reach.contents(op, list(signature.unread)))
        return outline, [node.operands.index(self.result_of(value)) for value in arguments]

    def _pinned(self) -> set[Hashable]:
        """The blobs that something other than a leaf names."""
        if not any(isinstance(leaf.constant, Resource) for leaf in self._holders.values()):
            return set()
        named = self._inspector.resources
        others = (source for source in self.reader.globals.all if address_of(source.op) not in self._holders)
        of_globals = {source.resource_name(self._inspector.program) for source in others}
        return {*named.in_attributes, *named.perhaps, *self._obstacles.unread_bytes, *of_globals}

    def _new_form(self, scanned: ScannedOp) -> Form:
        op = self._inspector.op(scanned[0])
        if op.name == "linalg.index":
            raise Rejected
        is_routine = (op.name, "") in self._knowledge.routines
        form = self._knowledge.forms[scanned[1]] = read_form(self._inspector, self._table, op, scanned[3], is_routine)
        return form

    def _refusal(self, scanned: ScannedOp, failure: Rejected | Unfoldable) -> Refusal | None:
        """None if the op is not known to be work on constants."""
        if isinstance(failure, Unfoldable):
            return failure.refusal
        data = (result for result in map(self.results.get, scanned[3]) if result and result.node.name != core.EMPTY)
        has_inputs = any(data) or any(value in self._modifiers for value in scanned[3])
        return unsupported(*failure.args).refusal if failure.args and has_inputs else None

    def _mark(self, address: int, written: Mark | None) -> Mark | None:
        """The op's own, from what is written on it and from the policy's filters."""
        if not self._has_filters:
            return written
        op = self._inspector.op(address)
        return self._knowledge.marks.on(op, all_ops(op)[1:])

    def _standing(
        self, scanned: ScannedOp, name: str, mark: Mark | None, around: Standing, source: Result | None = None
    ) -> Standing:
        destination: Destination | None = None
        if name in FILLS or (source and source.node in self._fills and name in VIEWS):
            destination = destination_of_fill(self._inspector.op(scanned[0]))
        if destination is None and not self._overwritten.isdisjoint(scanned[4]):
            destination = OVERWRITTEN
        return Standing(None if name == core.EMPTY else mark or around.mark, around.at_load, destination)

    def _constant_leaf(self, scanned: ScannedOp, form: ConstantForm, around: Standing) -> Leaf | None:
        address, _, data, _, _, _ = scanned
        reading = self.reader.of_attribute(data, form.type, address)
        if reading is None:
            return None
        mark = self._mark(address, form.mark) or around.mark
        standing = Standing(mark) if mark else PLAIN
        leaf = self._holders[address] = self._table.leaf(form.signature, reading.identity, standing, reading[0], False)
        return leaf

    def _leaf(self, op: Operation, reading: Reading, around: Standing) -> Leaf:
        """For a load, or for a constant op that was not scanned on its own."""
        marks, source = self._knowledge.marks, reading.source
        mark = marks.on(op) or (source and marks.on(source.op)) or around.mark
        outlives = bool(source and (source.outlives_loads or isinstance(reading.constant, Late)))
        signature = self._table.signature(Signature, Step(source.ops.load if source else op.name, (), (reading.type,)))
        leaf = self._table.leaf(signature, reading.identity, Standing(mark), reading.constant, outlives)
        if not outlives:
            self._holders[address_of(source.op if source else op)] = leaf
        return leaf

    def _inner_constant(self, op: Operation, around: Standing) -> Result | None:
        reading = self.reader.readable(op)
        if reading is None:
            return None
        leaf = self._leaf(op, reading, around)
        self._ops.setdefault(leaf, [])
        return leaf.results[0]

    def _core_node(self, scanned: ScannedOp, form: CoreForm, around: Standing) -> Node | None:
        signature, mark, sources, has_dynamic_sizes = form
        operands = tuple(map(self.results.get, scanned[3]))
        if sources is not None:
            if not all(operands[n] or position in signature.unread for position, n in enumerate(sources) if n >= 0):
                return None
            inside = all_ops(self._inspector.op(scanned[0]))
            operands = tuple(operands[n] if n >= 0 else self._inner_constant(inside[~n], around) for n in sources)
        if None in operands:
            if any(value is None and position not in signature.unread for position, value in enumerate(operands)):
                return None
            if has_dynamic_sizes and not knows_its_sizes(signature.step, operands):
                return None
        name = signature.step.name
        if not (mark or around.mark or self._has_filters or self._overwritten or name in _MAY_BE_DESTINATIONS):
            return self._table.node(signature, operands, around)
        first = next(iter(operands), None)
        standing = self._standing(scanned, name, self._mark(scanned[0], mark), around, first)
        node = self._table.node(signature, operands, standing)
        if name in FILLS or (standing.destination and first and first.node in self._fills):
            self._fills.add(node)
        return node

    def _other_node(self, scanned: ScannedOp, form: OtherForm, around: Standing) -> Node | None:
        address, number, _, inputs, _, _ = scanned
        name = form.step.name
        if name in LOADS or constant_attribute(name):
            op = self._inspector.op(address)
            reading = self.reader.readable(op)
            return reading and self._leaf(op, reading, around)
        if not all(value in self.results or value in self._modifiers for value in inputs[: form.read_operands]):
            return None
        if self._knowledge.routines and (routine := self._routine_of(self._inspector.op(address))):
            return self._routine_node(scanned, form, routine, around)
        shape, values = flattened(number, inputs, self._modifiers)
        if form.is_self_contained and makes_modifiers(form.step):
            self._add_modifiers(scanned, shape, values)
            return None
        key = self._likeness(form, shape, values) if form.is_self_contained and shape else None
        if (known := self._knowledge.outlined.get(key)) is None:
            return self._outlined_node(scanned, form, around, key, values)
        operands = tuple(self.results[values[n]] for n in known.sources)
        standing = self._standing(scanned, name, self._mark(address, form.mark), around)
        return self._table.node(known.signature, operands, standing)

    def _add_modifiers(self, scanned: ScannedOp, shape: Hashable, values: tuple[int, ...]) -> None:
        op = self._inspector.op(scanned[0])
        self._reach.require_pure(op)
        if not may_be_changed(op):
            for position, result in enumerate(scanned[4]):
                self._modifiers[result] = Modifier(scanned[0], shape and (shape, position), values)

    def _likeness(self, form: OtherForm, shape: Hashable, values: Sequence[int]) -> Hashable:
        """All that the outline of an op without regions depends on."""
        results = list(map(self.results.get, values))
        baked = (result for n in form.may_bake if (result := results[n]) and is_bakeable(result))
        is_data = tuple(result is not None for result in results)
        return shape, is_data, tuple(map(values.index, values)), tuple(map(results.index, results)), *baked

    def _outlined_node(
        self, scanned: ScannedOp, form: OtherForm, around: Standing, key: Hashable, values: Sequence[int]
    ) -> Node:
        op, name = self._inspector.op(scanned[0]), form.step.name
        contents = self._reach.contents(op, [len(op.operands) - 1] if name == core.SOFTMAX else [])
        _require_data(form.step)
        outline, arguments = self._outliner.outline(op, contents)
        outer = [self.results[address_of(value)] for value in contents.uses + contents.indirect]
        # These are inputs too, so that their blobs die with the op.
        inner = filter(None, (self._inner_constant(constant, around) for constant in contents.constants))
        operands = tuple(dict.fromkeys([*outer, *inner]))
        positions = tuple(operands.index(self.results[address_of(value)]) for value in arguments)
        signature = self._table.signature(OutlinedSignature, form.step, outline, positions, bool(len(op.regions)))
        if key:
            results = list(map(self.results.get, values))
            self._knowledge.outlined[key] = _Outlined(signature, tuple(map(results.index, operands)))
        standing = self._standing(scanned, name, self._knowledge.marks.on(op, contents.inside), around)
        return self._table.node(signature, operands, standing)

    def _routine_of(self, op: Operation) -> Routine | None:
        """A function that the module defines is not outside code, whatever its name."""
        _, symbol = trigger = trigger_of(op, op.name)
        routine = self._knowledge.routines.get(trigger)
        return None if routine and op.name == core.CALL and self._reach.definition(op, symbol) else routine

    def _routine_node(self, scanned: ScannedOp, form: OtherForm, routine: Routine, around: Standing) -> Node:
        op = self._inspector.op(scanned[0])
        _require_data(form.step)
        operands = tuple(map(self.results.get, scanned[3][: len(op.operands)]))
        if None in operands:
            raise Rejected("a routine takes only tensors and numbers", "Pass it no lists or handles.")
        site = Site(routine, trigger_of(op, op.name)[1], scalars_of(op, routine, self._inspector.types))
        standing = self._standing(scanned, op.name, self._mark(scanned[0], form.mark), around)
        types = tuple(operand.type for operand in operands if operand)
        return self._table.node(self._table.signature(RoutineSignature, form.step, site, types), operands, standing)


def _require_data(step: Step) -> None:
    if foreign := [type for type in step.results if isinstance(type, str)]:
        advice = "Run prefold after that type is lowered to builtin tensors."
        raise Rejected(f"it cannot hold the result, a {foreign[0][:200]}", advice)
