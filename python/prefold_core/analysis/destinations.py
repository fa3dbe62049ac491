"""Finds the results that another op writes into. A constant in their place would not be writable."""

from collections.abc import Iterator
from typing import NamedTuple

from prefold_core.analysis.structured import partly_written_inits
from prefold_core.dialects import core
from prefold_core.dialects.globals import STORES
from prefold_core.dialects.registry import dialect_of
from prefold_core.errors import Reason, Refusal
from prefold_core.ir.bindings import Operation, Value
from prefold_core.ir.types import TypeReader

FILLS = frozenset([core.FILL, "tensor.splat"])
# Each result shares its memory with the first operand.
_VIEWS = core.words("cast collapse_shape expand_shape extract_slice reshape", "tensor.")
_MATERIALIZE = "bufferization.materialize_in_destination"
# The core ops outside linalg that write into an operand, with its position. A loop may write into all that it carries.
_WRITTEN_OPERAND = dict.fromkeys(core.words("insert insert_slice parallel_insert_slice scatter", "tensor."), 1) | {
    "vector.transfer_write": 1,
    _MATERIALIZE: 1,
}
_LOOPS = frozenset(["affine.for", "scf.for", "scf.forall", "scf.while"])
_READERS = STORES | {"ml_program.return", "util.return", "util.call"}

_FORCE = "To fold it anyway, mark it prefold.fold."
_FILLED = Refusal(Reason.BROADCAST, f"It fills a tensor that a run-time op may write into. {_FORCE}")
_OVERWRITTEN = Refusal(
    Reason.UNSUPPORTED, f"A run-time op overwrites it in place, and bufferization would not copy a constant. {_FORCE}"
)


class Destination(NamedTuple):
    """Why an op stays for as long as the ops that write into its result do."""

    refusal: Refusal | None  # None for the fill that a linalg op starts from, which is not worth a report
    has_other_users: bool


def destination_of(op: Operation, is_fill: bool, types: TypeReader) -> Destination | None:
    """`is_fill` also holds for a view of a fill."""
    uses = [use for result in op.results for use in _uses_through_views(result)]
    if is_fill:
        writers = [(user, position) for user, position in uses if _may_write(user, position)]
        refusal = None if any(user.name.startswith("linalg.") for user, _ in writers) else _FILLED
    else:
        writers = [(user, position) for user, position in uses if _needs_writable(user, position, types)]
        refusal = _OVERWRITTEN
    return Destination(refusal, len(writers) < len(uses)) if writers else None


def must_be_writable(value: Value, types: TypeReader) -> bool:
    return any(_needs_writable(user, position, types) for user, position in _uses_through_views(value))


def is_view(name: str) -> bool:
    return name in _VIEWS


def _uses_through_views(value: Value) -> Iterator[tuple[Operation, int]]:
    values = [value]
    for each in values:
        for use in each.uses:
            user, position = use.owner.operation, use.operand_number
            if position == 0 and user.name in _VIEWS and user.results[0] not in values[:1]:
                values.append(user.results[0])
            else:
                yield user, position


def _is_init(user: Operation, position: int) -> bool:
    first = core.first_init(user.name, len(user.operands), len(user.results))
    return bool(first <= position < first + len(user.results))


def _may_write(user: Operation, position: int) -> bool:
    name = user.name
    if name in _WRITTEN_OPERAND:
        return position == _WRITTEN_OPERAND[name]
    if name.startswith("linalg."):
        return _is_init(user, position)
    if name.startswith("tm_tensor."):
        return position >= len(user.operands) - len(user.results)
    is_known = name.partition(".")[0] in core.DIALECTS or name in _READERS
    dialect = dialect_of(name)
    return name in _LOOPS or not (is_known or (dialect and (dialect.table or dialect.folds(name))))


def _needs_writable(user: Operation, position: int, types: TypeReader) -> bool:
    if user.name == _MATERIALIZE:
        return position == _WRITTEN_OPERAND[_MATERIALIZE]
    is_init = user.name.startswith("linalg.") and _is_init(user, position)
    return is_init and position in partly_written_inits(user, types)
