"""Finds the results that another op writes into. A constant in their place would not be writable."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from prefold_core.analysis.aliases import VIEWS, Aliases
from prefold_core.analysis.structured import partly_written_inits, skipping_inits
from prefold_core.dialects import core
from prefold_core.dialects.globals import STORES
from prefold_core.dialects.registry import dialect_of
from prefold_core.errors import Reason, Refusal
from prefold_core.ir.bindings import Operation, Value
from prefold_core.ir.steps import INDEXING_MAPS
from prefold_core.ir.types import TypeReader
from prefold_core.ir.walking import ops_named, parent_of

FILLS = frozenset([core.FILL, "tensor.splat"])
_MATERIALIZE = "bufferization.materialize_in_destination"
# The core ops outside linalg that write into an operand, with its position. A loop may write into all that it carries.
_WRITTEN_OPERAND = dict.fromkeys(core.words("insert insert_slice parallel_insert_slice scatter", "tensor."), 1) | {
    "vector.transfer_write": 1,
    _MATERIALIZE: 1,
}
_LOOPS = frozenset(["affine.for", "scf.for", "scf.forall", "scf.while"])
_BRANCHES = core.words("execute_region if index_switch", "scf.")
_READERS = STORES | {"ml_program.return", "util.return", "util.call"}

_FORCE = "To fold it anyway, mark it prefold.fold."
_FILLED = Refusal(Reason.BROADCAST, f"It fills a tensor that a run-time op may write into. {_FORCE}")


class Destination(NamedTuple):
    """Why an op stays for as long as the ops that write into its result do."""

    refusal: Refusal | None  # None for the fill that a linalg op starts from, which is not worth a report
    has_other_users: bool


OVERWRITTEN = Destination(
    Refusal(
        Reason.UNSUPPORTED,
        f"A run-time op overwrites it in place, and bufferization would not copy a constant. {_FORCE}",
    ),
    has_other_users=True,
)


def destination_of_fill(op: Operation) -> Destination | None:
    """The op is a fill, or a view of one."""
    uses = list(_uses_through_views(op.results[0]))
    writers = [user for user, position in uses if _may_write(user, position)]
    refusal = None if any(user.name.startswith("linalg.") for user in writers) else _FILLED
    return Destination(refusal, len(writers) < len(uses)) if writers else None


def overwriting_ops(root: Operation, types: TypeReader) -> list[Operation]:
    """The ops that may write into an operand without bufferization copying a constant there."""
    found, writes_all = [], dict[Hashable, bool]()
    for op in ops_named(root, {_MATERIALIZE, "linalg.generic"}):
        if op.name != _MATERIALIZE:
            key = op.attributes[INDEXING_MAPS], *op.results.types
            if key not in writes_all:
                writes_all[key] = not skipping_inits(op, types)
            if writes_all[key]:
                continue
        found.append(op)
    return found


def overwritten_values(root: Operation, types: TypeReader) -> set[Value]:
    """The values in a module that must not become constants, since bufferization would not copy those.

    Whatever may reach such a value through a view, a branch, a loop or a call counts too.
    """
    found: set[Value] = set()
    for op in overwriting_ops(root, types):
        positions = [_WRITTEN_OPERAND[op.name]] if op.name == _MATERIALIZE else partly_written_inits(op, types)
        found.update(op.operands[position] for position in positions)
    aliases = Aliases(root)
    for value in (values := list(found)):
        tensors = (each for each in aliases.behind(value) if (type := types.read(each.type)) and type.kind == "tensor")
        values += (new := set(tensors) - found)
        found |= new
    return found


def _uses_through_views(value: Value) -> Iterator[tuple[Operation, int]]:
    values = [value]
    for each in values:
        for use in each.uses:
            user, position = use.owner.operation, use.operand_number
            if position == 0 and user.name in VIEWS and user.results[0] not in values[:1]:
                values.append(user.results[0])
            elif user.name == "scf.yield" and (branch := parent_of(user)).name in _BRANCHES:
                if branch.results[position] not in values:
                    values.append(branch.results[position])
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
