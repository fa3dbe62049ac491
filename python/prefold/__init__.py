"""Evaluates the constant parts of an MLIR program at compile time."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from prefold.embedding import as_pass, fold
    from prefold.evaluation import evaluate
    from prefold.pipeline import fold_file
    from prefold.report import Report
    from prefold_core.analysis.marks import Filter
    from prefold_core.dialects.dialect import Dialect
    from prefold_core.dialects.registry import register_dialect
    from prefold_core.dialects.rewriting import from_text, rewriting
    from prefold_core.errors import PrefoldError, Reason, Unfoldable
    from prefold_core.policy.candidate import Candidate
    from prefold_core.policy.settings import Policy
    from prefold_core.sizes.analysis import Sizes
    from prefold_core.sizes.expression import Size
    from prefold_core.sizes.rules import register_size_rule
    from prefold_passes.journal import TreeRecord as Tree
    from prefold_runners.build import include_folder

__version__ = "0.2.0"

__all__ = [
    "Candidate",
    "Dialect",
    "Filter",
    "Policy",
    "PrefoldError",
    "Reason",
    "Report",
    "Size",
    "Sizes",
    "Tree",
    "Unfoldable",
    "as_pass",
    "evaluate",
    "fold",
    "fold_file",
    "from_text",
    "include_folder",
    "register_dialect",
    "register_size_rule",
    "rewriting",
]

# Loaded on first use, so that the command can set up the process before NumPy starts.
_HOMES = {
    "Candidate": "prefold_core.policy.candidate",
    "Dialect": "prefold_core.dialects.dialect",
    "Filter": "prefold_core.analysis.marks",
    "Policy": "prefold_core.policy.settings",
    "PrefoldError": "prefold_core.errors",
    "Reason": "prefold_core.errors",
    "Report": "prefold.report",
    "Size": "prefold_core.sizes.expression",
    "Sizes": "prefold_core.sizes.analysis",
    "Tree": "prefold_passes.journal",
    "Unfoldable": "prefold_core.errors",
    "as_pass": "prefold.embedding",
    "evaluate": "prefold.evaluation",
    "fold": "prefold.embedding",
    "fold_file": "prefold.pipeline",
    "from_text": "prefold_core.dialects.rewriting",
    "include_folder": "prefold_runners.build",
    "register_dialect": "prefold_core.dialects.registry",
    "register_size_rule": "prefold_core.sizes.rules",
    "rewriting": "prefold_core.dialects.rewriting",
}
_INNER_NAMES = {"Tree": "TreeRecord"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'prefold' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), _INNER_NAMES.get(name, name))
