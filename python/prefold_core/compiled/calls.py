"""A call of a compiled function, which waits until its results are needed and then runs in the worker."""

import mmap
import os
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from math import prod

from prefold_core.compiled.compiler import Compiled, Function
from prefold_core.ir.bindings import Bindings
from prefold_core.lowering import scratch
from prefold_core.tensors.memory import MappedFile
from prefold_core.tensors.spill import Awaited
from prefold_core.tensors.stored import Stored
from prefold_core.tensors.stream import Placed, reserve
from prefold_core.tensors.tensor import DType, Tensor
from prefold_core.tensors.workspace import Workspace, temporary_file, temporary_storage
from prefold_core.workers.serving import Session
from prefold_core.workers.worker import Task

_ALIGNMENT = 64
_BYTES_PER_FUNCTION = 1 << 20  # that LLVM and the context keep
# The code counts its own steps, so only LLVM could spin.
_SECONDS, _SECONDS_PER_STEP = 600, 1e-6


class CompiledCall:
    is_external = False

    def __init__(
        self, bindings: Bindings, function: Function, most_steps: int, inputs: Sequence[Tensor], dtypes: Sequence[DType]
    ) -> None:
        self._bindings, self._function, self._most_steps, self.inputs = bindings, function, most_steps, inputs
        self.outputs = [
            Awaited(self, prod(shape), dtype) for shape, dtype in zip(function.results, dtypes, strict=True)
        ]

    def run(self, workspace: Workspace) -> list[Stored]:
        """The operands and results travel in one temporary file."""
        tensors = [*self.inputs, *self.outputs]
        *starts, size = accumulate((t.nbytes + -t.nbytes % _ALIGNMENT for t in tensors), initial=_ALIGNMENT)
        spans = [range(start, start + tensor.nbytes) for start, tensor in zip(starts, tensors, strict=True)]
        inputs, outputs = spans[: len(self.inputs)], spans[len(self.inputs) :]
        with temporary_storage(), temporary_file() as file:
            os.ftruncate(file.fileno(), size)
            reserve(file.fileno(), 0, size)
            workspace.write(file.fileno(), list(map(Placed, starts, self.inputs)), "evaluating")
            seconds = _SECONDS + _SECONDS_PER_STEP * min(self._most_steps, 1 << 40)
            workspace.worker.run(
                partial(_call, self._bindings, self._function, inputs, outputs, self._most_steps),
                Task("its compiled code", seconds, file.fileno()),
            )
            memory = MappedFile(file.fileno())
        return [
            workspace.store(Stored(memory, span.start, output.size, output.dtype))
            for span, output in zip(outputs, self.outputs, strict=True)
        ]


def _call(
    bindings: Bindings,
    function: Function,
    inputs: Sequence[range],
    outputs: Sequence[range],
    most_steps: int,
    session: Session,
) -> None:
    """Runs in the worker."""
    assert session.file is not None
    bindings = bindings.with_jit
    with scratch.entered(session, bindings):
        compiled = session.once(function, lambda: Compiled(bindings, function, session), _BYTES_PER_FUNCTION)
    memory = memoryview(mmap.mmap(session.file, 0))
    operands, results = ([memory[span.start : span.stop] for span in spans] for spans in (inputs, outputs))
    compiled.run(operands, results, most_steps)
