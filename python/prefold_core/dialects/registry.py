"""Finds dialects by name: the built-in ones, those that a program registers, and those that packages offer."""

import pickle
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from typing import Any

from prefold_core.dialects import core
from prefold_core.dialects.dialect import Dialect, OwnTypes
from prefold_core.dialects.globals import DEFINITIONS
from prefold_core.dialects.table import Row, Table
from prefold_core.errors import PrefoldError
from prefold_core.ir.bindings import Context, Operation
from prefold_core.ir.properties import properties_text
from prefold_core.ir.types import ValueType

ENTRY_POINT_GROUP = "prefold.dialects"
_BUILT_IN = frozenset(["chlo", "stablehlo", "tm_tensor", "torch", "torch_c", "tosa"])
# Never worth a search of the installed packages.
_UPSTREAM = core.DIALECTS | {"bufferization", "builtin", "memref", "ml_program"}
_KNOWN = _BUILT_IN | _UPSTREAM

_registered: dict[str, Dialect] = {}


def register_dialect(dialect: Dialect) -> None:
    """Make a dialect's ops foldable in this process."""
    if dialect.name in _KNOWN or _registered.setdefault(dialect.name, dialect) != dialect:
        raise ValueError(f"the dialect '{dialect.name}' is already registered")
    find_dialect.cache_clear()


def is_built_in(dialect: str) -> bool:
    return dialect in _BUILT_IN


def pickled_dialects(names: Iterable[str]) -> bytes:
    """Those of the dialects that only this process knows. Empty if there are none."""
    dialects = [_registered[name] for name in names if name in _registered]
    if not dialects:
        return b""
    import cloudpickle  # their stages may be closures

    try:
        return bytes(cloudpickle.dumps(dialects))
    except (pickle.PicklingError, TypeError) as error:
        raise _not_portable(error) from None


def register_pickled(data: bytes) -> None:
    try:
        dialects = pickle.loads(data) if data else []
    except (AttributeError, ImportError) as error:
        raise _not_portable(error) from None
    for dialect in dialects:
        if dialect.name not in _registered:
            register_dialect(dialect)


def _not_portable(error: Exception) -> PrefoldError:
    cause = f"while other threads run, a registered dialect has to be pickled, which failed: {error}"
    return PrefoldError("prefold", f"{cause}; offer it as an entry point instead")


@cache
def _offered() -> dict[str, Any]:
    from importlib.metadata import entry_points  # slow

    return {point.name: point for point in entry_points(group=ENTRY_POINT_GROUP)}


@cache
def find_dialect(name: str) -> Dialect | None:
    if name in _UPSTREAM or name in _registered:
        return _registered.get(name)
    if name in _BUILT_IN:
        found: Dialect = import_module(f"prefold_core.dialects.{name}").DIALECT
        return found
    point = _offered().get(name)
    if point is None:
        return None
    try:
        found = point.load()
    except Exception as error:
        raise PrefoldError(point.value, f"cannot load the dialect '{name}': {error}") from None
    if not isinstance(found, Dialect) or found.name != name:
        raise PrefoldError(point.value, f"the entry point '{name}' is not a prefold.Dialect of that name")
    return found


def dialect_of(op_name: str) -> Dialect | None:
    return find_dialect(op_name.partition(".")[0])


def constant_attribute(op_name: str) -> str | None:
    """The attribute that holds the elements, if the op is a constant."""
    if op_name == core.CONSTANT:
        return core.CONSTANT_ATTRIBUTE
    dialect = dialect_of(op_name)
    if dialect is None:
        return None
    return dialect.attribute if op_name == dialect.constant else dialect.other_constants.get(op_name)


def data_attribute(op_name: str) -> str | None:
    """The same for a constant or a global."""
    return DEFINITIONS[op_name].value if op_name in DEFINITIONS else constant_attribute(op_name)


def as_builtin_type(text: str) -> str | None:
    dialect = dialect_of(text[1:])
    return dialect.types.as_builtin(text) if dialect and dialect.types else None


def own_types(type: ValueType) -> OwnTypes | None:
    dialect = find_dialect(type.dialect) if type.dialect else None
    return dialect.types if dialect else None


def cast_op(type: ValueType) -> str:
    """The op that gives a value this type by forgetting its static shape."""
    types = own_types(type)
    return types.cast if types else core.CAST


def needs_constant(op_name: str, position: int) -> bool:
    """Whether the op's lowering can only take this operand as a constant."""
    dialect = dialect_of(op_name)
    return bool(dialect and position in dialect.constant_operands.get(op_name, ()))


def is_pure(op_name: str) -> bool:
    dialect = dialect_of(op_name)
    return dialect.folds(op_name) if dialect else core.is_pure(op_name)


def _table_of(op: Operation) -> Table | None:
    dialect = dialect_of(op.name)
    return dialect.table if dialect else None


def shown_name(op: Operation) -> str:
    """The name by which its dialect knows the op. That of a wrapper is the name of what it wraps."""
    table = _table_of(op)
    return table.name_of(op) if table else op.name


def row_of(op: Operation) -> Row | None:
    table = _table_of(op)
    return table.row_of(op) if table else None


def may_hide_properties(op_name: str, context: Context) -> bool:
    """Built-in dialects offer all their properties as attributes."""
    return op_name.partition(".")[0] not in _KNOWN or not context.is_registered_operation(op_name)


def hidden_properties(op: Operation) -> bytes:
    """What a key for the op needs beside its attributes."""
    return properties_text(op) if may_hide_properties(op.name, op.context) else b""
