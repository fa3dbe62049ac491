"""Folds a module that the caller holds, in the caller's own context and bindings."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from prefold.options import Path, checked_jobs, checked_options, mounted
from prefold.report import Report
from prefold_core.errors import PrefoldError
from prefold_core.ir.bindings import bindings_of
from prefold_core.ir.held import HeldProgram
from prefold_core.ir.parameters import Parameters
from prefold_core.parameters.archive import Archive
from prefold_core.policy.settings import Policy
from prefold_core.tensors.workspace import Workspace
from prefold_passes.driver import DEFAULT_PASSES, run_passes
from prefold_passes.options import Options


def fold(
    module: Any,
    *,
    passes: str | Sequence[str] = DEFAULT_PASSES,
    policy: Policy | Path = "default",
    parameters: Path | Sequence[Path] = (),
    parameter_scope: str | None = None,
    routines: Path | None = None,
    run_on: str | None = None,
    dry_run: bool = False,
    verify: bool = False,
    outline_constants: bool = False,
    alignment: int = 16,
    jobs: int | None = None,
) -> Report:
    """Fold a module in place. New resources live as long as its context.

    After an error the module is valid and means the same, but some of its trees may have been folded.
    """
    options = checked_options(
        passes,
        policy,
        alignment,
        routines,
        run_on,
        dry_run=dry_run,
        verify=verify,
        outline_constants=outline_constants,
        drawings=True,
    )
    return _fold(module, options, checked_jobs(jobs), mounted(parameters), parameter_scope)


def _fold(module: Any, options: Options, jobs: int, archive: Archive | None, scope: str | None) -> Report:
    root = module.operation
    if root.name != "builtin.module" and root.parent is not None:
        raise ValueError(f"prefold weighs all users of a constant together, so it takes a module, not a '{root.name}'")
    ir = bindings_of(root).ir
    with root.context, ir.Location.unknown(), closing(Workspace(jobs)) as workspace:
        program = HeldProgram(root, workspace)
        program.parameters = Parameters(archive, None, scope)
        return Report(*run_passes(program, options, workspace))


class FoldPass:
    """A pass for `PassManager.add`. `report` is that of its last run."""

    def __init__(self, fold: Callable[[Any], Report]) -> None:
        self.__name__ = "prefold"
        self.report: Report | None = None
        self._fold = fold

    def __repr__(self) -> str:
        # Bindings without Python passes quote this in their TypeError.
        return "<prefold pass; if these bindings have no Python passes, call prefold.fold(module) instead>"

    def __call__(self, op: Any, running_pass: Any) -> None:
        try:
            self.report = self._fold(op)
        except Exception as error:  # it must not unwind through the pass manager
            op.location.emit_error(error.cause if isinstance(error, PrefoldError) else f"prefold: {error}")
            running_pass.signal_pass_failure()


def as_pass(
    *,
    passes: str | Sequence[str] = DEFAULT_PASSES,
    policy: Policy | Path = "default",
    parameters: Path | Sequence[Path] = (),
    parameter_scope: str | None = None,
    routines: Path | None = None,
    run_on: str | None = None,
    verify: bool = False,
    outline_constants: bool = False,
    alignment: int = 16,
    jobs: int | None = None,
) -> FoldPass:
    """`fold` as a pass on a module. It needs bindings whose `PassManager.add` takes a callable."""
    switches = {"verify": verify, "outline_constants": outline_constants, "drawings": True}
    options = checked_options(passes, policy, alignment, routines, run_on, **switches)
    return FoldPass(
        partial(_fold, options=options, jobs=checked_jobs(jobs), archive=mounted(parameters), scope=parameter_scope)
    )
