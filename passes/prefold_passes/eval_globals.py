"""The eval-globals pass: fold what initializers store, and make it the globals' own value."""

from prefold_core.transforms.load_time.initializers import settle_globals
from prefold_passes.fold import fold_trees
from prefold_passes.state import PassState


def run(state: PassState) -> bool:
    # What a global holds is stored at run time in any case, so nothing about it is free.
    policy = state.options.policy._replace(broadcast=False, view=False, layout=False, load_time=())
    changed = False
    while True:
        changed |= fold_trees(state, "eval-globals", policy, only_initializers=True)
        if state.options.dry_run or not settle_globals(state.inspector):
            return changed
        changed = True
