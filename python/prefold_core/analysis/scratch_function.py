"""A function apart from the module, in which to ask MLIR's own passes about an op."""

from collections.abc import Sequence

from prefold_core.dialects.rewriting import cloned
from prefold_core.ir.bindings import Operation, Type, Value, bindings_of
from prefold_core.ir.walking import captured_by, ops_inside


class ScratchFunction:
    """A function in an op's own context, and so with its dialects. In a `with` block, new ops go to its end."""

    def __init__(self, like: Operation) -> None:
        self._bindings, ir = bindings_of(like), bindings_of(like).ir
        self._location = ir.Location.unknown(like.context)
        with like.context, self._location:
            self._module = ir.Module.parse("func.func @scratch() { return }")
        self.op = ops_inside(self._module.operation)[0]
        self.block = self.op.regions[0].blocks[0]
        self._position = ir.InsertionPoint(ops_inside(self.op)[0])

    def __enter__(self) -> "ScratchFunction":
        self._location.__enter__()
        self._position.__enter__()
        return self

    def __exit__(self, *failure: object) -> None:
        self._position.__exit__(*failure)
        self._location.__exit__(*failure)

    def argument(self, type: Type) -> Value:
        return self.block.add_argument(type, self._location)

    def copy(self, op: Operation, operands: Sequence[Value]) -> Operation:
        """What the op's regions capture becomes arguments."""
        copy = cloned(op, {value: self.argument(value.type) for value in captured_by(op)})
        for position, value in enumerate(operands):
            copy.operands[position] = value
        return copy

    def returns(self, values: Sequence[Value]) -> None:
        ir, old = self._bindings.ir, ops_inside(self.op)[-1]
        ir.Operation.create("func.return", operands=list(values))
        old.erase()
        signature = ir.FunctionType.get([a.type for a in self.block.arguments], [value.type for value in values])
        self.op.attributes["function_type"] = ir.TypeAttr.get(signature)

    def after(self, pipeline: str) -> Operation | None:
        """The function once the passes have run, or None if they fail."""
        try:
            self._bindings.run_passes(pipeline, self._module)
        except self._bindings.ir.MLIRError:
            return None
        return ops_inside(self._module.operation)[0]
