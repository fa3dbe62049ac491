"""Repeats the chosen passes until none has anything left to do."""

import gc
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module

from prefold_core.analysis.constant_reader import ConstantReader
from prefold_core.analysis.routines import Routine, Trigger
from prefold_core.errors import PrefoldError
from prefold_core.ir.program import Program
from prefold_core.rewrite.storage import Storage, inline_resources
from prefold_core.tensors.workspace import Workspace
from prefold_passes.journal import Outcome
from prefold_passes.options import Options
from prefold_passes.state import PassState

# Each is a module here, whose `run` does all that it can and says whether it changed the program.
PASSES = "fold", "simplify", "hoist", "eval-globals", "resolve-dims", "cancel-pairs", "narrow"
_DECIDING = "fold", "hoist", "eval-globals"


def run_passes(program: Program, options: Options, workspace: Workspace) -> Outcome:
    with _routines(options) as routines, _collector_paused():
        state = PassState(program, options, workspace, routines)
        if not program.blobs.is_empty():
            named = state.inspector.resources
            program.blobs.make_mortal((named.as_data | named.in_attributes) - named.perhaps)
        if program.parameters.archive or program.parameters.pack:
            ConstantReader(state.inspector).bind_globals()
        passes = [name for name in options.passes if name in _DECIDING][:1] if options.dry_run else options.passes
        due = set(passes)
        while due:
            for name in passes:
                if name in due:
                    changed = _run(name, state)
                    due = (set(passes) if changed else due) - {name}
        if options.storage is Storage.INLINE and not options.dry_run:
            inline_resources(state.inspector, workspace)
        has_settled_globals = "eval-globals" in options.passes and not options.dry_run
        keys_bound = len(program.parameters.bound) if program.parameters.archive else None
        return state.journal.outcome(has_settled_globals, keys_bound, tuple(program.warnings))


def _run(name: str, state: PassState) -> bool:
    try:
        return bool(import_module(f"prefold_passes.{name.replace('-', '_')}").run(state))
    except RecursionError:
        raise PrefoldError(
            f"{state.program.name}:0:0", f"the module is nested too deeply for the pass {name}"
        ) from None


@contextmanager
def _collector_paused() -> Iterator[None]:
    """It would scan the growing graph again and again, and find nothing."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


@contextmanager
def _routines(options: Options) -> Iterator[Mapping[Trigger, Routine]]:
    if options.manifest is None:
        yield {}
        return
    from prefold_runners.calls import open_routines

    with open_routines(options.manifest, options.run_on) as routines:
        yield routines
