"""Admission tables: the ops, types and attribute values on which a dialect's reference has agreed with its lowering."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from prefold_core.dialects.rewriting import Rule, apply_rules
from prefold_core.ir.bindings import Module, Operation
from prefold_core.ir.properties import properties_of
from prefold_core.ir.types import TypeReader

# In the place of an attribute's allowed values.
ANY = None

# Says what about an op is not admitted, in words that follow its name: "with a negative step". None admits it.
Limit = Callable[[Operation], str | None]


class Tolerance(NamedTuple):
    """How far a float result may lie from the reference's, where the definition leaves that open.

    Integers, infinities and NaNs must always agree. A NaN's sign and payload are free.
    """

    ulps: float = 0
    # A result below this magnitude gets the tolerance of this one, since the reference cancels terms of that size.
    floor: float = 0
    # The op adds terms in an open order. The ULPs are then those of its result on the operands' magnitudes.
    sums: bool = False
    signed_zeros: bool = True


EXACT = Tolerance()


class Row(NamedTuple):
    """One op that folds."""

    name: str  # in full, with its overload
    types: frozenset[str]  # the element types that its operands and results may have
    # Each attribute that it may have, with the allowed values as MLIR prints them.
    attributes: Mapping[str, Collection[str] | None] = {}
    limits: Sequence[Limit] = ()  # on anything else, such as scalar operands or a mix of types
    correction: Rule | None = None  # rewrites the op into ones that lower to its definition
    tolerance: Tolerance = EXACT

    def objection(self, op: Operation, types: TypeReader) -> str | None:
        """What about the op this row does not admit."""
        for value in (*op.operands, *op.results):
            type = types.read(value.type)
            if type and type.element.name not in self.types:
                return f"on {type.element.name}"
        for name, value in properties_of(op).items():
            allowed = self.attributes.get(name, ())
            if allowed is not ANY and str(value) not in allowed:
                return f"with {name} = {str(value)[:80]}"
        return next(filter(None, (limit(op) for limit in self.limits)), None)


class Table(Mapping[str, Row]):
    """A dialect's rows, by name."""

    def __init__(self, rows: Iterable[Row], name_of: Callable[[Operation], str] = attrgetter("name")) -> None:
        """`name_of` gives the name of an op's row, for a dialect in which one op stands for many."""
        self.name_of = name_of
        self._rows: dict[str, Row] = {}
        for row in rows:
            if self._rows.setdefault(row.name, row) is not row:
                raise ValueError(f"'{row.name}' has two rows")

    def __getitem__(self, name: str) -> Row:
        return self._rows[name]

    def __contains__(self, name: object) -> bool:
        return name in self._rows

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def row_of(self, op: Operation) -> Row | None:
        return self._rows.get(self.name_of(op))

    def correct(self, module: Module) -> None:
        """The lowering stage that applies the rows' corrections. Ops that a correction makes are not corrected."""
        apply_rules(module, self._correction_of)

    def _correction_of(self, op: Operation) -> Rule | None:
        row = self.row_of(op)
        return row.correction if row else None


def rows(names: Iterable[str], like: Row) -> list[Row]:
    """Rows that differ only in their names."""
    return [like._replace(name=name) for name in sorted(names)]
