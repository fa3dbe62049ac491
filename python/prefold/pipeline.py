"""Read, fold, write."""

import os
from contextlib import ExitStack, closing

from prefold.report import Report
from prefold_core.formats.output import output_file
from prefold_core.formats.resources import alignment_fault
from prefold_core.formats.source import STANDARD_STREAM, Source
from prefold_core.ir.bindings import DEFAULT_NAMESPACE, load_bindings
from prefold_core.ir.reading import read_program
from prefold_core.ir.writing import write_as_bytecode, write_as_text
from prefold_core.policy.settings import PRESETS
from prefold_core.tensors.stream import write_at
from prefold_core.tensors.threads import available_cores
from prefold_core.tensors.workspace import Workspace
from prefold_passes.fold import fold as run_fold

Path = str | os.PathLike[str]


class UsageError(ValueError):
    """An option's value is wrong, whatever the module."""


def _same_file(first: str, second: str) -> bool:
    return STANDARD_STREAM not in (first, second) and os.path.realpath(first) == os.path.realpath(second)


def _check_options(policy: str, jobs: int | None, alignment: int) -> None:
    if policy not in PRESETS:
        raise UsageError(f"there is no policy '{policy}'; choose from {', '.join(PRESETS)}")
    if jobs is not None and jobs < 1:
        raise UsageError("jobs must be at least 1")
    if fault := alignment_fault(alignment):
        raise UsageError(fault)


def _check_report(report: str, input: str, output: str) -> None:
    if not report.endswith(".json"):
        raise UsageError(f"the report's name must end in .json: {report}")
    if _same_file(report, input) or _same_file(report, output):
        raise UsageError(f"the report would overwrite the module {report}")


def fold_file(
    input: Path,
    output: Path,
    *,
    policy: str = "default",
    verify: bool = False,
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
    input, output = os.fspath(input), os.fspath(output)
    _check_options(policy, jobs, alignment)
    if report is not None:
        _check_report(os.fspath(report), input, output)
    source, mlir = Source(input), load_bindings(bindings)
    with ExitStack() as stack:
        stack.enter_context(mlir.context())
        workspace = stack.enter_context(closing(Workspace(jobs or available_cores())))
        program = read_program(mlir, source)
        outcome = run_fold(program, PRESETS[policy], alignment, verify, workspace)
        result = Report(outcome.folded + outcome.kept, outcome.bytes_before, outcome.bytes_after)

        # Both files are complete before either appears.
        if report is not None:
            write_at(stack.enter_context(output_file(os.fspath(report))), result.to_json().encode(), 0)
        with output_file(output, durable=_same_file(input, output)) as descriptor:
            if emit_bytecode or output.endswith(".mlirbc"):
                write_as_bytecode(program, descriptor, workspace.jobs)
            else:
                write_as_text(program, descriptor, workspace.jobs, print_debuginfo)
    return result
