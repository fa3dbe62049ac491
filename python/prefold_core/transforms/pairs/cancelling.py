"""Makes a web of channels carry a value as it was before its conversion."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeGuard

from prefold_core.analysis.flows import FLOWS, Use, loop_depth, owner_of
from prefold_core.dialects import core
from prefold_core.ir.bindings import Operation, Value, bindings_of
from prefold_core.ir.steps import StepReader
from prefold_core.ir.walking import block_of, defining_op, is_unused, operand_types, producer_of
from prefold_core.transforms.pairs.conversions import Conversion, conversion
from prefold_core.transforms.pairs.webs import Web

Undoes = Callable[[Conversion, Conversion], bool]


class Cancellation(NamedTuple):
    web: Web
    entering: dict[Use, Conversion]  # the entries that convert
    leaving: list[Conversion]  # the exits that convert back
    plain_entries: list[Use]  # these get a conversion back
    plain_exits: list[Use]  # and these, one forth

    @property
    def forth(self) -> Conversion:
        return next(iter(self.entering.values()))


class Canceller:
    def __init__(self, steps: StepReader, undoes: Undoes, is_kept: Callable[[Operation], bool]) -> None:
        self._steps, self._undoes, self._is_kept = steps, undoes, is_kept
        self.leftovers: list[Operation] = []  # these may have lost their last user

    def cancel(self, web: Web) -> bool:
        if any(self._is_kept(owner_of(sink)) for sink in web.sinks):
            return False
        for plan in self._plans(web):
            if self._is_exact(plan) and _saves_work(plan):
                self._apply(plan)
                return True
        return False

    def _conversion(self, op: Operation | None, position: int) -> Conversion | None:
        if op is None:
            return None
        found = conversion(op, position, self._steps)
        return found if found and not self._is_kept(op) else None

    def _plans(self, web: Web) -> Iterator[Cancellation]:
        producers = {entry: op for entry in web.entries if (op := producer_of(entry.value)) is not None}
        types = {type for op in producers.values() for type in operand_types(op)}
        groups: dict[object, dict[Use, Conversion]] = {}
        for use in web.exits:
            if len(use.op.results) == 1 and use.op.results[0].type in types and (back := self._conversion(*use)):
                groups.setdefault(back.signature, {})[use] = back
        for group in groups.values():
            back, leaving, entering = next(iter(group.values())), {use.op for use in group}, {}
            for entry, op in producers.items():
                positions = (n for n, type in enumerate(operand_types(op)) if type == back.result.type)
                options = (self._conversion(op, position) for position in positions if op not in leaving)
                if forth := next((forth for forth in options if forth and self._undoes(back, forth)), None):
                    entering[entry] = forth
            if entering and len(leaving) == len(group):
                plain_entries = [entry for entry in web.entries if entry not in entering]
                plain_exits = [use for use in web.exits if use not in group]
                yield Cancellation(web, entering, list(group.values()), plain_entries, plain_exits)

    def _is_exact(self, plan: Cancellation) -> bool:
        forth, back = plan.forth, plan.leaving[0]
        if plan.plain_exits and not (forth.is_closed and len({c.signature for c in plan.entering.values()}) == 1):
            return False
        # A loop that takes no trips never converted its first value back, and a dynamic shape might not allow that.
        is_static = all(getattr(value.type, "has_static_shape", True) for value in (back.source, back.result))
        if plan.plain_entries and not (back.is_closed and is_static):
            return False
        return not (plan.plain_entries and plan.plain_exits) or self._undoes(forth, back)

    def _apply(self, plan: Cancellation) -> None:
        forth, back = plan.forth, plan.leaving[0]
        ir, carried = bindings_of(forth.op).ir, back.result.type
        restored: dict[Value, Value] = {}
        for op, position in plan.plain_exits:
            sink = op.operands[position]
            if sink not in restored:
                with ir.InsertionPoint(owner_of(sink) if producer_of(sink) is not None else _first_op(sink)):
                    restored[sink] = _after_definition(sink, forth)
            op.operands[position] = restored[sink]
        for op, position in plan.plain_entries:
            with ir.InsertionPoint(op):
                op.operands[position] = back.applied(op.operands[position])
        for sink in plan.web.sinks:
            sink.set_type(carried)
        for each in plan.leaving:
            each.result.replace_all_uses_with(each.source)
        for (op, position), each in plan.entering.items():
            op.operands[position] = each.source
        dead = dict.fromkeys(each.op for each in (*plan.leaving, *plan.entering.values()))
        for op in [op for op in dead if is_unused(op)]:
            producers = filter(_is_scaffolding, map(producer_of, op.operands))
            self.leftovers += producers
            op.erase()


def _is_scaffolding(op: Operation | None) -> TypeGuard[Operation]:
    """It can be no conversion, so nothing erases it before the end."""
    return op is not None and (op.name in (core.EMPTY, "tensor.dim") or not len(op.operands))


def _first_op(argument: Value) -> Operation:
    return block_of(argument).operations[0].operation


def _after_definition(sink: Value, forth: Conversion) -> Value:
    value, definition = forth.applied(sink), producer_of(sink)
    if definition is not None:  # the bindings can only insert before an op
        defining_op(value).move_after(definition)
    return value


def _saves_work(plan: Cancellation) -> bool:
    """Whether fewer conversions are left in the deepest loops where their number changes. So rewriting ends."""
    change: Counter[int] = Counter()
    entries = Counter(each.op for each in plan.entering.values())
    dying = [op for op, count in entries.items() if count == sum(1 for _ in op.results[0].uses)]
    change.subtract(map(loop_depth, [*dying, *(each.op for each in plan.leaving)]))
    change.update(loop_depth(entry.op) for entry in plan.plain_entries)
    for sink in {use.value for use in plan.plain_exits}:
        owner = owner_of(sink)
        change[loop_depth(owner) + (producer_of(sink) is None and FLOWS[owner.name].repeats)] += 1
    return next((change[depth] for depth in sorted(change, reverse=True) if change[depth]), 0) < 0
