"""Pieces of text for the ops that become `scf`, since the stock lowering has none of them."""

from collections.abc import Sequence

from prefold_core.dialects.rewriting import from_text
from prefold_core.ir.bindings import Operation, Type, Value


def names(prefix: str, count: int, mark: str = "") -> str:
    return ", ".join(f"%{prefix}{mark}{n}" for n in range(count))


def joined(types: Sequence[Type]) -> str:
    return ", ".join(map(str, types))


def region_call(index: int, result: str, operands: str, arguments: str, results: Sequence[Type]) -> str:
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


def index_constants(numbers: Sequence[int]) -> str:
    return "\n".join(f"%c{n} = arith.constant {n} : index" for n in sorted({0, 1, *numbers}))
