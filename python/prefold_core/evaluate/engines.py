"""Gives one op's results as lazy tensors, from the cheapest engine that can take it."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from prefold_core.analysis.signatures import CoreSignature, Outline, OutlinedSignature, RoutineSignature, Signature
from prefold_core.dialects import core
from prefold_core.errors import Refusal, Unfoldable, unsupported
from prefold_core.evaluate.call import Allowance, Call, Ledger, Operand
from prefold_core.evaluate.layouts import move_elements
from prefold_core.ir.bindings import Bindings
from prefold_core.tensors import layout
from prefold_core.tensors.stored import in_memory
from prefold_core.tensors.tensor import Shape, Tensor
from prefold_core.tensors.uninitialised import Uninitialised
from prefold_core.tensors.workspace import Workspace

if TYPE_CHECKING:
    from prefold_core.lowering.lower import Lowered

LAYOUT, INTERPRETER, JIT, ROUTINE = ENGINES = "layout", "numpy", "jit", "routine"
_UNKNOWN_SHAPE = "its shape comes from a value that is not constant"


class Use(NamedTuple):
    """One op, as the engines need to know it."""

    signature: Signature
    operands: Sequence[Operand | None]  # None for an init that is not constant
    # Only compiled code and routines need these, and they take a while to work out.
    allowance: Callable[[], Allowance]
    outline: Callable[[], tuple[Outline, Sequence[int]]]  # with the positions of the operands that it takes
    place: Callable[[], str]


class Engines:
    """The three engines, the routines, and the lowerings that lead to them. Each distinct outline is lowered once."""

    def __init__(self, bindings: Bindings, workspace: Workspace) -> None:
        self._bindings, self.workspace = bindings, workspace
        self._lowered: dict[Outline, Lowered | Refusal] = {}

    def apply(self, use: Use, ledger: Ledger) -> Sequence[Tensor]:
        """Only sizes and positions are read. Raises Unfoldable."""
        signature, results = use.signature, None
        if isinstance(signature, RoutineSignature):
            return _routine_results(signature, use, ledger)
        if isinstance(signature, CoreSignature):
            results = apply_step(Call(signature.step, use.operands, signature.captures, self.workspace, ledger))
        elif isinstance(signature, OutlinedSignature):
            lowered = self.lowered(signature.outline, signature.step.name)
            results = lowered and self._follow(lowered, _arguments(use, signature.arguments), ledger)
        else:
            return [operand.tensor for operand in use.operands if operand]
        return results or self.compile(use, [type.static_shape for type in signature.step.results], ledger)

    def lowered(self, outline: Outline, op_name: str) -> "Lowered | None":
        """None for loops of core ops, which go straight to the compiler. Raises Unfoldable."""
        if not (outline.dialects or len(outline.functions) > 1 or core.SOFTMAX in outline.functions[0]):
            return None
        if outline not in self._lowered:
            from prefold_core.lowering.lower import lower  # most modules need neither lowering nor compiling

            try:
                self._lowered[outline] = lower(self._bindings, outline, op_name, self.workspace)
            except Unfoldable as failure:
                self._lowered[outline] = failure.refusal
        if isinstance(lowered := self._lowered[outline], Refusal):
            raise Unfoldable(*lowered)
        return lowered

    def _follow(self, lowered: "Lowered", arguments: list[Operand], ledger: Ledger) -> list[Tensor] | None:
        """None unless the cheaper engines can take every step of the lowering."""
        if lowered.lines is None:
            return None
        # The lowering's integers may be signless.
        values = [Operand(a.tensor, type.element) for a, type in zip(arguments, lowered.arguments, strict=True)]
        own = Ledger()
        for step, inputs, captures in lowered.lines:
            results = apply_step(Call(step, [values[n] for n in inputs], captures, self.workspace, own))
            if results is None:
                ledger.charge(own.steps)
                return None
            values += (Operand(tensor, type.element) for tensor, type in zip(results, step.results, strict=True))
        ledger.add(own)
        ledger.engines.add(LAYOUT)
        return [values[number].tensor for number in lowered.returns]

    def compile(
        self, use: Use, shapes: Sequence[Shape | None], ledger: Ledger, optimised: bool = True, strict: bool = True
    ) -> list[Tensor]:
        """Whether or not a cheaper engine could take the op. Unless `strict`, poison is let through."""
        from prefold_core.compiled.calls import CompiledCall  # the JIT starts only when it is needed
        from prefold_core.compiled.compiler import Function
        from prefold_core.lowering.scratch import Parcel, parcel_of

        known = tuple(shape for shape in shapes if shape is not None)
        if len(known) < len(shapes):
            cause = "it needs compiling, and the shape of its result is dynamic"
            raise unsupported(cause, "Give the result a static type.")
        step, (outline, positions), allowance = use.signature.step, use.outline(), use.allowance()
        lowered, tensors = self.lowered(outline, step.name), [operand.tensor for operand in _arguments(use, positions)]
        source = Parcel(lowered.code) if lowered else parcel_of(outline, self.workspace)
        unset = frozenset(n for n, tensor in enumerate(tensors) if isinstance(tensor, Uninitialised))
        inputs = [tensor for n, tensor in enumerate(tensors) if n not in unset]
        function = Function(source, tuple(t.shape for t in tensors), unset, known, allowance.trips, optimised, strict)
        dtypes = [type.element.dtype for type in step.results]
        call = CompiledCall(self._bindings, function, allowance.steps, inputs, dtypes)
        return _opaque_results(JIT, inputs, call.outputs, known, ledger)


def apply_step(call: Call) -> list[Tensor] | None:
    """None if the step needs the JIT."""
    engine, tensors = LAYOUT, move_elements(call)
    if tensors is None:
        from prefold_core.evaluate.interpreter import interpret  # a module that only moves weights never needs it

        engine, tensors = INTERPRETER, interpret(call)
    if tensors is not None:
        call.ledger.engines.add(engine)
        call.ledger.calls.append((call, tensors))
    return tensors


def _arguments(use: Use, positions: Sequence[int]) -> list[Operand]:
    arguments = [operand for position in positions if (operand := use.operands[position])]
    if len(arguments) < len(positions):
        raise unsupported(_UNKNOWN_SHAPE)
    return arguments


def _routine_results(signature: RoutineSignature, use: Use, ledger: Ledger) -> list[Tensor]:
    site, results = signature.site, signature.step.results
    if None in use.operands or any(type.static_shape is None for type in results):
        raise unsupported(
            "a routine needs the shapes of its operands and results beforehand", "Give them static types."
        )
    inputs = [operand.tensor for operand in use.operands if operand]
    types = [type._replace(sizes=tensor.shape) for type, tensor in zip(signature.operand_types, inputs, strict=True)]
    inputs += [layout.element(in_memory(data, type.element.dtype)) for data, type in site.scalars]
    outputs = site.routine.call(inputs, [*types, *(type for _, type in site.scalars)], results, use.place())
    return _opaque_results(ROUTINE, inputs, outputs, [type.static_shape for type in results], ledger)


def _opaque_results(
    engine: str, inputs: Sequence[Tensor], outputs: Sequence[Tensor], shapes: Sequence[Shape], ledger: Ledger
) -> list[Tensor]:
    ledger.engines.add(engine)
    ledger.charge(sum(tensor.size for tensor in (*inputs, *outputs)))
    ledger.require(outputs[0])  # it may hold an assert, or never end
    return list(map(layout.reshape, outputs, shapes))
