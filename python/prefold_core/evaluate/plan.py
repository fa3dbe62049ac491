"""Gives every value of a graph a lazy tensor. Only sizes and positions are read."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from prefold_core.analysis.graph import Graph, Literal, Node, Outline, Value
from prefold_core.analysis.twins import twins
from prefold_core.errors import Reason, Refusal, Unfoldable, missing_data, too_much_work, undefined
from prefold_core.evaluate.call import Call, Compilation, Ledger, Operand
from prefold_core.evaluate.engines import ENGINES, INTERPRETER, apply_step
from prefold_core.evaluate.layouts import from_bytes
from prefold_core.evaluate.routines import call_routine
from prefold_core.evaluate.traits import overall_motion, stored_path
from prefold_core.ir.bindings import Bindings
from prefold_core.policy.measures import Holes, Measure
from prefold_core.tensors.absent import Absent
from prefold_core.tensors.spill import Spill
from prefold_core.tensors.tensor import Tensor
from prefold_core.tensors.uninitialised import Uninitialised
from prefold_core.tensors.workspace import Workspace

if TYPE_CHECKING:
    from prefold_core.evaluate.functions import Functions

_MOST_BYTES = 1 << 62


class Limits(Protocol):
    @property
    def loop_trips(self) -> int: ...

    def most_steps(self, input_bytes: int) -> int: ...


class _Totals(NamedTuple):
    """Of a node's whole tree."""

    steps: int = 0
    input_bytes: int = 0


class Plan:
    def __init__(
        self,
        bindings: Bindings,
        graph: Graph,
        limits: Limits,
        workspace: Workspace,
        assume_data: bool = False,
        earlier: "Plan | None" = None,
    ) -> None:
        """`assume_data` plans trees over parameters that are not mounted, for a pass that evaluates nothing.

        What has not changed since an `earlier` plan of the module is not worked out again.
        """
        self._assume_data = assume_data
        self._bindings, self.graph, self._limits, self.workspace = bindings, graph, limits, workspace
        self.operands: dict[Value, Operand] = {}
        self.measures: dict[Value, Measure] = {}
        self.ledgers: dict[Node, Ledger] = {}
        self.failures: dict[Node, Refusal] = {}
        self.totals: dict[Node, _Totals] = {}
        self._checked: set[Node] = set()  # these, or nodes below them, must pass checks before they go
        self._lowered: dict[Outline, Any] = earlier._lowered if earlier else {}
        same = twins(graph, earlier.graph) if earlier else {}
        for node in graph.nodes:
            if not (earlier and node in same and self._reuse(node, earlier, same[node])):
                self.add(node)

    @cached_property
    def functions(self) -> "Functions":
        from prefold_core.evaluate.functions import Functions  # most modules need neither lowering nor compiling

        return Functions(self._bindings, self.graph, self.workspace, self._lowered)

    @cached_property
    def fallible(self) -> set[Node]:
        """The nodes whose trees may turn out to have no value."""
        found = set(self._checked)
        for node in self.graph.nodes:
            # A lowering's inner steps are not in the graph.
            hidden = node.outlined and INTERPRETER in self.ledgers[node].engines
            tensors = (self.operands[value].tensor for value in node.results if value in self.operands)
            if hidden or any(value.node in found for value in node.constant_inputs) or any(t.may_fail for t in tensors):
                found.add(node)
        return found

    def engine_of(self, nodes: Iterable[Node]) -> str | None:
        """The most general engine that these nodes need."""
        used = {engine for node in nodes for engine in self.ledgers[node].engines}
        return next((name for name in reversed(ENGINES) if name in used), None)

    def checks(self, root: Node) -> list[Tensor]:
        """What must be prepared before a tree's ops may be erased."""
        nodes, seen = [root], {root}
        for node in nodes:
            below = {v.node: None for v in node.constant_inputs if v.node in self._checked and v.node not in seen}
            seen.update(below)
            nodes += below
        return [check for node in reversed(nodes) for check in self.ledgers[node].checks]

    def add(self, node: Node) -> None:
        """Its inputs must have been added."""
        ledger = Ledger()
        totals = self._inherited(node)
        results: Sequence[Operand | None]
        try:
            if node.literal:
                data = _data(node.literal, node.results[0], self._assume_data)
                results, totals = [_literal(data, node.results[0])], _Totals(0, data.nbytes)
            else:
                results = self._apply(node, self._limits.most_steps(totals.input_bytes) - totals.steps, ledger)
        except Unfoldable as failure:
            self.failures[node] = failure.refusal
            # What only needs the shape can still have it.
            types = [(value.type.static_shape, value.type.element) for value in node.results]
            results = [None if shape is None else Operand(Uninitialised(shape, e.dtype), e) for shape, e in types]
        totals = _Totals(totals.steps + ledger.steps, totals.input_bytes)
        self._enter(node, ledger, totals)
        for value, result in zip(node.results, results, strict=True):
            self.measures[value] = _measure(result, totals.input_bytes, ledger)
            if result:
                self.operands[value] = result

    def _reuse(self, node: Node, earlier: "Plan", twin: Node) -> bool:
        ledger, totals, (steps, input_bytes) = earlier.ledgers[twin], earlier.totals[twin], self._inherited(node)
        # The limit on its work depends on the totals.
        if twin in earlier.failures or not (node.literal or totals == (steps + ledger.steps, input_bytes)):
            return False
        if any(value.node in self.failures for value in node.constant_inputs):
            return False
        self._enter(node, ledger, totals)
        for value, old in zip(node.results, twin.results, strict=True):
            self.operands[value], self.measures[value] = earlier.operands[old], earlier.measures[old]
        return True

    def _enter(self, node: Node, ledger: Ledger, totals: _Totals) -> None:
        self.ledgers[node], self.totals[node] = ledger, totals
        if ledger.checks or (self._checked and any(value.node in self._checked for value in node.constant_inputs)):
            self._checked.add(node)

    def _inherited(self, node: Node) -> _Totals:
        """Exact for a tree. Of inputs that may share ancestors, only the largest counts."""
        steps = size = shared_steps = shared_size = 0
        for below, value in {value.node: value for value in node.read_inputs}.items():
            totals = self.totals[below]
            if len(value.users) == 1 or below.literal:
                steps, size = steps + totals.steps, size + totals.input_bytes
            else:
                shared_steps, shared_size = max(shared_steps, totals.steps), max(shared_size, totals.input_bytes)
        return _Totals(steps + shared_steps, size + shared_size)

    def _apply(self, node: Node, most_steps: int, ledger: Ledger) -> list[Operand]:
        for position, value in enumerate(node.inputs):
            # An init that is never read goes with the op, unless it may hold an assert that was never checked.
            if value and value.node in self.failures and (position not in node.unread or not value.node.literal):
                raise Unfoldable(*self.failures[value.node])
        results = None
        if node.site:
            results = call_routine(node, self.operands, ledger)
        elif not node.outlined:
            inputs = [self.operands.get(value) if value else None for value in node.inputs]
            results = apply_step(Call(node.step, inputs, node.captures, self.workspace, ledger))
        if results is None and ledger.steps <= most_steps:
            how = Compilation(most_steps, self._limits.loop_trips, [value.type.static_shape for value in node.results])
            results = self.functions.apply(node, self.operands, how, ledger)
        if results is None or ledger.steps > most_steps:
            raise too_much_work(f"it takes {ledger.steps:,} steps, and the limit leaves {most_steps:,}")
        for result, value in zip(results, node.results, strict=True):
            _check(result.tensor, value)
        return results


