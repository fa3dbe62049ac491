"""Carries a structured op's results along its reduction loops, in the loops' own order."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

import prefold_kernels as kernels
from prefold_core.dialects.core import words
from prefold_core.ir.steps import Instruction, Region
from prefold_core.numerics import scalars
from prefold_core.numerics.body import Frame, inputs_of
from prefold_core.numerics.lanes import Lanes, Op, real, rounded
from prefold_core.tensors.tensor import Shape

# These give the same bits in any order.
_ASSOCIATIVE = words("addi muli andi ori xori maxsi maxui minsi minui maximumf minimumf maxnumf minnumf", "arith.")
_PRODUCT_OF = {"arith.addf": "arith.mulf", "arith.addi": "arith.muli"}


class _Fold(NamedTuple):
    """`carried = op(carried, term)`, where a term with two factors is their product."""

    op: Op
    term: tuple[int, ...]


class Reduction:
    """Arrays have the reduction loops first, and then the others."""

    def __init__(self, body: Region, carried: Sequence[int], loops: int) -> None:
        """`carried` are the body's arguments for the results. The first `loops` axes are reduced."""
        self._body, self._carried, self._loops = body, carried, loops
        changing = set(carried)
        self.steady: list[Instruction] = []  # these do not depend on earlier trips, so they run on many at once
        self._stepwise: list[Instruction] = []
        for instruction in body.instructions:
            if changing.isdisjoint(inputs_of(instruction)):
                self.steady.append(instruction)
            else:
                self._stepwise.append(instruction)
                changing.update(instruction.results)
        self._folds = self._as_folds(changing)

    @property
    def instructions_per_trip(self) -> int:
        """How many must be run for one trip at a time."""
        return 0 if self._folds else max(1, len(self._stepwise))

    @property
    def sums_products(self) -> bool:
        return bool(self._folds) and all(_has_kernel(fold.op) for fold in self._folds)

    def _as_folds(self, changing: set[int]) -> list[_Fold]:
        updates = {instruction.results: instruction for instruction in self._stepwise}
        if len(updates) != len(self._carried):
            return []
        folds = []
        for carried, value in zip(self._carried, self._body.yields, strict=True):
            update = updates.get((value,))
            if not update or update.step.flags or len(update.operands) != 2 or carried not in update.operands:
                return []
            term = update.operands[update.operands[0] == carried]
            if term in changing or not (update.step.name in _ASSOCIATIVE or _has_kernel(Op(update.step))):
                return []
            folds.append(_Fold(Op(update.step), (term,)))
        return list(map(self._with_factors, folds))

    def _with_factors(self, fold: _Fold) -> _Fold:
        """Leave a product to the kernel, so that it never exists for all trips at once."""
        uses = Counter(value for instruction in self._body.instructions for value in inputs_of(instruction))
        for product in self.steady if _has_kernel(fold.op) and uses[fold.term[0]] == 1 else ():
            if (product.results, product.step.name) == (
                fold.term,
                _PRODUCT_OF[fold.op.step.name],
            ) and not product.step.flags:
                self.steady.remove(product)
                return fold._replace(term=product.operands)
        return fold

    def advance(self, frame: Frame, carried: list[Lanes], shape: Shape) -> list[Lanes]:
        """Take the trips of a box of this shape. `frame` has run the steady instructions on them."""
        if not self._folds:
            return self._step_through(frame, carried, shape)
        results = []
        for fold, so_far in zip(self._folds, carried, strict=True):
            terms = [frame.values[value] for value in fold.term]
            for lanes in so_far, *terms:
                fold.op.require_defined(lanes)
            results.append((self._sum if _has_kernel(fold.op) else self._halve)(fold.op, so_far, terms, shape))
        return results

    def _sum(self, op: Op, so_far: Lanes, terms: list[Lanes], shape: Shape) -> Lanes:
        is_float = op.result.is_float
        sums, left, *right = (real(lanes) if is_float else lanes.bits for lanes in (so_far, *terms))
        factors = (np.broadcast_to(factor, shape) for factor in (*(right or [np.ones(1, sums.dtype)]), left))
        sums = np.broadcast_to(sums, (1,) * self._loops + shape[self._loops :]).copy()
        kernels.add_products(next(factors), next(factors), sums.reshape(shape[self._loops :]), is_float)
        return rounded(sums, op.result) if is_float else Lanes(sums, op.result)

    def _halve(self, op: Op, so_far: Lanes, terms: list[Lanes], shape: Shape) -> Lanes:
        def combined(a: Lanes, b: Lanes) -> Lanes:
            return scalars.execute(op, [a, b])[0]

        kept = shape[self._loops :]
        rest = np.broadcast_to(terms[0].bits, shape).reshape(-1, *kept)
        while len(rest):
            if len(rest) % 2:
                so_far = combined(so_far, Lanes(rest[-1:].reshape((1,) * self._loops + kept), op.result))
            half = len(rest) // 2
            rest = combined(Lanes(rest[:half], op.result), Lanes(rest[half : 2 * half], op.result)).bits
        return so_far

    def _step_through(self, frame: Frame, carried: list[Lanes], shape: Shape) -> list[Lanes]:
        wanted = set(self._body.yields).union(*map(inputs_of, self._stepwise))
        steady = {value: lanes for value, lanes in frame.values.items() if value in wanted}
        for trip in np.ndindex(shape[: self._loops]):
            one = frame.at(trip, steady)
            one.values.update(zip(self._carried, carried, strict=True))
            one.run(self._stepwise)
            carried = [one.values[value] for value in self._body.yields]
        return carried


def _has_kernel(op: Op) -> bool:
    return op.step.name in _PRODUCT_OF and op.result.bits in (32, 64)
