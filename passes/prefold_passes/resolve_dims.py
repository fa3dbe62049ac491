"""The resolve-dims pass: replace each `tensor.dim` with an expression in the sizes at its chain's start."""

from prefold_core.transforms.dims.resolving import resolve_dims
from prefold_passes.state import PassState


def run(state: PassState) -> bool:
    resolved = resolve_dims(state.inspector, state.marks.keeps)
    state.rewrites["resolve-dims"] += resolved
    return resolved > 0
