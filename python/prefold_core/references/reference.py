"""What a dialect's reference offers, and how to find it."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import NamedTuple

from prefold_core.ir.bindings import Module
from prefold_core.tensors.tensor import Array

# Runs a module's first function, whose constants are inline, and may change the module. It has a current context of
# the default bindings. Arrays have the types of `numerics/arrays.py`. It raises NoAnswer, or may crash its process.
Evaluation = Callable[[Module, Sequence[Array]], Sequence[Array]]

# The module of this package that has each dialect's REFERENCE.
_HOMES = {"chlo": "chlo", "stablehlo": "stablehlo", "torch": "torch", "torch_c": "torch", "tosa": "tosa"}


class NoAnswer(Exception):
    """The reference lacks this case, or contradicts the specification on it. The argument says which."""


class Reference(NamedTuple):
    """An independent implementation of a dialect. Importing its module must not load the implementation."""

    name: str  # as reports call it
    is_installed: Callable[[], bool]
    package: str  # that `pip install` takes
    most_steps: int  # that it does in a few seconds: loop trips, or elements read and written
    evaluate: Evaluation
    # The same in f64, rounded once at the end, for ops on which the reference's own rounding errors can be large.
    evaluate_precisely: Evaluation | None = None


def find_reference(dialect: str) -> Reference | None:
    if dialect not in _HOMES:
        return None
    found: Reference = import_module(f"prefold_core.references.{_HOMES[dialect]}").REFERENCE
    return found
