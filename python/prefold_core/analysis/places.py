"""Where in a module an op stands."""

from prefold_core.dialects import core
from prefold_core.dialects.globals import FUNCTIONS
from prefold_core.dialects.registry import dialect_of
from prefold_core.ir.bindings import Operation
from prefold_core.ir.symbols import is_private


def can_load_at(op: Operation) -> bool:
    """Whether a global is in reach: the op is in a function, and in no region that may run on another device."""
    while (op := op.parent) is not None and op.name not in FUNCTIONS:
        if op.name.partition(".")[0] not in core.DIALECTS and not dialect_of(op.name):
            return False
    if op is None or op.parent is None:
        return False
    while (op := op.parent) is not None:
        if op.name != "builtin.module":
            return False
    return True


def runs_on_every_call(op: Operation) -> bool:
    """Whether it is in the only block of a public function."""
    function = op.parent
    return function.name in FUNCTIONS and not is_private(function) and len(function.regions[0].blocks) == 1
