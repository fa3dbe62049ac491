"""Finds the size of any tensor, or the value of any `index`, without creating IR."""

from collections import defaultdict
from collections.abc import Callable, Generator
from typing import Any

from prefold_core.analysis.flows import FLOWS, Channel, owner_of
from prefold_core.ir.bindings import Operation, Type, Value
from prefold_core.ir.walking import all_ops, position_of, producer_of
from prefold_core.sizes.expression import Size, as_size, unknown
from prefold_core.sizes.reification import Lessons
from prefold_core.sizes.rules import Rules, Sized

# Asks for the values that it needs one by one, so that a long chain needs no deep recursion.
_Derivation = Generator[Value, Sized, Sized]
_INDEX = "index"


class Sizes:
    """Answers are cached only inside a `with` block. There, change the IR only by adding ops, or through this object.

    What is learnt about ops is kept for the object's life, so use it with one context.
    """

    def __init__(self) -> None:
        self._rules = Rules()
        self._lessons: Lessons | None = Lessons(_in_scratch)
        self._declared: dict[Type, Any] = {}
        self._blocks = 0  # how many `with` blocks are open
        self._known: dict[Value, Sized] = {}
        self._dependents: defaultdict[Value, list[Value]] = defaultdict(list)
        self._channels: dict[Value, Channel] = {}
        self._changing: set[tuple[Value, int]] = set()  # axes that a loop was found to change
        self._guesses = 0

    def __enter__(self) -> "Sizes":
        self._blocks += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._blocks -= 1
        if not self._blocks:
            self._forget_all()

    def of(self, value: Value, axis: int | None = None) -> Size:
        """A ranked tensor's size along an axis, or the value of an `index`."""
        with self:
            sized = self.sized(value)
        if isinstance(sized, Size) and axis is None:
            return sized
        if isinstance(sized, tuple) and axis is not None and -len(sized) <= axis < len(sized):
            return sized[axis]
        raise ValueError(
            f"{value.type} " + ("is not an index, so needs an axis" if axis is None else f"has no axis {axis}")
        )

    def set_operand(self, op: Any, position: int, value: Value) -> None:
        self._forget_op(op.operation)
        op.operands[position] = value

    def replace_uses(self, old: Value, new: Value) -> None:
        for use in old.uses:
            self._forget_op(use.owner.operation)
        old.replace_all_uses_with(new)

    def erase(self, op: Any) -> None:
        """The op must have no users."""
        for nested in all_ops(op.operation):
            self._forget_op(nested)
        self._channels.clear()
        op.operation.erase()

    def _forget_op(self, op: Operation) -> None:
        """Forget the sizes of the op's values, and of its parent's if the op is how values leave a region."""
        owners = [op] if len(op.results) or op.parent is None else [op, op.parent]
        arguments = [a for owner in owners for region in owner.regions for block in region for a in block.arguments]
        values = [*arguments, *(result for owner in owners for result in owner.results)]
        changing, self._changing = self._changing, set()
        self._forget([*values, *(value for value, _ in changing)])

    def _forget(self, values: list[Value]) -> None:
        while values:
            self._known.pop(value := values.pop(), None)
            values += self._dependents.pop(value, ())

    def _forget_all(self) -> None:
        for cache in self._known, self._dependents, self._channels, self._changing:
            cache.clear()

    def sized(self, root: Value) -> Sized:
        """What is known of a value's sizes, for callers inside a `with` block."""
        known = self._known
        if root in known:
            return known[root]
        stack, answer = [(root, self._derive(root))], None
        entered = {root: self._guesses}
        try:
            while stack:
                value, derivation = stack[-1]
                try:
                    needed = derivation.send(answer)
                except StopIteration as end:
                    answer = known[value] = end.value
                    entered.pop(stack.pop()[0], None)
                    if stack:
                        self._dependents[value].append(stack[-1][0])
                    continue
                if needed in known or entered.get(needed) == self._guesses:  # or a graph region's cycle
                    answer = known[needed] if needed in known else self._completed(needed, None)
                    self._dependents[needed].append(value)
                else:
                    stack.append((needed, self._derive(needed)))
                    answer, entered[needed] = None, self._guesses
        except BaseException:
            self._forget_all()  # it may hold unchecked guesses
            raise
        return answer

    def _declaration(self, value: Value) -> Any:
        """Its type's sizes with None for the dynamic ones, "index", or None."""
        type = value.type
        if type not in self._declared:
            is_ranked = type.__class__.__name__ == "RankedTensorType"
            shape = tuple(None if size < 0 else as_size(size) for size in type.shape) if is_ranked else None
            self._declared[type] = _INDEX if type.__class__.__name__ == "IndexType" else shape
        return self._declared[type]

    def _completed(self, value: Value, found: Any) -> Sized:
        declared = self._declaration(value)
        if declared is None:
            return None
        if declared is _INDEX:
            return unknown(value) if found is None else as_size(found)
        if found is not None and len(found) != len(declared):
            raise ValueError(f"a size rule gives {len(found)} sizes for a {value.type}")
        return tuple(
            size or (unknown(value, axis) if found is None or found[axis] is None else as_size(found[axis]))
            for axis, size in enumerate(declared)
        )

    def _derive(self, value: Value) -> _Derivation:
        declared = self._declaration(value)
        if declared is None or (declared is not _INDEX and all(declared)):
            return declared  # type: ignore[no-any-return]
        op = owner_of(value)
        name = op.name
        if name in FLOWS:
            if value not in self._channels:
                self._channels |= {sink: channel for channel in FLOWS[name].channels(op) for sink in channel.sinks}
            if value in self._channels:
                return (yield from self._carried(value, self._channels[value], FLOWS[name].repeats))
        rule = None if producer_of(value) is None else self._rules.find(op, name)
        if rule is None and producer_of(value) is not None and declared is not _INDEX and self._lessons:
            rule = self._lessons.find(op, name)
        if rule is None:
            return self._completed(value, None)
        operands = []
        for operand in op.operands:
            operands.append((yield operand))
        results = rule(op, operands)
        return self._completed(value, results[position_of(value)] if results else None)

    def _carried(self, value: Value, channel: Channel, repeats: bool) -> _Derivation:
        """The size that all sources agree on. In a loop that is guessed from the entry, and then checked."""
        first, *others = channel.sources
        if repeats and others and value != channel.sinks[0]:
            inner = yield channel.sinks[0]
            own = _parts(self._completed(channel.sinks[0], None))
            return self._joined(value, [None if a is b else a for a, b in zip(_parts(inner), own, strict=True)])
        entering = _parts((yield first.value))
        if not (others or repeats):
            return self._completed(value, None)  # its sizes may be those of values inside
        if not others:
            return self._leaving(value, entering)
        while True:
            guess = self._joined(value, [None if (value, n) in self._changing else s for n, s in enumerate(entering)])
            if repeats:
                self._known[value], self._guesses = guess, self._guesses + 1
            wrong = set()
            for source in others:
                sizes = _parts((yield source.value))
                wrong |= {(value, n) for n, size in enumerate(sizes) if size is not entering[n]}
            if not repeats:
                return self._joined(value, [None if (value, n) in wrong else s for n, s in enumerate(entering)])
            if wrong <= self._changing:
                return guess
            self._changing |= wrong
            self._forget([value])

    def _leaving(self, value: Value, sizes: tuple[Size, ...]) -> Sized:
        """Out of a while loop's first region, only sizes that it took from outside."""
        loop = owner_of(value)

        def is_inside(op: Operation | None) -> bool:
            while op is not None and op != loop:
                op = op.parent
            return op is not None

        outer = [all(a.value is None or not is_inside(owner_of(a.value)) for a in size.atoms()) for size in sizes]
        return self._joined(value, [size if is_outer else None for size, is_outer in zip(sizes, outer, strict=True)])

    def _joined(self, value: Value, sizes: list[Size | None]) -> Sized:
        return self._completed(value, sizes[0] if self._declaration(value) is _INDEX else sizes)


def _parts(sized: Sized) -> tuple[Size, ...]:
    return (sized,) if isinstance(sized, Size) else sized or ()


def _in_scratch() -> Callable[[Value], Size]:
    sizes = Sizes()
    sizes._lessons = None
    return sizes.of
