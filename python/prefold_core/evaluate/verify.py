"""Computes folded trees a second time, op by op: with the dialect's reference, or else with the JIT."""

from collections.abc import Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np

from prefold_core.analysis.graph import Node, Value
from prefold_core.errors import Unfoldable
from prefold_core.evaluate.call import Compilation, Ledger, Operand
from prefold_core.evaluate.engines import JIT, ROUTINE
from prefold_core.evaluate.plan import Plan
from prefold_core.evaluate.referee import Mismatch, ask_reference
from prefold_core.evaluate.routines import call_routine
from prefold_core.numerics.lanes import load
from prefold_core.references.reference import NoAnswer
from prefold_core.tensors.tensor import Tensor, contiguous
from prefold_core.tensors.tiling import tiles
from prefold_core.tensors.uninitialised import Uninitialised

# The second computation stores every intermediate, even a splat.
_LARGEST_BYTES = 4 << 30
_TOO_LARGE = "an intermediate is over 4 GiB"


class Verdict(NamedTuple):
    """How a tree was checked."""

    is_verified: bool = True
    checkers: frozenset[str] = frozenset()
    caveat: str | None = None  # why it was not, or why not by its dialect's reference

    def after(self, earlier: "Verdict") -> "Verdict":
        """That of this op together with the tree below it."""
        worst = min(earlier, self, key=lambda verdict: (verdict.is_verified, verdict.caveat is None))
        return worst._replace(checkers=self.checkers | earlier.checkers)


def verify(plan: Plan, tensors: Mapping[Value, Tensor]) -> dict[Node, Verdict]:
    """The verdict on each tree. Raises Mismatch."""
    second = _SecondComputation(plan, {value.node for value in tensors})
    plan.workspace.run_jobs(second.operands[value].tensor for value in tensors if value in second.operands)
    verdicts = {value.node: second.verdicts[value.node] for value in tensors}
    for value, tensor in tensors.items():
        if value in second.operands:
            try:
                plan.workspace.prepare(second.operands[value].tensor)
            except Unfoldable as failure:
                verdicts[value.node] = _uncompiled(failure)
                continue
            _compare(value, tensor, second.operands[value].tensor)
    return verdicts


def _compare(value: Value, folded: Tensor, recomputed: Tensor) -> None:
    for box in tiles(folded):
        ours, theirs = (
            load(np.atleast_1d(contiguous(side.read(box))), value.type.element).bits for side in (folded, recomputed)
        )
        if (differs := ours != theirs).any():
            at = np.unravel_index(np.argmax(differs), differs.shape)
            index = [span[int(offset)] for span, offset in zip(box, at, strict=False)]
            bits = [f"0x{side[at].tobytes()[::-1].hex().upper()}" for side in (ours, theirs)]
            raise Mismatch(value.node, f"element {index} folded to {bits[0]}, but compiles to {bits[1]}")


def _uncompiled(failure: Unfoldable) -> Verdict:
    cause = failure.refusal.explanation.removeprefix("prefold cannot evaluate it: ").partition(". ")[0]
    return Verdict(False, caveat=f"the JIT cannot take it: {cause[:1].lower()}{cause[1:]}")


class _SecondComputation:
    """An op that its reference confirms passes on the first computation's values, so tolerances never add up."""

    def __init__(self, plan: Plan, roots: set[Node]) -> None:
        self._plan = plan
        self.operands: dict[Value, Operand] = {}
        self.verdicts: dict[Node, Verdict] = {}
        wanted = set(roots)
        for node in reversed(plan.graph.nodes):
            if node in wanted:
                wanted.update(value.node for value in node.constant_inputs)
        for node in filter(wanted.__contains__, plan.graph.nodes):
            below = Verdict()
            for value in node.read_inputs:
                below = self.verdicts[value.node].after(below)
            self.verdicts[node] = self._check(node).after(below) if below.is_verified else below

    def _check(self, node: Node) -> Verdict:
        plan = self._plan
        first = [plan.operands[value] for value in node.results if value in plan.operands]
        if len(first) < len(node.results):
            return Verdict(False, caveat="the shape of an intermediate is not known")
        if node.literal or all(isinstance(operand.tensor, Uninitialised) for operand in first):
            self.operands.update(zip(node.results, first, strict=True))
            return Verdict()
        inputs = (self.operands[value] for value in node.constant_inputs if value in self.operands)
        if max(operand.tensor.nbytes for operand in chain(first, inputs)) > _LARGEST_BYTES:
            return Verdict(False, caveat=_TOO_LARGE)
        caveat = None
        try:
            if reference := ask_reference(plan, node, self.operands):
                self.operands.update(zip(node.results, first, strict=True))
                return Verdict(True, frozenset([reference]))
        except NoAnswer as lack:
            caveat = str(lack)
        try:
            self.operands.update(zip(node.results, self._recomputed(node, first), strict=True))
        except Unfoldable as failure:
            return _uncompiled(failure)
        return Verdict(True, frozenset([ROUTINE if node.site else JIT]), caveat)

    def _recomputed(self, node: Node, first: list[Operand]) -> list[Operand]:
        if node.site:
            return call_routine(node, self.operands, Ledger())
        # What was compiled the first time is compiled again without LLVM's optimiser.
        shapes, optimised = [operand.tensor.shape for operand in first], JIT not in self._plan.ledgers[node].engines
        how = Compilation(1 << 62, 1 << 62, shapes, True, optimised)
        return self._plan.functions.apply(node, self.operands, how, Ledger())
