"""What the users of a constant value are."""

from prefold_core.analysis.graph import Graph, Result
from prefold_core.dialects.registry import dialect_of
from prefold_core.ir.bindings import Operation
from prefold_core.ir.versions import is_linalg_contraction

_CONTRACTIONS = ("matmul", "matvec", "vecmat", "linalg.dot", "linalg.contract")


def feeds_contraction(graph: Graph, value: Result) -> bool:
    """Whether a contraction takes it as a factor."""
    uses = (use for op in graph.ops_of(value.node) for use in op.results[value.position].uses)
    return any(_is_factor(use.owner.operation, use.operand_number) for use in uses)


def _is_factor(op: Operation, position: int) -> bool:
    if dialect := dialect_of(op.name):
        return position in dialect.contractions.get(op.name, ())
    if not op.name.startswith("linalg.") or position > 1:
        return False
    return any(word in op.name for word in _CONTRACTIONS) or is_linalg_contraction(op)
