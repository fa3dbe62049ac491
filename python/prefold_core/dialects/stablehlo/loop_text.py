"""Pieces of text for the ops that prefold writes out as loops."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from prefold_core.dialects.rewriting import from_text
from prefold_core.ir.bindings import Operation, Type, Value


def names(prefix: str, count: int, mark: str = "") -> str:
    return ", ".join(f"%{prefix}{mark}{n}" for n in range(count))


def joined(types: Sequence[Type | str]) -> str:
    return ", ".join(map(str, types))


def region_call(index: int, result: str, operands: str, arguments: str, results: Sequence[Type | str]) -> str:
    """A copy of one of the op's regions, which `from_text` inlines."""
    signature = f"({arguments}) -> ({joined(results)})"
    return f'%{result}:{len(results)} = "prefold.region"({operands}) {{index = {index}}} : {signature}'


def returning(op: Operation, body: str) -> list[Value]:
    """Inline text that defines the op's results as %r."""
    return from_text(
        op, f"{body}\nfunc.return {names('r', len(op.results), '#')} : {joined(op.results.types)}", op.regions
    )


def carried(prefix: str, sources: Sequence[str]) -> str:
    return ", ".join(f"%{prefix}{n} = {source}" for n, source in enumerate(sources))


def element_at(name: str, source: str, type: Type, indices: str) -> str:
    """Read one element as a tensor of rank zero, which is what regions take."""
    element = type.element_type
    return f"""%{name}_bare = tensor.extract {source}[{indices}] : {type}
        %{name} = tensor.from_elements %{name}_bare : tensor<{element}>"""


def index_block(prefix: str, rank: int) -> str:
    """The start of the region of a `tensor.generate`."""
    return f"^element({', '.join(f'%{prefix}{axis}: index' for axis in range(rank))}):"


def index_constants(numbers: Sequence[int]) -> str:
    return "\n".join(f"%c{n} = arith.constant {n} : index" for n in sorted({0, 1, *numbers}))


class Indexing(NamedTuple):
    """How a gather or a scatter finds the operand's element for the moved one at %u0, %u1..."""

    operand_rank: int
    moved_rank: int
    window_axes: Sequence[int]  # of the moved tensor
    collapsed: Sequence[int]  # the operand's axes that windows leave out
    batching: Mapping[int, int]  # the operand's axes that go with one of the indices
    started: Sequence[int]  # the operand's axis for each entry of an index vector
    vector_axis: int  # of the indices

    @property
    def batch_axes(self) -> list[int]:
        """The moved tensor's axes that choose an index vector."""
        return [axis for axis in range(self.moved_rank) if axis not in self.window_axes]

    @property
    def windows(self) -> dict[int, int]:
        """The moved tensor's axis for each of the operand's that windows have."""
        axes = (axis for axis in range(self.operand_rank) if axis not in self.collapsed and axis not in self.batching)
        return dict(zip(axes, self.window_axes, strict=True))

    def offset(self, axis: int) -> str:
        """The index's distance from the start, along one of the operand's axes."""
        if axis in self.batching:
            return f"%u{self.batch_axes[self.batching[axis] - (self.batching[axis] > self.vector_axis)]}"
        return f"%u{self.windows[axis]}" if axis in self.windows else "%c0"

    def read_start(self, axis: int, indices: str, type: Type) -> str:
        """Defines %start0, %start1... for the axis."""
        where = [f"%u{batch}" for batch in self.batch_axes]
        if self.vector_axis < type.rank:
            where.insert(self.vector_axis, f"%c{self.started.index(axis)}")
        return f"""%word{axis} = tensor.extract {indices}[{", ".join(where)}] : {type}
            %start{axis} = arith.index_cast %word{axis} : {type.element_type} to index"""
