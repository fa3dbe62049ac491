"""Evaluates the constant parts of an MLIR program at compile time."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from prefold.evaluation import evaluate
    from prefold.pipeline import fold_file
    from prefold.report import Report
    from prefold_core.dialects.dialect import Dialect
    from prefold_core.dialects.registry import register_dialect
    from prefold_core.dialects.rewriting import from_text, rewriting
    from prefold_core.errors import PrefoldError, Reason, Unfoldable
    from prefold_passes.decisions import Tree

__all__ = [
    "Dialect",
    "PrefoldError",
    "Reason",
    "Report",
    "Tree",
    "Unfoldable",
    "evaluate",
    "fold_file",
    "from_text",
    "register_dialect",
    "rewriting",
]

# Loaded on first use, so that the command can set up the process before NumPy starts.
_HOMES = {
    "Dialect": "prefold_core.dialects.dialect",
    "PrefoldError": "prefold_core.errors",
    "Reason": "prefold_core.errors",
    "Report": "prefold.report",
    "Tree": "prefold_passes.decisions",
    "Unfoldable": "prefold_core.errors",
    "evaluate": "prefold.evaluation",
    "fold_file": "prefold.pipeline",
    "from_text": "prefold_core.dialects.rewriting",
    "register_dialect": "prefold_core.dialects.registry",
    "rewriting": "prefold_core.dialects.rewriting",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'prefold' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)
