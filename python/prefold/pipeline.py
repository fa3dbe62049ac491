"""Read, run the passes, write."""

import os
import sys
from collections.abc import Sequence
from contextlib import closing, nullcontext
from functools import partial

from prefold.destinations import Destinations, replaces_input
from prefold.options import Path, checked_jobs, checked_options, mounted, policy_file
from prefold.report import Report
from prefold.run import Run
from prefold_core.errors import PrefoldError, UsageError
from prefold_core.formats.changes import unchanged
from prefold_core.formats.output import Outputs, is_stream
from prefold_core.formats.source import STANDARD_STREAM, Source
from prefold_core.ir.bindings import DEFAULT_NAMESPACE, load_bindings
from prefold_core.ir.parameters import Parameters
from prefold_core.ir.writing import Printing
from prefold_core.parameters.pack import format_of
from prefold_core.policy.settings import Policy
from prefold_core.tensors.stream import write_at
from prefold_core.tensors.workspace import Workspace
from prefold_passes.driver import DEFAULT_PASSES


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


def fold_file(
    input: Path,
    output: Path = STANDARD_STREAM,
    *,
    passes: str | Sequence[str] = DEFAULT_PASSES,
    policy: Policy | Path = "default",
    parameters: Path | Sequence[Path] = (),
    export_parameters: Path | None = None,
    parameter_scope: str | None = None,
    routines: Path | None = None,
    run_on: str | None = None,
    dry_run: bool = False,
    verify: bool = False,
    outline_constants: bool = False,
    emit_bytecode: bool = False,
    split_input_file: bool = False,
    print_debuginfo: bool = False,
    print_op_generic: bool = False,
    elide_resource_strings_if_larger: int | None = None,
    report: Path | None = None,
    depfile: Path | None = None,
    alignment: int = 16,
    jobs: int | None = None,
    scheduler: str | None = None,
    bindings: str = DEFAULT_NAMESPACE,
) -> Report:
    """Fold the module in `input`, text or bytecode, and write it to `output`. `-` is a standard stream.

    The options are those of the command. Raises PrefoldError for bad input, and ValueError for a bad option;
    every output is then as it was.
    """
    input, output = os.fspath(input), os.fspath(output)
    to = Destinations(output, *(None if p is None else os.fspath(p) for p in (report, export_parameters, depfile)))
    to.check(input)
    in_place, as_bytecode = replaces_input(output, input), emit_bytecode or output.endswith(".mlirbc")
    printing = Printing(print_debuginfo, print_op_generic, elide_resource_strings_if_larger)
    if split_input_file and (as_bytecode or to.pack):
        raise UsageError("the parts of a split input can only be written as text, with no pack")
    if printing.longest_resource is not None and (in_place or printing.longest_resource < 0):
        raise UsageError("eliding resources needs a length of 0 or more, and an output other than the input")
    as_html, jobs, scheduler = str(to.report).endswith(".html"), checked_jobs(jobs), None if dry_run else scheduler
    switches = {"dry_run": dry_run, "verify": verify, "outline_constants": outline_constants, "drawings": as_html}
    options = checked_options(passes, policy, alignment, routines, run_on, **switches)
    # Unless the caller uses these bindings too, perhaps on another thread.
    is_ours = f"{bindings}.ir" not in sys.modules
    source, archive, mlir = Source(input), mounted(parameters), load_bindings(bindings)
    settings = [os.fspath(path) for path in (policy_file(policy), routines) if path is not None]
    to.protect(archive.files if archive else (), "mounted")
    to.protect(settings, "read as settings")
    to.protect(options.manifest.files if options.manifest else (), "the code of a routine")
    failures: list[PrefoldError] = []

    with (
        mlir.without_op_classes() if is_ours else nullcontext(),
        Outputs(durable=in_place, named=scheduler is not None) as outputs,
        unchanged({source.memory: source.name, **(archive.mappings() if archive else {})}),
        closing(_workspace(jobs, scheduler, to.pack or output)) as workspace,
    ):
        new_parameters = partial(Parameters, archive, format_of(to.pack) if to.pack else None, parameter_scope)
        run = Run(mlir, options, new_parameters, workspace, outputs, to, None if as_bytecode else printing)
        result = run.parts(source, failures) if split_input_file and not source.is_bytecode else run.whole(source)
        if to.report is not None and not failures:
            with outputs.file(to.report) as descriptor:
                text = result.to_html(source.name) if as_html else result.to_json()
                write_at(descriptor, text.encode(errors="backslashreplace"), 0)
        if to.depfile is not None and not (failures or dry_run):
            run.write_depfile(to.depfile, [input, *settings, *(archive.files if archive else ())])
        if failures and not is_stream(output):
            raise _as_one(failures)
    if failures:  # as with mlir-opt, a stream has got the good parts
        raise _as_one(failures)
    return result


def _as_one(errors: Sequence[PrefoldError]) -> PrefoldError:
    return PrefoldError(errors[0].place, "\n".join([errors[0].cause, *map(str, errors[1:])]))
