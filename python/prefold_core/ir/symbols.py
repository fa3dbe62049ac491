"""Ops that define symbols."""

from collections.abc import Callable
from itertools import count

from prefold_core.ir.bindings import Operation

Symbol = tuple[Operation, str]  # a module, and a name in it


def symbol_name(op: Operation) -> str:
    return str(op.attributes["sym_name"].value)


def is_private(op: Operation) -> bool:
    return "sym_visibility" in op.attributes and op.attributes["sym_visibility"].value == "private"


def unused_name(stem: str, is_taken: Callable[[str], bool], longest: int = 255) -> str:
    """`longest` counts bytes."""
    for number in count(1):
        suffix = f"_{number}" * (number > 1)
        name = stem.encode()[: longest - len(suffix)].decode(errors="ignore") + suffix
        if not is_taken(name):
            break
    return name
