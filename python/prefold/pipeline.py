"""Read, fold, write."""

import os
from contextlib import ExitStack, closing

from prefold.options import Path, UsageError, checked_jobs, checked_options
from prefold.report import Report
from prefold_core.formats.output import output_file
from prefold_core.formats.source import STANDARD_STREAM, Source
from prefold_core.ir.bindings import DEFAULT_NAMESPACE, load_bindings
from prefold_core.ir.reading import read_program
from prefold_core.ir.writing import write_as_bytecode, write_as_text
from prefold_core.policy.settings import Policy
from prefold_core.tensors.stream import write_at
from prefold_core.tensors.workspace import Workspace
from prefold_passes.fold import fold


def _same_file(first: str, second: str) -> bool:
    return STANDARD_STREAM not in (first, second) and os.path.realpath(first) == os.path.realpath(second)


def _check_report(report: str, input: str, output: str) -> None:
    if not report.endswith((".json", ".html")):
        raise UsageError(f"the report's name must end in .json or .html: {report}")
    if _same_file(report, input) or _same_file(report, output):
        raise UsageError(f"the report would overwrite the module {report}")


def fold_file(
    input: Path,
    output: Path = STANDARD_STREAM,
    *,
    policy: Policy | Path = "default",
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
    bindings: str = DEFAULT_NAMESPACE,
) -> Report:
    """Fold the module in `input`, text or bytecode, and write it to `output`. `-` is a standard stream.

    The options are those of the command. Raises PrefoldError for bad input, and ValueError for a bad option;
    `output` is then as it was.
    """
    input, output, report = os.fspath(input), os.fspath(output), report and os.fspath(report)
    if report is not None:
        _check_report(str(report), input, output)
    as_html, jobs = str(report).endswith(".html"), checked_jobs(jobs)
    options = checked_options(
        policy,
        alignment,
        routines,
        run_on,
        dry_run=dry_run,
        verify=verify,
        outline_constants=outline_constants,
        drawings=as_html,
    )
    source, mlir = Source(input), load_bindings(bindings)
    with ExitStack() as stack:
        stack.enter_context(mlir.context())
        workspace = stack.enter_context(closing(Workspace(jobs)))
        program = read_program(mlir, source)
        result = Report.of(fold(program, options, workspace))

        # Both files are complete before either appears.
        if report is not None:
            text = result.to_html(source.name) if as_html else result.to_json()
            write_at(stack.enter_context(output_file(str(report))), text.encode(errors="backslashreplace"), 0)
        if dry_run:
            return result
        with output_file(output, durable=_same_file(input, output)) as descriptor:
            if emit_bytecode or output.endswith(".mlirbc"):
                write_as_bytecode(program, descriptor, jobs)
            else:
                write_as_text(program, descriptor, jobs, print_debuginfo)
    return result
