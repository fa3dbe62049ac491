"""Read, run the passes, write."""

import os
import sys
from contextlib import closing, nullcontext
from functools import partial

from prefold.destinations import Destinations, replaces_input
from prefold.options import checked_jobs, checked_options, mounted, policy_file
from prefold.report import Report
from prefold.run import Run
from prefold.settings import FileSettings, taking
from prefold_core.errors import PrefoldError, UsageError
from prefold_core.formats.changes import unchanged
from prefold_core.formats.output import Outputs, is_stream
from prefold_core.formats.source import Source
from prefold_core.ir.bindings import load_bindings
from prefold_core.ir.containment import CrashHandler, TrialRun
from prefold_core.ir.parameters import Parameters
from prefold_core.ir.writing import Printing
from prefold_core.parameters.pack import format_of
from prefold_core.tensors.workspace import Workspace
from prefold_core.workers.machine import shortages_as_errors


def _workspace(jobs: int, scheduler: str | None, largest_output: str) -> Workspace:
    if scheduler is None:
        return Workspace(jobs)
    if is_stream(largest_output):
        raise UsageError("workers write to the output, so with a scheduler it must be a file")
    try:
        from prefold_core.cluster.workspace import ClusterWorkspace
    except ModuleNotFoundError:
        raise PrefoldError(scheduler, "a scheduler needs Dask: pip install 'prefold[cluster]'") from None
    return ClusterWorkspace(jobs, scheduler, os.path.dirname(os.path.realpath(largest_output)))


@taking(FileSettings)
def fold_file(settings: FileSettings) -> Report:
    """Fold the module in `input`, text or bytecode, and write it to `output`. `-` is a standard stream.

    The options are those of the command. Raises PrefoldError for bad input, and ValueError for a bad option;
    every output is then as it was.
    """
    with shortages_as_errors(f"{os.fspath(settings.input)}:0:0"):
        return fold_file_within(None, settings)


def _printing(settings: FileSettings, to: Destinations, in_place: bool) -> Printing | None:
    """None for bytecode."""
    as_bytecode, longest = (
        settings.emit_bytecode or to.module.endswith(".mlirbc"),
        settings.elide_resource_strings_if_larger,
    )
    if settings.split_input_file and (as_bytecode or to.pack):
        raise UsageError("the parts of a split input can only be written as text, with no pack")
    if longest is not None and (in_place or longest < 0):
        raise UsageError("eliding resources needs a length of 0 or more, and an output other than the input")
    return None if as_bytecode else Printing(settings.print_debuginfo, settings.print_op_generic, longest)


def fold_file_within(crash_handler: CrashHandler | None, settings: FileSettings) -> Report:
    """Without a handler the process must survive MLIR's crashes, so a worker reads the ops first."""
    input, output = os.fspath(settings.input), os.fspath(settings.output)
    others = settings.report, settings.export_parameters, settings.depfile
    to = Destinations(output, *(None if path is None else os.fspath(path) for path in others))
    to.check(input)
    if settings.inline_constants and to.pack:
        raise UsageError("large constants can be inline or in a pack, but not both")
    in_place = replaces_input(output, input)
    printing, jobs = _printing(settings, to, in_place), checked_jobs(settings.jobs)
    scheduler = None if settings.dry_run else settings.scheduler
    options = checked_options(settings, settings.dry_run, drawings=str(to.report).endswith(".html"))

    # Unless the caller uses these bindings too, perhaps on another thread.
    is_ours = f"{settings.bindings}.ir" not in sys.modules
    source, archive, mlir = Source(input), mounted(settings.parameters), load_bindings(settings.bindings)
    settings_files = [os.fspath(path) for path in (policy_file(settings.policy), settings.routines) if path is not None]
    to.protect(archive.files if archive else (), "mounted")
    to.protect(settings_files, "read as settings")
    to.protect(options.manifest.files if options.manifest else (), "the code of a routine")
    with (
        mlir.without_op_classes() if is_ours else nullcontext(),
        Outputs(durable=in_place, named=scheduler is not None) as outputs,
        unchanged({source.memory: source.name, **(archive.mappings() if archive else {})}),
        closing(_workspace(jobs, scheduler, to.pack or output)) as workspace,
    ):
        new_parameters = partial(Parameters, archive, format_of(to.pack) if to.pack else None, settings.parameter_scope)
        containment = crash_handler or TrialRun(workspace)
        run = Run(mlir, options, new_parameters, containment, workspace, outputs, to, printing)
        is_split = settings.split_input_file and not source.is_bytecode
        report, failure = run.parts(source) if is_split else (run.whole(source), None)
        if failure is None:
            run.write_report(report, source.name)
            run.write_depfile([input, *settings_files, *(archive.files if archive else ())])
        elif not is_stream(output):
            raise failure
    if failure:  # as with mlir-opt, a stream has got the good parts
        raise failure
    return report
