"""The resolve-dims pass: replace each `tensor.dim` with an expression in the sizes at its chain's start."""

from prefold_core.rewrite.dims import resolve_dims
from prefold_passes.job import Job


def run(job: Job) -> bool:
    resolved = resolve_dims(job.program, job.types, job.is_held)
    job.rewrites["resolve-dims"] += resolved
    return resolved > 0
