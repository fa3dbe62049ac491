"""The ops of globals and their initializers: upstream's and IREE's."""

import re
from typing import NamedTuple

from prefold_core.formats.strings import STRING, quoted, unquoted
from prefold_core.ir.bindings import Attribute, Context, Operation

INITIALIZER_MARK = "prefold.initializer"
FUNCTIONS = frozenset(["func.func", "ml_program.func", "util.func"])
# IREE's ops that name a parameter outside any global.
PARAMETER_CONSTANTS = frozenset(["flow.tensor.constant", "stream.tensor.constant"])
EXTERN = "#ml_program.extern"
_NAMED = re.compile(rb"#(?:flow|stream)\.parameter\.named<(?:(%s)::)?(%s)(>?)" % (STRING, STRING))


class GlobalOps(NamedTuple):
    definition: str
    value: str  # the attribute with its first value
    load: str
    constant_load: str  # of a global that is not mutable
    store: str
    initializer: str
    terminator: str
    initializes_immutable: bool  # an initializer may store to a global that is not mutable


ML_PROGRAM = GlobalOps(
    "ml_program.global",
    "value",
    "ml_program.global_load",
    "ml_program.global_load_const",
    "ml_program.global_store",
    "func.func",
    "func.return",
    initializes_immutable=False,
)
UTIL = GlobalOps(
    "util.global",
    "initial_value",
    "util.global.load",
    "util.global.load",
    "util.global.store",
    "util.initializer",
    "util.return",
    initializes_immutable=True,
)
DEFINITIONS = {ops.definition: ops for ops in (ML_PROGRAM, UTIL)}
LOADS = frozenset(name for ops in DEFINITIONS.values() for name in (ops.load, ops.constant_load))
STORES = frozenset(ops.store for ops in DEFINITIONS.values())


def own_global_ops(context: Context) -> GlobalOps:
    """Those that new globals are made of."""
    try:
        context.get_dialect_descriptor("util")
    except ValueError:
        return ML_PROGRAM
    return UTIL if context.is_registered_operation(UTIL.definition) else ML_PROGRAM


def is_initializer(op: Operation) -> bool:
    return bool(op.name == UTIL.initializer or (op.name in FUNCTIONS and INITIALIZER_MARK in op.attributes))


class NamedParameter(NamedTuple):
    scope: bytes
    key: bytes
    is_whole: bool = True  # it has no settings, such as an offset

    def __str__(self) -> str:
        parts = [self.scope, self.key] if self.scope else [self.key]
        return f"#flow.parameter.named<{b'::'.join(map(quoted, parts)).decode()}>"


def named_parameter(attribute: Attribute) -> NamedParameter | None:
    """The bindings offer its parts only in print."""
    found = _NAMED.match(str(attribute).encode())
    return found and NamedParameter(unquoted(found[1] or b""), unquoted(found[2]), bool(found[3]))
