"""Gives every value of a graph a lazy tensor. Only sizes and positions are read."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from prefold_core.analysis.graph import Graph, Literal, Node, Value
from prefold_core.errors import Reason, Refusal, Unfoldable, missing_data, too_much_work, undefined
from prefold_core.evaluate.call import Call, Compilation, Ledger, Operand
from prefold_core.evaluate.engines import ENGINES, apply_step
from prefold_core.evaluate.layouts import from_bytes
from prefold_core.ir.bindings import Bindings
from prefold_core.policy.measures import Holes, Measure
from prefold_core.tensors.tensor import Tensor
from prefold_core.tensors.uninitialised import Uninitialised
from prefold_core.tensors.workspace import Workspace

if TYPE_CHECKING:
    from prefold_core.evaluate.functions import Functions

_MOST_BYTES = 1 << 62


class _Totals(NamedTuple):
    """Of a node's whole tree."""

    steps: int = 0
    input_bytes: int = 0


class Plan:
    def __init__(
        self, bindings: Bindings, graph: Graph, most_steps: Callable[[int], int], workspace: Workspace
    ) -> None:
        """`most_steps` gives the limit on a tree's work from the bytes of its sources."""
        self._bindings, self.graph, self.most_steps, self.workspace = bindings, graph, most_steps, workspace
        self.operands: dict[Value, Operand] = {}
        self.measures: dict[Value, Measure] = {}
        self.ledgers: dict[Node, Ledger] = {}
        self.failures: dict[Node, Refusal] = {}
        self._totals: dict[Node, _Totals] = {}
        self._checked: set[Node] = set()  # these, or nodes below them, must pass checks before they go
        for node in graph.nodes:
            self._add(node)

    @cached_property
    def functions(self) -> "Functions":
        from prefold_core.evaluate.functions import Functions  # most modules need neither lowering nor compiling

        return Functions(self._bindings, self.graph, self.workspace)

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

    def _add(self, node: Node) -> None:
        ledger = self.ledgers[node] = Ledger()
        totals = self._inherited(node)
        tensors: Sequence[Tensor | None]
        try:
            if node.literal:
                tensors = [_literal(node.literal, node.results[0])]
                totals = _Totals(0, node.literal.data.nbytes if node.literal.data else 0)
            else:
                tensors = self._apply(node, self.most_steps(totals.input_bytes) - totals.steps, ledger)
        except Unfoldable as failure:
            self.failures[node] = failure.refusal
            # What only needs the shape can still have it.
            shapes = [(value.type.static_shape, value.type.element.dtype) for value in node.results]
            tensors = [None if shape is None else Uninitialised(shape, dtype) for shape, dtype in shapes]
        totals = self._totals[node] = totals._replace(steps=totals.steps + ledger.steps)
        if ledger.checks or any(value.node in self._checked for value in node.constant_inputs):
            self._checked.add(node)
        for value, tensor in zip(node.results, tensors, strict=True):
            self.measures[value] = _measure(tensor, totals.input_bytes)
            if tensor:
                self.operands[value] = Operand(tensor, value.type.element)

    def _inherited(self, node: Node) -> _Totals:
        """Exact for a tree. Of inputs that may share ancestors, only the largest counts."""
        inputs = {value.node: len(value.users) == 1 or bool(value.node.literal) for value in node.read_inputs}
        own = [self._totals[below] for below, alone in inputs.items() if alone]
        shared = [self._totals[below] for below, alone in inputs.items() if not alone] or [_Totals()]
        return _Totals(*(sum(t[field] for t in own) + max(t[field] for t in shared) for field in (0, 1)))

    def _apply(self, node: Node, most_steps: int, ledger: Ledger) -> list[Tensor]:
        for position, value in enumerate(node.inputs):
            # An init that is never read goes with the op, unless it may hold an assert that was never checked.
            if value and value.node in self.failures and (position not in node.unread or not value.node.literal):
                raise Unfoldable(*self.failures[value.node])
        tensors = None
        if not node.outlined:
            inputs = [self.operands.get(value) if value else None for value in node.inputs]
            tensors = apply_step(Call(node.step, inputs, node.captures, self.workspace, ledger))
        if tensors is None and ledger.steps <= most_steps:
            how = Compilation(most_steps, [value.type.static_shape for value in node.results])
            tensors = self.functions.apply(node, self.operands, how, ledger)
        if tensors is None or ledger.steps > most_steps:
            raise too_much_work(f"it takes {ledger.steps:,} steps, and the limit leaves {most_steps:,}")
        return list(map(_checked, tensors, node.results))


def _literal(literal: Literal, value: Value) -> Tensor:
    if literal.data is None:
        raise missing_data(literal.resource or b"")
    return from_bytes(literal.data, value.type.static_shape or ())


def _checked(tensor: Tensor, value: Value) -> Tensor:
    if not value.type.admits(tensor.shape):
        raise undefined(f"its type does not admit its shape, {list(tensor.shape)}")
    if (max(tensor.shape, default=0) if tensor.is_splat else tensor.nbytes) > _MOST_BYTES:
        raise Unfoldable(Reason.GROWTH, "It has more bytes than a file can hold. Make it smaller.")
    return tensor


def _measure(tensor: Tensor | None, input_bytes: int) -> Measure:
    if tensor is None or isinstance(tensor, Uninitialised):
        return Measure(
            tensor.nbytes if tensor else 0, 0, False, holes=Holes.ALL if tensor and tensor.size else Holes.NONE
        )
    elements = 1 if tensor.is_splat else tensor.size
    return Measure(
        tensor.nbytes,
        elements * tensor.dtype.itemsize,
        tensor.repeats,
        elements,
        input_bytes,
        Holes.SOME if tensor.has_holes else Holes.NONE,
    )
