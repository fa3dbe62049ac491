"""Where in a module an op stands."""

from prefold_core.dialects import core
from prefold_core.dialects.globals import FUNCTIONS
from prefold_core.dialects.registry import dialect_of
from prefold_core.ir.bindings import Operation
from prefold_core.ir.symbols import is_private
from prefold_core.ir.walking import ops_around, parent_of


def can_load_at(op: Operation) -> bool:
    """Whether a global is in reach: the op is in a function, and in no region that may run on another device."""
    around = ops_around(op)
    for outer in around:
        if outer.name in FUNCTIONS:
            return {scope.name for scope in around} == {"builtin.module"}
        if outer.name.partition(".")[0] not in core.DIALECTS and not dialect_of(outer.name):
            return False
    return False


def runs_on_every_call(op: Operation) -> bool:
    """Whether it is in the only block of a public function."""
    function = parent_of(op)
    return function.name in FUNCTIONS and not is_private(function) and len(function.regions[0].blocks) == 1
