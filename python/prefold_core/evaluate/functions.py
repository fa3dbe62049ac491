"""Evaluates outlined ops: by the steps of their lowering if the cheaper engines can take them all, else compiled."""

from collections.abc import Mapping

from prefold_core.analysis.graph import Graph, Node, Outline, Value
from prefold_core.compiled.lowering import Lowered, Request, lower_all
from prefold_core.dialects import core
from prefold_core.dialects.registry import dialect_of
from prefold_core.errors import Refusal, Unfoldable, unsupported
from prefold_core.evaluate.call import Call, Compilation, Ledger, Operand
from prefold_core.evaluate.engines import JIT, apply_step
from prefold_core.ir.bindings import Bindings
from prefold_core.ir.steps import Step
from prefold_core.ir.types import Element, ValueType
from prefold_core.tensors import layout
from prefold_core.tensors.tensor import Tensor
from prefold_core.tensors.uninitialised import Uninitialised
from prefold_core.tensors.workspace import Workspace


class Functions:
    def __init__(self, bindings: Bindings, graph: Graph, workspace: Workspace) -> None:
        self._bindings, self._graph, self._workspace = bindings, graph, workspace
        self._requests: dict[Node, Request | Refusal] = {}
        for node in graph.nodes:
            if node.outlined:
                try:
                    if request := self._request(node):
                        self._requests[node] = request
                except Unfoldable as failure:
                    self._requests[node] = failure.refusal
        self._lowered = lower_all(bindings, (r for r in self._requests.values() if isinstance(r, Request)))

    def _request(self, node: Node) -> Request | None:
        outline, arguments = self._graph.outline(node)
        dialect = dialect_of(node.step.name)
        if dialect:
            elements = [value.type.element.name for value in (*arguments, *node.results)]
            return Request(outline, tuple(dialect.widening(node.step.name, elements).items()))
        lowers = (
            outline.dialects or node.step.name == core.CALL or any(core.SOFTMAX in text for text in outline.functions)
        )
        return Request(outline) if lowers else None

    def apply(self, node: Node, operands: Mapping[Value, Operand], how: Compilation, ledger: Ledger) -> list[Tensor]:
        """`operands` has the graph's values."""
        outline, values = self._graph.outline(node)
        if any(value not in operands for value in values):
            raise unsupported("its shape comes from a value that is not constant")
        arguments, elements = [operands[value] for value in values], [value.type.element for value in node.results]
        request = self._requests.get(node)
        if request is None:
            return self._compile(outline, arguments, elements, how, ledger)
        lowered = self._lowered[request] if isinstance(request, Request) else request
        if isinstance(lowered, Refusal):
            raise Unfoldable(*lowered)
        arguments = [
            self._converted(a, type.element, ledger) for a, type in zip(arguments, lowered.arguments, strict=True)
        ]
        inner = [type.element for type in lowered.results]
        tensors = None if how.always else self._follow(lowered, arguments, ledger)
        if tensors is None:
            tensors = self._compile(lowered.code, arguments, inner, how, ledger)
        results = map(Operand, tensors, inner)
        return [
            self._converted(result, element, ledger).tensor for result, element in zip(results, elements, strict=True)
        ]

    def _converted(self, operand: Operand, element: Element, ledger: Ledger) -> Operand:
        """Between the op's own types and its lowering's, which may be signless or wider."""
        if not element.is_float or element == operand.element:
            return Operand(operand.tensor, element)
        step = Step("arith.convertf", (), (ValueType(element, operand.tensor.shape),))
        tensors = apply_step(Call(step, [operand], 0, self._workspace, ledger))
        assert tensors
        return Operand(tensors[0], element)

    def _follow(self, lowered: Lowered, arguments: list[Operand], ledger: Ledger) -> list[Tensor] | None:
        if lowered.lines is None:
            return None
        values, own = list(arguments), Ledger()
        for step, inputs, captures in lowered.lines:
            tensors = apply_step(Call(step, [values[n] for n in inputs], captures, self._workspace, own))
            if tensors is None:
                ledger.charge(own.steps)
                return None
            values += [Operand(tensor, type.element) for tensor, type in zip(tensors, step.results, strict=True)]
        ledger.add(own)
        return [values[number].tensor for number in lowered.returns]

    def _compile(
        self, source: Outline | str, arguments: list[Operand], elements: list[Element], how: Compilation, ledger: Ledger
    ) -> list[Tensor]:
        from prefold_core.compiled.compiler import Function  # the JIT starts only when it is needed
        from prefold_core.compiled.jobs import CompiledCall

        shapes = tuple(shape for shape in how.shapes if shape is not None)
        if len(shapes) < len(how.shapes):
            raise unsupported("it needs compiling, and the shape of its result is dynamic")
        tensors = [argument.tensor for argument in arguments]
        unset = frozenset(n for n, tensor in enumerate(tensors) if isinstance(tensor, Uninitialised))
        inputs = [tensor for n, tensor in enumerate(tensors) if n not in unset]
        function = Function(
            source, tuple(t.shape for t in tensors), unset, shapes, how.optimised, strict=not how.always
        )
        job = CompiledCall(self._bindings, function, how.most_steps, inputs, [element.dtype for element in elements])
        ledger.engines.add(JIT)
        ledger.charge(sum(tensor.size for tensor in (*inputs, *job.outputs)))
        ledger.require(job.outputs[0])  # it may hold an assert, or never end
        return list(map(layout.reshape, job.outputs, shapes))
