"""Evaluates outlined ops: by the steps of their lowering if the cheaper engines can take them all, else compiled."""

from collections.abc import Mapping

from prefold_core.analysis.graph import Graph, Node, Outline, Value
from prefold_core.dialects import core
from prefold_core.errors import Refusal, Unfoldable, unsupported
from prefold_core.evaluate.call import Call, Compilation, Ledger, Operand
from prefold_core.evaluate.engines import JIT, LAYOUT, apply_step
from prefold_core.evaluate.traits import widest_flow
from prefold_core.ir.bindings import Bindings
from prefold_core.ir.types import Element
from prefold_core.lowering.lower import Lowered, lower
from prefold_core.lowering.scratch import Parcel, parcel_of
from prefold_core.policy.measures import Motion
from prefold_core.tensors import layout
from prefold_core.tensors.uninitialised import Uninitialised
from prefold_core.tensors.workspace import Workspace
from prefold_core.workers.progress import stage


def _needs_lowering(outline: Outline) -> bool:
    """Loops of core ops go straight to the compiler."""
    return bool(outline.dialects) or len(outline.functions) > 1 or core.SOFTMAX in outline.functions[0]


class Functions:
    def __init__(
        self, bindings: Bindings, graph: Graph, workspace: Workspace, lowered: dict[Outline, Lowered | Refusal]
    ) -> None:
        """`lowered` has what is known already, and gets the rest."""
        self._bindings, self._graph, self._workspace, self._lowered = bindings, graph, workspace, lowered
        names = {graph.outline(node)[0]: node.step.name for node in graph.nodes if node.outlined}
        wanted = [outline for outline in names if outline not in lowered and _needs_lowering(outline)]
        with stage("lowering", len(wanted)) as advance:
            for outline in wanted:
                try:
                    lowered[outline] = lower(bindings, outline, names[outline], workspace)
                except Unfoldable as failure:
                    lowered[outline] = failure.refusal
                advance(1)

    def apply(self, node: Node, operands: Mapping[Value, Operand], how: Compilation, ledger: Ledger) -> list[Operand]:
        """`operands` has the graph's values."""
        outline, values = self._graph.outline(node)
        if any(value not in operands for value in values):
            raise unsupported("its shape comes from a value that is not constant")
        arguments, elements = [operands[value] for value in values], [value.type.element for value in node.results]
        lowered = self._lowered.get(outline)
        if isinstance(lowered, Refusal):
            raise Unfoldable(*lowered)
        if lowered is None:
            return self._compile(parcel_of(outline, self._workspace), arguments, elements, how, ledger)
        # The lowering's integers may be signless.
        arguments = [a._replace(element=type.element) for a, type in zip(arguments, lowered.arguments, strict=True)]
        results = None if how.always else self._follow(lowered, arguments, ledger)
        results = results or self._compile(Parcel(lowered.code), arguments, elements, how, ledger)
        return [result._replace(element=element) for result, element in zip(results, elements, strict=True)]

    def _follow(self, lowered: Lowered, arguments: list[Operand], ledger: Ledger) -> list[Operand] | None:
        if lowered.lines is None:
            return None
        values, own = list(arguments), Ledger()
        for step, inputs, captures in lowered.lines:
            results = apply_step(Call(step, [values[n] for n in inputs], captures, self._workspace, own))
            if results is None:
                ledger.charge(own.steps)
                return None
            values += results
        ledger.add(own)
        ledger.engines.add(LAYOUT)
        return [values[number] for number in lowered.returns]

    def _compile(
        self, source: Parcel, arguments: list[Operand], elements: list[Element], how: Compilation, ledger: Ledger
    ) -> list[Operand]:
        from prefold_core.compiled.compiler import Function  # the JIT starts only when it is needed
        from prefold_core.compiled.jobs import CompiledCall

        shapes = tuple(shape for shape in how.shapes if shape is not None)
        if len(shapes) < len(how.shapes):
            raise unsupported(
                "it needs compiling, and the shape of its result is dynamic", "Give the result a static type."
            )
        tensors = [argument.tensor for argument in arguments]
        unset = frozenset(n for n, tensor in enumerate(tensors) if isinstance(tensor, Uninitialised))
        inputs = [tensor for n, tensor in enumerate(tensors) if n not in unset]
        function = Function(
            source, tuple(t.shape for t in tensors), unset, shapes, how.most_trips, how.optimised, strict=not how.always
        )
        job = CompiledCall(self._bindings, function, how.most_steps, inputs, [element.dtype for element in elements])
        ledger.engines.add(JIT)
        ledger.charge(sum(tensor.size for tensor in (*inputs, *job.outputs)))
        ledger.require(job.outputs[0])  # it may hold an assert, or never end
        ledger.motions.add(Motion.OTHER)
        # Compiled code is opaque, so an argument of the result's size is taken to flow into it.
        return [
            Operand(tensor, element, widest_flow((a.path for a in arguments if a.tensor.size == tensor.size), element))
            for tensor, element in zip(map(layout.reshape, job.outputs, shapes), elements, strict=True)
        ]
