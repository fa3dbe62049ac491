"""Finds a value for a size: one that exists and dominates, or else a plan for the fewest new ops."""

from typing import NamedTuple

from prefold_core.dialects import core
from prefold_core.ir.bindings import Location, Operation, Value, bindings_of
from prefold_core.sizes.expression import GROUP, Size, as_size, polynomial

_FUNCTIONS = {"floordiv": "arith.floordivsi", "ceildiv": "arith.ceildivsi", "min": "arith.minsi", "max": "arith.maxsi"}


class Planned:
    """An op that is made only if something that stays needs it."""

    __slots__ = ("before", "location", "name", "number", "operands", "value")

    def __init__(
        self, name: str, operands: "list[Planned | Value]", number: int | None, before: Operation, location: Location
    ) -> None:
        self.name, self.operands, self.number, self.before, self.location = name, operands, number, before, location
        self.value: Value | None = None


def realised(root: "Planned | Value") -> Value:
    if not isinstance(root, Planned):
        return root
    stack = [root]
    while root.value is None:
        plan = stack[-1]
        missing = [operand for operand in plan.operands if isinstance(operand, Planned) and operand.value is None]
        if missing:
            stack.append(missing[0])
            continue
        ir = bindings_of(plan.before).ir
        index, operands = ir.IndexType.get(), [realised(operand) for operand in plan.operands]
        attributes = {} if plan.number is None else {core.CONSTANT_ATTRIBUTE: ir.IntegerAttr.get(index, plan.number)}
        position = ir.InsertionPoint(plan.before)
        plan.value = ir.Operation.create(
            plan.name, [index], operands, attributes, loc=plan.location, ip=position
        ).results[0]
        stack.pop()
    return root.value


class Scope:
    """A block that dominates the place where the walk is."""

    def __init__(self, floor: int) -> None:
        self.floor = floor  # the outermost scope whose values are sure to be visible here
        self.op: Operation  # that the walk is at or inside
        self.sizes: list[Size] = []


class _Available(NamedTuple):
    value: "Planned | Value"
    level: int


class SizeValues:
    def __init__(self) -> None:
        self.scopes: list[Scope] = []
        self.levels: dict[Value, int] = {}  # of the scope that defines each value
        self._available: dict[Size, list[_Available]] = {}
        self.may_repeat = False  # a new op may dominate an equal one in a scope that the walk has left

    def leave(self, depth: int) -> None:
        while len(self.scopes) > depth:
            for size in self.scopes.pop().sizes:
                self._available[size].pop()

    def find(self, size: Size) -> _Available | None:
        available = self._available.get(size)
        return available[-1] if available and available[-1].level >= self.scopes[-1].floor else None

    def offer(self, size: Size, value: "Planned | Value", level: int) -> None:
        """Record a value for a size that `find` does not find."""
        self._available.setdefault(size, []).append(_Available(value, level))
        self.scopes[level].sizes.append(size)

    def value(self, root: Size, location: Location) -> "Planned | Value":
        stack = [root]
        while not (found := self.find(root)):
            name, parts, tensor = _last_step(size := stack[-1])
            if missing := [part for part in parts if not self.find(part)]:
                stack.append(missing[0])
                continue
            available = [available for available in map(self.find, parts) if available]
            available[:0] = (
                [] if tensor is None else [_Available(tensor, self.levels.get(tensor, len(self.scopes) - 1))]
            )
            # As far out as its operands allow, so that more can reuse it; but a division stays behind its guard.
            may_trap = "div" in name and (parts[1].constant or 0) <= 0
            level = (
                len(self.scopes) - 1 if may_trap else max([self.scopes[-1].floor, *(each.level for each in available)])
            )
            operands = [each.value for each in available]
            value = Planned(name, operands, size.constant, self.scopes[level].op, location) if name else operands[0]
            self.may_repeat |= size in self._available
            self.offer(stack.pop(), value, level)
        return found.value


def _last_step(size: Size) -> tuple[str, list[Size], Value | None]:
    """The op that gives a size, if it takes one; the sizes that it takes; and the value that it takes before those."""
    if size.constant is not None:
        return core.CONSTANT, [], None
    if len(size.terms) > 1:
        terms = list(size.terms)
        product, factor = terms.pop(-1 if terms[0][1] > 0 or terms[-1][1] < 0 else 0)
        last = polynomial([(product, abs(factor))])
        return "arith.addi" if factor > 0 else "arith.subi", [polynomial(terms), last], None
    ((product, factor),) = size.terms
    if factor != 1:
        return "arith.muli", [polynomial([(product, 1)]), as_size(factor)], None
    if len(product) > 1:
        return "arith.muli", [polynomial([(product[:-1], 1)]), polynomial([(product[-1:], 1)])], None
    (atom,) = product
    if atom.function:
        return "" if atom.function == GROUP else _FUNCTIONS[atom.function], list(atom.arguments), None
    return ("", [], atom.value) if atom.axis is None else ("tensor.dim", [as_size(atom.axis)], atom.value)
