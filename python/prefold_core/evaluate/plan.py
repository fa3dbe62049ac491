"""Gives every value of a graph a lazy tensor. Only sizes and positions are read."""

from collections.abc import Iterable, Sequence

from prefold_core.analysis.graph import Graph, Literal, Node, Value
from prefold_core.errors import Reason, Refusal, Unfoldable, undefined, unsupported
from prefold_core.evaluate.call import Call, Engine, Operand
from prefold_core.evaluate.layouts import move_elements
from prefold_core.formats.strings import shown
from prefold_core.policy.measures import Measure
from prefold_core.tensors import layout
from prefold_core.tensors.tensor import Tensor
from prefold_core.tensors.uninitialised import Uninitialised
from prefold_core.tensors.workspace import Workspace

# Cheapest first.
_ENGINES: dict[str, Engine] = {"layout": move_elements}
_MOST_BYTES = 1 << 62


class Plan:
    def __init__(self, graph: Graph, workspace: Workspace) -> None:
        self.workspace = workspace
        self.tensors: dict[Value, Tensor] = {}
        self.measures: dict[Value, Measure] = {}
        self.engines: dict[Node, str] = {}
        self.failures: dict[Node, Refusal] = {}
        for node in graph.nodes:
            tensors: Sequence[Tensor | None]
            try:
                tensors = [_literal(node.literal, node.results[0])] if node.literal else self._apply(node)
            except Unfoldable as failure:
                self.failures[node] = failure.refusal
                # What only needs the shape can still have it.
                shapes = [(value.type.static_shape, value.type.element.dtype) for value in node.results]
                tensors = [None if shape is None else Uninitialised(shape, dtype) for shape, dtype in shapes]
            for value, tensor in zip(node.results, tensors, strict=True):
                self.measures[value] = _measure(tensor)
                if tensor:
                    self.tensors[value] = tensor

    def engine_of(self, nodes: Iterable[Node]) -> str | None:
        """The most general engine that these nodes need."""
        used = {self.engines.get(node) for node in nodes}
        return next((name for name in reversed(_ENGINES) if name in used), None)

    def _apply(self, node: Node) -> list[Tensor]:
        for value in node.read_inputs:
            if value.node in self.failures:
                raise Unfoldable(*self.failures[value.node])
        inputs = [
            Operand(self.tensors[value], value.type.element) if value and value in self.tensors else None
            for value in node.inputs
        ]
        call = Call(node.step, inputs, node.captures, self.workspace)
        for name, engine in _ENGINES.items():
            if (tensors := engine(call)) is not None:
                self.engines[node] = name
                return list(map(_checked, tensors, node.results))
        raise unsupported(f"no engine computes '{node.step.name}'")


def _literal(literal: Literal, value: Value) -> Tensor:
    if literal.data is None:
        explanation = f"The resource {shown(literal.resource or b'')} has no data. Export the module with its weights."
        raise Unfoldable(Reason.NO_DATA, explanation)
    shape = value.type.static_shape or ()
    if literal.data.size == 1:
        return _checked(layout.broadcast(layout.element(literal.data), shape), value)
    return layout.reshape(literal.data, shape)


def _checked(tensor: Tensor, value: Value) -> Tensor:
    if not value.type.admits(tensor.shape):
        raise undefined(f"its type does not admit its shape, {list(tensor.shape)}")
    if tensor.nbytes > _MOST_BYTES and not tensor.is_splat:
        raise Unfoldable(Reason.GROWTH, "It has more bytes than a file can hold. Make it smaller.")
    return tensor


def _measure(tensor: Tensor | None) -> Measure:
    if tensor is None or isinstance(tensor, Uninitialised):
        return Measure(tensor.nbytes if tensor else 0, 0, False)
    return Measure(tensor.nbytes, tensor.dtype.itemsize if tensor.is_splat else tensor.nbytes, tensor.repeats)
