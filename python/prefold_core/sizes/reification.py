"""Learns an op's size rule from MLIR, by having it resolve the op's sizes in a scratch function."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from prefold_core.analysis.scratch_function import ScratchFunction
from prefold_core.dialects.registry import hidden_properties
from prefold_core.dialects.rewriting import create
from prefold_core.ir.bindings import Operation, Value
from prefold_core.ir.walking import attributes_of, operand_types, ops_inside
from prefold_core.sizes.expression import Size, apply, as_size

_RESOLVE = "resolve-shaped-type-result-dims"


class _Lesson:
    def __init__(self, op: Operation, size_of: Callable[[Value], Size]) -> None:
        ranks = [len(getattr(type, "shape", ())) if getattr(type, "has_rank", 0) else 0 for type in op.results.types]
        wanted = [
            (n, axis) for n, rank in enumerate(ranks) for axis in range(rank) if op.results[n].type.shape[axis] < 0
        ]
        self._ranks, self._sizes = ranks, dict[tuple[int, int], Size]()
        # The sizes name its arguments, so it lives as long as they do.
        with (scratch := ScratchFunction(op)):
            self._scratch, operands = scratch, [scratch.argument(value.type) for value in op.operands]
            copy = scratch.copy(op, operands)
            axes = [create(op, "arith.constant", ["index"], [], value=f"{axis} : index")[0] for _, axis in wanted]
            dims = zip(wanted, axes, strict=True)
            scratch.returns([create(op, "tensor.dim", ["index"], [copy.results[n], axis])[0] for (n, _), axis in dims])
            # Canonicalisation may inline a region, which is no part of a signature.
            function = scratch.after(_RESOLVE if len(op.regions) else f"{_RESOLVE}, canonicalize")
        if function is None:
            return
        arguments = list(function.regions[0].blocks[0].arguments)[: len(operands)]
        self._positions = {value: position for position, value in enumerate(arguments)}
        for key, value in zip(wanted, ops_inside(function)[-1].operands, strict=True):
            size = size_of(value)
            if all(atom.function or atom.value in self._positions for atom in size.atoms()):
                self._sizes[key] = size

    def __call__(self, op: Operation, operands: Sequence[Any]) -> list[Any]:
        def given(value: Value, axis: int | None) -> Any:
            operand = operands[self._positions[value]]
            return operand if axis is None else operand[axis]

        sizes = {key: size.folded(given, apply, as_size) for key, size in self._sizes.items()}
        return [[sizes.get((n, axis)) for axis in range(rank)] if rank else None for n, rank in enumerate(self._ranks)]


class Lessons:
    """One for each signature: an op's name, attributes and types."""

    def __init__(self, size_in_scratch: Callable[[], Callable[[Value], Size]]) -> None:
        self._size_in_scratch = size_in_scratch
        self._learnt: dict[Hashable, _Lesson] = {}

    def find(self, op: Operation, name: str) -> _Lesson | None:
        attributes = [entry for entry in attributes_of(op).items() if "." not in entry[0]]
        key = name, hidden_properties(op), *attributes, *operand_types(op), *op.results.types
        if key not in self._learnt:
            if not op.context.is_registered_operation(name) or len(op.successors):
                return None
            self._learnt[key] = _Lesson(op, self._size_in_scratch())
        return self._learnt[key]
