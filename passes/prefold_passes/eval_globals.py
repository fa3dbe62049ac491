"""The eval-globals pass: fold what initializers store, and make it the globals' own value."""

from prefold_core.rewrite.initializers import initializers, settle_globals
from prefold_passes.fold import fold_trees
from prefold_passes.job import Job


def run(job: Job) -> bool:
    # What a global holds is stored at run time in any case, so nothing about it is free.
    policy = job.options.policy._replace(broadcast=False, view=False, layout=False, load_time=())
    changed = False
    while True:
        changed |= fold_trees(job, "eval-globals", policy, only_initializers=True)
        if job.options.dry_run or not initializers(job.program) or not settle_globals(job.program, job.types):
            return changed
        changed = True
