"""Folds a module that the caller holds, in the caller's own context and bindings."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

from prefold.options import checked_jobs, checked_options, mounted
from prefold.report import Report
from prefold.settings import ModuleSettings, PassSettings, taking
from prefold_core.errors import PrefoldError
from prefold_core.ir.bindings import bindings_of
from prefold_core.ir.borrowed import borrowed_program
from prefold_core.ir.parameters import Parameters
from prefold_core.tensors.workspace import Workspace
from prefold_core.workers.machine import shortages_as_errors
from prefold_passes.driver import run_passes


@taking(ModuleSettings)
def fold(settings: ModuleSettings) -> Report:
    """Fold a module in place. New resources live as long as its context.

    After an error the module is valid and means the same, but some of its trees may have been folded.
    """
    return _folder(settings, settings.dry_run)(settings.module)


@taking(PassSettings)
def as_pass(settings: PassSettings) -> "FoldPass":
    """`fold` as a pass on a module. It needs bindings whose `PassManager.add` takes a callable."""
    return FoldPass(_folder(settings, dry_run=False))


def _folder(settings: PassSettings, dry_run: bool) -> Callable[[Any], Report]:
    """Checks the settings, and reads the files that they name."""
    options = checked_options(settings, dry_run, drawings=True)
    jobs, archive = checked_jobs(settings.jobs), mounted(settings.parameters)

    def fold_module(module: Any) -> Report:
        root = module.operation
        if root.name != "builtin.module" and root.parent is not None:
            cause = "prefold weighs all users of a constant together"
            raise ValueError(f"{cause}, so it takes a module, not a '{root.name}'")
        ir = bindings_of(root).ir
        with shortages_as_errors("prefold"), root.context, ir.Location.unknown(), closing(Workspace(jobs)) as workspace:
            program = borrowed_program(root, workspace)
            program.parameters = Parameters(archive, None, settings.parameter_scope)
            return Report(*run_passes(program, options, workspace))

    return fold_module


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
