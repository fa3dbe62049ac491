"""Evaluates the constant parts of an MLIR program at compile time."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from prefold.pipeline import fold_file
    from prefold.report import Report
    from prefold_core.errors import PrefoldError, Reason
    from prefold_passes.decisions import Tree

__all__ = ["PrefoldError", "Reason", "Report", "Tree", "fold_file"]

# Loaded on first use, so that the command can set up the process before NumPy starts.
_HOMES = {
    "PrefoldError": "prefold_core.errors",
    "Reason": "prefold_core.errors",
    "Report": "prefold.report",
    "Tree": "prefold_passes.decisions",
    "fold_file": "prefold.pipeline",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'prefold' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)
