"""Lowers an outline to the core language."""

from collections.abc import Iterable, Sequence
from functools import partial
from math import prod
from typing import NamedTuple

from prefold_core.analysis.signatures import Outline
from prefold_core.dialects import core
from prefold_core.dialects.registry import as_builtin_type, find_dialect, is_built_in, row_of
from prefold_core.errors import not_admitted, unsupported
from prefold_core.ir.bindings import DEFAULT_NAMESPACE, Bindings, Module, Operation, Value, load_bindings
from prefold_core.ir.inline_data import read_inline
from prefold_core.ir.steps import Rejected, Step, StepReader
from prefold_core.ir.types import TypeReader, ValueType
from prefold_core.ir.walking import all_ops, ops_inside
from prefold_core.lowering import scratch
from prefold_core.lowering.inlining import inline_calls
from prefold_core.tensors.workspace import Workspace
from prefold_core.workers.serving import Session
from prefold_core.workers.worker import Task

# A sound lowering takes about a hundredth of this.
_SECONDS, _SECONDS_PER_BYTE = 4, 1e-4
_SOFTMAX = """%ops = transform.structured.match ops{["linalg.softmax"]} in %root
        : (!transform.any_op) -> !transform.any_op
    %parts = transform.structured.decompose_interface %ops : (!transform.any_op) -> !transform.any_op"""


class Line(NamedTuple):
    """Values are numbered in order: the arguments, then each line's results."""

    step: Step
    inputs: tuple[int, ...]
    captures: int


class Lowered(NamedTuple):
    code: str  # a module
    arguments: tuple[ValueType, ...]
    results: tuple[ValueType, ...]
    lines: tuple[Line, ...] | None  # None if only a compiler can take it
    returns: tuple[int, ...] = ()


def lower(bindings: Bindings, outline: Outline, op_name: str, workspace: Workspace) -> Lowered:
    """Raises Unfoldable."""
    parcel = scratch.parcel_of(outline, workspace)
    task = Task(f"the lowering of '{op_name}'", _SECONDS + _SECONDS_PER_BYTE * parcel.size)
    return workspace.worker.run(partial(_lower_in_worker, bindings, parcel), task)


def _lower_in_worker(bindings: Bindings, parcel: scratch.Parcel, session: Session) -> Lowered:
    if not parcel.dialects:
        bindings = bindings.with_jit
    elif all(map(is_built_in, parcel.dialects)):  # the tables vouch for these lowerings, and no other version's
        bindings = load_bindings(DEFAULT_NAMESPACE)
    with scratch.entered(session, bindings):
        return _lowered(bindings, scratch.unpack(bindings, parcel), parcel.dialects)


def _lowered(bindings: Bindings, module: Module, dialects: Sequence[str]) -> Lowered:
    require_admitted(bindings, module)
    if len(ops_inside(module.operation)) > 1:
        inline_calls(bindings, module)
    for dialect in filter(None, map(find_dialect, dialects)):
        scratch.run_stages(bindings, dialect.lowering, module)
    scratch.transform(bindings, module, [([core.SOFTMAX], _SOFTMAX)])

    for op in all_ops(module.operation):
        if op.name.partition(".")[0] in dialects:
            raise unsupported(f"'{op.name}' has no lowering to linalg")
    types, function = TypeReader(bindings), scratch.tree_function(module)
    signature = function.attributes["function_type"].value
    arguments, results = (tuple(map(types.read, side)) for side in (signature.inputs, signature.results))
    if None in arguments + results:
        raise unsupported("its lowering has types that prefold cannot hold")
    code = bindings.bridge.print(module.operation, generic=True).decode(errors="surrogateescape")
    try:
        lines, returns = _Lines(bindings, types).read(function)
    except Rejected:
        return Lowered(code, arguments, results, None)  # type: ignore[arg-type]
    return Lowered(code, arguments, results, lines, returns)  # type: ignore[arg-type]


def require_admitted(bindings: Bindings, module: Module) -> None:
    types = TypeReader(bindings, as_builtin_type)
    for op in all_ops(module.operation):
        if (row := row_of(op)) and (objection := row.objection(op, types)):
            raise not_admitted(row.name, objection)


class _Lines:
    def __init__(self, bindings: Bindings, types: TypeReader) -> None:
        self._bindings, self._types, self._steps = bindings, types, StepReader(bindings, types)
        self._lines: list[Line] = []
        self._numbers: dict[Value, int] = {}

    def read(self, function: Operation) -> tuple[tuple[Line, ...], tuple[int, ...]]:
        if len(function.regions[0].blocks) != 1:
            raise Rejected
        block = function.regions[0].blocks[0]
        self._number(block.arguments)
        *ops, terminator = (view.operation for view in block.operations)
        for op in ops:
            if self._admit(op):
                step, captures = self._steps.read(op, self._admit)
                self._add(op, step, [*op.operands, *captures], len(captures))
        return tuple(self._lines), tuple(self._numbers[value] for value in terminator.operands)

    def _number(self, values: Iterable[Value]) -> None:
        for value in values:
            self._numbers[value] = len(self._numbers)

    def _add(self, op: Operation, step: Step, inputs: Sequence[Value], captures: int) -> None:
        if any(isinstance(type, str) for type in step.results):
            raise Rejected
        self._lines.append(Line(step, tuple(self._numbers[value] for value in inputs), captures))
        self._number(op.results)

    def _admit(self, op: Operation) -> bool:
        """A constant becomes a line of its own, wherever it stands."""
        if op.name != core.CONSTANT:
            if not core.is_readable(op.name, nested=True) and op.name not in core.BIT_CASTS:
                raise Rejected
            return True
        type = self._types.read(op.results[0].type)
        count = prod(type.static_shape or ()) if type else 0
        data = type and read_inline(self._bindings, op, core.CONSTANT_ATTRIBUTE, type.element, count)
        if type is None or data is None:
            raise Rejected
        self._add(op, Step(op.name, ((core.CONSTANT_DATA, bytes(data)),), (type,)), [], 0)
        return False
