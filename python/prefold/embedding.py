"""Folds a module that the caller holds, in the caller's own context and bindings."""

from contextlib import closing
from typing import Any

from prefold.options import Path, checked_jobs, checked_options
from prefold.report import Report
from prefold_core.errors import PrefoldError
from prefold_core.ir.bindings import bindings_of
from prefold_core.ir.held import HeldProgram
from prefold_core.policy.settings import Policy
from prefold_core.tensors.workspace import Workspace
from prefold_passes import fold as fold_pass


def fold(
    module: Any,
    *,
    policy: Policy | Path = "default",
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
        policy,
        alignment,
        routines,
        run_on,
        dry_run=dry_run,
        verify=verify,
        outline_constants=outline_constants,
        drawings=True,
    )
    return _fold(module, options, checked_jobs(jobs))


def _fold(module: Any, options: fold_pass.Options, jobs: int) -> Report:
    root = module.operation
    if root.name != "builtin.module" and root.parent is not None:
        raise ValueError(f"prefold weighs all users of a constant together, so it takes a module, not a '{root.name}'")
    ir = bindings_of(root).ir
    with root.context, ir.Location.unknown(), closing(Workspace(jobs)) as workspace:
        return Report.of(fold_pass.fold(HeldProgram(root, workspace), options, workspace))


class FoldPass:
    """A pass for `PassManager.add`. `report` is that of its last run."""

    def __init__(self, options: fold_pass.Options, jobs: int) -> None:
        self.__name__ = "prefold"
        self.report: Report | None = None
        self._options, self._jobs = options, jobs

    def __repr__(self) -> str:
        # Bindings without Python passes quote this in their TypeError.
        return "<prefold pass; if these bindings have no Python passes, call prefold.fold(module) instead>"

    def __call__(self, op: Any, running_pass: Any) -> None:
        try:
            self.report = _fold(op, self._options, self._jobs)
        except Exception as error:  # it must not unwind through the pass manager
            op.location.emit_error(error.cause if isinstance(error, PrefoldError) else f"prefold: {error}")
            running_pass.signal_pass_failure()


def as_pass(
    *,
    policy: Policy | Path = "default",
    routines: Path | None = None,
    run_on: str | None = None,
    verify: bool = False,
    outline_constants: bool = False,
    alignment: int = 16,
    jobs: int | None = None,
) -> FoldPass:
    """`fold` as a pass on a module. It needs bindings whose `PassManager.add` takes a callable."""
    switches = {"verify": verify, "outline_constants": outline_constants, "drawings": True}
    return FoldPass(checked_options(policy, alignment, routines, run_on, **switches), checked_jobs(jobs))
