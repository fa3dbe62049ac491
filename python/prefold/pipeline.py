"""Read, run the passes, write."""

import os
from collections.abc import Sequence
from contextlib import closing

from prefold.options import Path, UsageError, checked_jobs, checked_options, mounted
from prefold.report import Report
from prefold_core.errors import PrefoldError
from prefold_core.formats.output import Outputs, is_stream
from prefold_core.formats.source import STANDARD_STREAM, Source
from prefold_core.ir.bindings import DEFAULT_NAMESPACE, load_bindings
from prefold_core.ir.parameters import Parameters
from prefold_core.ir.reading import read_program
from prefold_core.ir.writing import write_as_bytecode, write_as_text
from prefold_core.parameters.pack import SUFFIXES, format_of
from prefold_core.policy.settings import Policy
from prefold_core.tensors.stream import write_at
from prefold_core.tensors.workspace import Workspace
from prefold_passes.driver import DEFAULT_PASSES, run_passes


def _same_file(first: str, second: str) -> bool:
    if STANDARD_STREAM in (first, second):
        return False
    both_exist = os.path.exists(first) and os.path.exists(second)
    return os.path.samefile(first, second) if both_exist else os.path.realpath(first) == os.path.realpath(second)


def _check_names(input: str, output: str, report: str | None, pack: str | None) -> None:
    if report is not None and not report.endswith((".json", ".html")):
        raise UsageError(f"the report's name must end in .json or .html: {report}")
    if pack is not None and not pack.endswith(SUFFIXES):
        raise UsageError(f"the pack's name must end in {' or '.join(SUFFIXES)}: {pack}")
    for noun, path in ("report", report), ("pack", pack):
        if path is not None and (_same_file(path, input) or _same_file(path, output)):
            raise UsageError(f"the {noun} would overwrite the module {path}")


def _protect(archives: Sequence[str], outputs: Sequence[str | None]) -> None:
    for path in filter(None, outputs):
        if any(_same_file(path, archive) for archive in archives):
            raise PrefoldError(f"{path}:0:0", "this file is mounted, and is never overwritten; choose another name")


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
    print_debuginfo: bool = False,
    report: Path | None = None,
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
    report, pack = (None if path is None else os.fspath(path) for path in (report, export_parameters))
    _check_names(input, output, report, pack)
    as_html, jobs, scheduler = str(report).endswith(".html"), checked_jobs(jobs), None if dry_run else scheduler
    switches = {"dry_run": dry_run, "verify": verify, "outline_constants": outline_constants, "drawings": as_html}
    options = checked_options(passes, policy, alignment, routines, run_on, **switches)
    source, archive, mlir = Source(input), mounted(parameters), load_bindings(bindings)
    _protect(archive.files if archive else (), [output, report, pack])
    with mlir.context(), closing(_workspace(jobs, scheduler, pack or output)) as workspace:
        program = read_program(mlir, source)
        program.parameters = Parameters(archive, format_of(pack) if pack else None, parameter_scope)
        result = Report(*run_passes(program, options, workspace))
        with Outputs(durable=_same_file(input, output), named=scheduler is not None) as outputs:
            if report is not None:
                text = result.to_html(source.name) if as_html else result.to_json()
                with outputs.file(report) as descriptor:
                    write_at(descriptor, text.encode(errors="backslashreplace"), 0)
            if dry_run:
                return result
            if pack is not None:
                from prefold_passes.export import exported

                pieces = exported(program, options, pack)
                with outputs.file(pack) as descriptor:
                    pieces.write(descriptor, workspace)
            with outputs.file(output) as descriptor:
                if emit_bytecode or output.endswith(".mlirbc"):
                    write_as_bytecode(program, descriptor, workspace)
                else:
                    write_as_text(program, descriptor, workspace, print_debuginfo)
    return result
