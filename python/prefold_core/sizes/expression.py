"""Symbolic sizes: polynomials in 64-bit integers. Equal ones are one object, so comparing takes no time."""

import operator
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import reduce
from itertools import count
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from prefold_core.ir.bindings import Value
from prefold_core.ir.walking import producer_of

# A longer polynomial becomes one atom, so each step along a chain takes bounded time.
_MOST_FACTORS = 12
_DEEPEST_PRINTED = 20
GROUP = "group"
_FUNCTIONS: dict[str, Callable[..., int]] = {
    "floordiv": operator.floordiv,
    "ceildiv": lambda a, b: -(-a // b),
    "min": min,
    "max": max,
    GROUP: lambda a: a,
}

T = TypeVar("T")
_interned: "WeakValueDictionary[Hashable, Any]" = WeakValueDictionary()
_serials = count()


class Atom:
    """An `index` value, one axis of a tensor, or a function of sizes."""

    __slots__ = ("__weakref__", "arguments", "axis", "function", "is_local", "serial", "value")

    def __init__(
        self, value: Value | None, axis: int | None, function: str = "", arguments: tuple["Size", ...] = ()
    ) -> None:
        self.value, self.axis, self.function, self.arguments = value, axis, function, arguments
        self.serial = next(_serials)
        self.is_local: bool = any(a.is_local for a in arguments) if value is None else producer_of(value) is not None


Product = tuple[Atom, ...]


class Size:
    """Supports `+`, `-`, `*` and `//` with sizes and ints. Sizes that are equal by algebra compare equal."""

    __slots__ = ("__weakref__", "is_local", "terms")

    def __init__(self, terms: tuple[tuple[Product, int], ...]) -> None:
        self.terms = terms  # oldest first, and the constant last
        self.is_local = any(atom.is_local for product, _ in terms for atom in product)  # it needs an op's result

    @property
    def constant(self) -> int | None:
        """Its value, if it has only one."""
        return None if self.terms and self.terms[0][0] else sum(factor for _, factor in self.terms)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, int) and self.constant == other)

    def __hash__(self) -> int:
        return id(self) if self.constant is None else hash(self.constant)

    def __add__(self, other: "Size | int") -> "Size":
        return polynomial(self.terms + as_size(other).terms)

    def __mul__(self, other: "Size | int") -> "Size":
        pairs = ((a, b) for a in self.terms for b in as_size(other).terms)
        return polynomial((tuple(sorted(p + q, key=_age)), m * n) for (p, m), (q, n) in pairs)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: "Size | int") -> "Size":
        return self + as_size(other) * -1

    def __rsub__(self, other: int) -> "Size":
        return self * -1 + other

    def __floordiv__(self, other: "Size | int") -> "Size":
        return apply("floordiv", self, as_size(other))

    def __rfloordiv__(self, other: int) -> "Size":
        return as_size(other) // self

    def __neg__(self) -> "Size":
        return self * -1

    def ceildiv(self, other: "Size | int") -> "Size":
        return apply("ceildiv", self, as_size(other))

    def evaluate(self, known: Callable[[Value, int | None], int]) -> int:
        """`known` gives the size of a tensor along an axis, or, with no axis, an `index` value."""
        return self.folded(known, lambda function, *values: _FUNCTIONS[function](*values), int)

    def folded(self, leaf: Callable[[Value, int | None], T], call: Callable[..., T], number: Callable[[int], T]) -> T:
        """The same in any arithmetic."""
        values: dict[Atom, Any] = {}

        def total(size: Size) -> Any:
            products = (reduce(operator.mul, map(values.__getitem__, p), number(n)) for p, n in size.terms)
            return reduce(operator.add, products, number(0))

        for atom in self.atoms():
            values[atom] = (
                call(atom.function, *map(total, atom.arguments)) if atom.value is None else leaf(atom.value, atom.axis)
            )
        return total(self)  # type: ignore[no-any-return]

    def atoms(self) -> Iterator[Atom]:
        """All that it is made of, each after its own parts."""
        found, sizes = set[Atom](), [self]
        for size in sizes:
            for atom in {atom for product, _ in size.terms for atom in product} - found:
                found.add(atom)
                sizes += atom.arguments
        return iter(sorted(found, key=_age))

    def __repr__(self) -> str:
        return _text(self, _DEEPEST_PRINTED)


def _age(atom: Atom) -> int:
    return atom.serial


def _text(size: Size, depth: int) -> str:
    def word(atom: Atom) -> str:
        if atom.value is None:
            parts = ", ".join(_text(argument, depth // len(size.terms) - 1) for argument in atom.arguments)
            return f"{atom.function.replace(GROUP, '')}({parts})"
        return str(atom.value.get_name()) if atom.axis is None else f"dim({atom.value.get_name()}, {atom.axis})"

    if depth < 0:
        return "..."
    terms = (" * ".join([*map(word, product), *[str(n)] * (n != 1 or not product)]) for product, n in size.terms)
    return " + ".join(terms).replace("+ -", "- ") or "0"


def polynomial(terms: Iterable[tuple[Product, int]]) -> Size:
    sums: dict[Product, int] = {}
    for product, factor in terms:
        sums[product] = (sums.get(product, 0) + factor + (1 << 63)) % (1 << 64) - (1 << 63)
    kept = [term for term in sums.items() if term[1]]
    if len(kept) > 1:
        kept.sort(key=lambda term: (not term[0], [atom.serial for atom in term[0]]))
    size = _interned.get(key := tuple(kept)) or _interned.setdefault(key, Size(key))
    return size if sum(len(product) for product, _ in kept) <= _MOST_FACTORS else _of_function(GROUP, (size,))


def as_size(size: Size | int) -> Size:
    return size if isinstance(size, Size) else polynomial([((), operator.index(size))])


def unknown(value: Value, axis: int | None = None) -> Size:
    # A new value may have the address of an erased one, so the atom takes the newest handle.
    atom = _interned.get(key := (hash(value), axis)) or _interned.setdefault(key, Atom(value, axis))
    atom.value = value
    return polynomial([((atom,), 1)])


def _of_function(function: str, arguments: tuple[Size, ...]) -> Size:
    key = function, *arguments
    atom = _interned.get(key) or _interned.setdefault(key, Atom(None, None, function, arguments))
    return polynomial([((atom,), 1)])


def apply(function: str, *arguments: Size) -> Size:
    if function == GROUP:
        return polynomial(arguments[0].terms)
    left, right = arguments
    if function in ("min", "max"):
        if left.constant is not None and right.constant is not None:
            return as_size(_FUNCTIONS[function](left.constant, right.constant))
        return left if left is right else _of_function(function, arguments)
    divisor = right.constant
    if not divisor or divisor < 0:
        return _of_function(function, arguments)
    if all(factor % divisor == 0 for product, factor in left.terms if product):
        return polynomial((product, _FUNCTIONS[function](factor, divisor)) for product, factor in left.terms)
    return _of_function(function, arguments)