def _data(literal: Literal, value: Value, assume_data: bool) -> Tensor:
    if literal.data is not None and literal.data.repeats:
        # An earlier round has chosen to store it, so what repeated is now data like any other.
        stored = Spill(literal.data)
        stored.repeats = False
        return stored
    if literal.data is not None:
        return literal.data
    missing = missing_data(literal.resource or b"")
    if not (assume_data and literal.form):
        raise missing
    return Absent(prod(value.type.static_shape or ()), value.type.element.dtype, missing.refusal)


def _literal(data: Tensor, value: Value) -> Operand:
    tensor, element = from_bytes(data, value.type.static_shape or ()), value.type.element
    return Operand(tensor, element, stored_path(tensor, element))


def _check(tensor: Tensor, value: Value) -> None:
    if not value.type.admits(tensor.shape):
        raise undefined(f"its type does not admit its shape, {list(tensor.shape)}")
    if (max(tensor.shape, default=0) if tensor.is_splat else tensor.nbytes) > _MOST_BYTES:
        raise Unfoldable(Reason.GROWTH, "It has more bytes than a file can hold. Make it smaller.")


def _measure(result: Operand | None, input_bytes: int, ledger: Ledger) -> Measure:
    if result is None:
        return Measure(0, 0, False)
    tensor = result.tensor
    size, item = tensor.size, tensor.dtype.itemsize
    if isinstance(tensor, Uninitialised):
        return Measure(size * item, 0, False, holes=Holes.ALL if size else Holes.NONE)
    stored, holes = 1 if tensor.is_splat else size, Holes.SOME if tensor.has_holes else Holes.NONE
    traits = overall_motion(ledger.motions), result.permuted, result.path.bits, result.path.is_field
    return Measure(size * item, stored * item, tensor.repeats, stored, input_bytes, holes, *traits)
