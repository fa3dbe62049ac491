"""Computes folded trees a second time, op by op: with the dialect's reference, or else with the JIT."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from prefold_core.analysis.graph import Leaf, Node, Result
from prefold_core.analysis.signatures import ForwardedSignature, RoutineSignature
from prefold_core.errors import Unfoldable
from prefold_core.evaluate.call import UNLIMITED, Ledger, Operand
from prefold_core.evaluate.engines import JIT, ROUTINE
from prefold_core.evaluate.evaluator import Evaluator, Setting
from prefold_core.numerics.lanes import load
from prefold_core.planning.plan import Plan
from prefold_core.references.reference import NoAnswer
from prefold_core.tensors.tensor import Tensor, contiguous
from prefold_core.tensors.tiling import tiles
from prefold_core.tensors.uninitialised import Uninitialised
from prefold_core.verification.referee import Mismatch, Referee

# The second computation stores every intermediate, even a splat.
_LARGEST_BYTES = 4 << 30


class Check(NamedTuple):
    """How a tree was checked."""

    is_verified: bool = True
    checkers: frozenset[str] = frozenset()
    caveat: str | None = None  # why it was not, or why not by its dialect's reference

    def after(self, earlier: "Check") -> "Check":
        """That of this op together with the tree below it."""
        worst = min(earlier, self, key=lambda check: (check.is_verified, check.caveat is None))
        return worst._replace(checkers=self.checkers | earlier.checkers)


class Verifier:
    """An op that its reference confirms passes on the first computation's values, so tolerances never add up."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator, self._workspace = evaluator, evaluator.workspace
        self._referee = Referee(evaluator.workspace)

    def verify(self, plan: Plan, tensors: Mapping[Result, Tensor]) -> dict[Node, Check]:
        """The check of each tree. Raises Mismatch."""
        self._evaluator.build(_results_below(plan, tensors), plan.setting)
        second: dict[Result, Operand] = {}
        checks: dict[Node, Check] = {}
        for node in dict.fromkeys(value.node for value in _results_below(plan, tensors)):
            below = Check()
            for value in node.read_inputs:
                below = checks[value.node].after(below)
            checks[node] = self._check(plan, node, second).after(below) if below.is_verified else below
        self._workspace.run_calls(second[value].tensor for value in tensors if value in second)
        for value in filter(second.__contains__, tensors):
            try:
                self._workspace.prepare(second[value].tensor)
            except Unfoldable as failure:
                checks[value.node] = _uncompiled(failure)
                continue
            _compare(value, tensors[value], second[value].tensor)
        return checks

    def _check(self, plan: Plan, node: Node, second: dict[Result, Operand]) -> Check:
        """Adds the node's results to the `second` computation."""
        try:
            first = [Operand(self._evaluator.tensor(value), value.type.element) for value in node.results]
        except Unfoldable:
            return Check(False, caveat="an intermediate has no value")
        operands = [second.get(value) if value else None for value in node.operands]
        if isinstance(node, Leaf) or all(isinstance(operand.tensor, Uninitialised) for operand in first):
            second.update(zip(node.results, first, strict=True))
            return Check()
        if max(operand.tensor.nbytes for operand in (*first, *operands) if operand) > _LARGEST_BYTES:
            return Check(False, caveat="an intermediate is over 4 GiB")
        caveat = None
        try:
            if reference := self._referee.confirm(node, operands, first, plan.estimates[node].steps):
                second.update(zip(node.results, first, strict=True))
                return Check(True, frozenset([reference]))
        except NoAnswer as lack:
            caveat = str(lack)
        try:
            tensors, checkers = self._recomputed(plan, node, operands, first)
        except Unfoldable as failure:
            return _uncompiled(failure)
        second.update((value, Operand(t, value.type.element)) for value, t in zip(node.results, tensors, strict=True))
        return Check(True, frozenset(checkers), caveat)

    def _recomputed(
        self, plan: Plan, node: Node, operands: Sequence[Operand | None], first: Sequence[Operand]
    ) -> tuple[Sequence[Tensor], list[str]]:
        engines, use = self._evaluator.engines, Setting(plan.graph, lambda node: UNLIMITED).use(node, operands)
        if isinstance(node.signature, ForwardedSignature | RoutineSignature):
            return engines.apply(use, Ledger()), [ROUTINE] * isinstance(node.signature, RoutineSignature)
        # What was compiled the first time is compiled again without LLVM's optimiser.
        shapes, optimised = [operand.tensor.shape for operand in first], plan.engine_of([node]) != JIT
        return engines.compile(use, shapes, Ledger(), optimised, strict=False), [JIT]


def _results_below(plan: Plan, roots: Mapping[Result, Tensor]) -> list[Result]:
    """The roots and all the results that they are made from, in order."""
    wanted = {value.node for value in roots}
    for node in reversed(plan.graph.nodes):
        if node in wanted:
            wanted.update(value.node for value in node.inputs)
    return [value for node in plan.graph.nodes if node in wanted for value in node.results]


def _compare(value: Result, folded: Tensor, recomputed: Tensor) -> None:
    for box in tiles(folded):
        ours, theirs = (
            load(np.atleast_1d(contiguous(side.read(box))), value.type.element).bits for side in (folded, recomputed)
        )
        if (differs := ours != theirs).any():
            at = np.unravel_index(np.argmax(differs), differs.shape)
            index = [span[int(offset)] for span, offset in zip(box, at, strict=False)]
            bits = [f"0x{side[at].tobytes()[::-1].hex().upper()}" for side in (ours, theirs)]
            raise Mismatch(value.node, f"element {index} folded to {bits[0]}, but compiles to {bits[1]}")


def _uncompiled(failure: Unfoldable) -> Check:
    cause = failure.refusal.explanation.removeprefix("prefold cannot evaluate it: ").partition(". ")[0]
    return Check(False, caveat=f"the JIT cannot take it: {cause[:1].lower()}{cause[1:]}")
