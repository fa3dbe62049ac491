"""Calls of compiled functions, which wait until their results are needed and then run in one worker."""

from collections.abc import Sequence
from functools import partial
from math import prod

from prefold_core.compiled.compiler import Function, compiled
from prefold_core.errors import Refusal, Unfoldable
from prefold_core.ir.bindings import Bindings
from prefold_core.tensors.spill import Awaited
from prefold_core.tensors.stored import Hex, Stored
from prefold_core.tensors.stream import simplest
from prefold_core.tensors.tensor import DType, Tensor
from prefold_core.tensors.worker import Abandon, run_in_worker
from prefold_core.tensors.workspace import Workspace


class CompiledCall:
    is_external = False

    def __init__(
        self, bindings: Bindings, function: Function, most_steps: int, inputs: Sequence[Tensor], dtypes: Sequence[DType]
    ) -> None:
        self._bindings, self._function, self._most_steps, self.inputs = bindings, function, most_steps, inputs
        self.outputs = [
            Awaited(self, prod(shape), dtype) for shape, dtype in zip(function.results, dtypes, strict=True)
        ]
        self._stored: list[Stored] = []

    def run_all(self, jobs: Sequence["CompiledCall"], workspace: Workspace) -> None:
        """The worker also computes whatever lies between two calls, so that a chain of them needs only one."""
        for job in jobs:
            job._stored = [workspace.shared(output.size, output.dtype) for output in job.outputs]
        in_worker = Workspace(workspace.jobs)
        outcomes = run_in_worker([partial(job._run, in_worker) for job in jobs])
        for job, outcome in zip(jobs, outcomes, strict=True):
            job._finish(outcome)

    def _finish(self, failure: Refusal | None) -> None:
        for output, stored in zip(self.outputs, self._stored, strict=True):
            output.failure = failure
            if not failure:
                output.settle(stored)

    def _run(self, workspace: Workspace, abandon: Abandon) -> None:
        try:
            inputs = [_in_one_piece(tensor, workspace) for tensor in self.inputs]
            outputs = [memoryview(s.memory.buffer)[s.offset : s.offset + s.nbytes] for s in self._stored]
            addresses = [tensor.address() for tensor in inputs]
            compiled(self._bindings, self._function, abandon).run(addresses, outputs, self._most_steps)
        except Unfoldable as failure:
            self._finish(failure.refusal)
            raise
        self._finish(None)


def _in_one_piece(tensor: Tensor, workspace: Workspace) -> Stored:
    workspace.prepare(tensor)
    flat = simplest(tensor)
    if isinstance(flat, Stored) and not isinstance(flat, Hex) and flat.address() % flat.dtype.itemsize == 0:
        return flat
    return workspace.store(flat)
