"""Computes folded trees a second time, op by op with the JIT, and compares the bits."""

from collections.abc import Mapping
from itertools import chain

import numpy as np

from prefold_core.analysis.graph import Node, Value
from prefold_core.errors import Unfoldable
from prefold_core.evaluate.call import Compilation, Ledger, Operand
from prefold_core.evaluate.engines import JIT
from prefold_core.evaluate.plan import Plan
from prefold_core.evaluate.routines import call_routine
from prefold_core.numerics.lanes import load
from prefold_core.tensors.tensor import Index, Tensor, contiguous
from prefold_core.tensors.tiling import tiles
from prefold_core.tensors.uninitialised import Uninitialised

# The second computation stores every intermediate, even a splat.
_LARGEST_BYTES = 4 << 30


class Mismatch(Exception):
    def __init__(self, value: Value, index: Index, folded: bytes, recomputed: bytes) -> None:
        bits = [f"0x{data[::-1].hex().upper()}" for data in (folded, recomputed)]
        super().__init__(f"--verify failed: element {list(index)} folded to {bits[0]}, but compiles to {bits[1]}")
        self.value = value


def verify(plan: Plan, tensors: Mapping[Value, Tensor]) -> set[Node]:
    """The trees that were recomputed. Raises Mismatch."""
    second = _recomputed(plan, {value.node for value in tensors})
    plan.workspace.run_jobs(second[value].tensor for value in tensors if value in second)
    unverified = set()
    for value, tensor in tensors.items():
        try:
            plan.workspace.prepare(second[value].tensor)
        except (KeyError, Unfoldable):
            unverified.add(value.node)
            continue
        for box in tiles(tensor):
            ours, theirs = (
                load(np.atleast_1d(contiguous(side.read(box))), value.type.element).bits
                for side in (tensor, second[value].tensor)
            )
            if (differs := ours != theirs).any():
                at = np.unravel_index(np.argmax(differs), differs.shape)
                index = tuple(span[int(offset)] for span, offset in zip(box, at, strict=False))
                raise Mismatch(value, index, ours[at].tobytes(), theirs[at].tobytes())
    return {value.node for value in tensors} - unverified


def _recomputed(plan: Plan, roots: set[Node]) -> dict[Value, Operand]:
    wanted = set(roots)
    for node in reversed(plan.graph.nodes):
        if node in wanted:
            wanted.update(value.node for value in node.constant_inputs)
    second: dict[Value, Operand] = {}
    for node in plan.graph.nodes:
        first = [plan.operands[value] for value in node.results if value in plan.operands]
        if node not in wanted or len(first) < len(node.results):
            continue
        if node.literal or all(isinstance(operand.tensor, Uninitialised) for operand in first):
            second.update(zip(node.results, first, strict=True))
            continue
        inputs = (second[value] for value in node.constant_inputs if value in second)
        if max(operand.tensor.nbytes for operand in chain(first, inputs)) > _LARGEST_BYTES:
            continue
        # What was compiled the first time is compiled again without LLVM's optimiser.
        shapes, optimised = [operand.tensor.shape for operand in first], JIT not in plan.ledgers[node].engines
        try:
            how = Compilation(1 << 62, 1 << 62, shapes, True, optimised)
            again = (
                call_routine(node, second, Ledger()) if node.site else plan.functions.apply(node, second, how, Ledger())
            )
        except Unfoldable:
            continue
        second.update(zip(node.results, again, strict=True))
    return second
