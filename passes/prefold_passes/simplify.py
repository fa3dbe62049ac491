"""The simplify pass: remove identities, and branches on constants, in one walk from definitions to uses."""

from functools import cached_property
from typing import TYPE_CHECKING

from prefold_core.analysis.structured import yields
from prefold_core.dialects.globals import LOADS
from prefold_core.dialects.registry import constant_attribute
from prefold_core.ir.bindings import Operation, Value
from prefold_core.ir.walking import all_ops, identity, is_unused, ops_inside, ops_where, parent_of, producer_of
from prefold_core.rewrite.dead_ops import sweep
from prefold_core.transforms.simplify.bodies import WRITTEN_BODIES, forward_unchanged, without_inputs
from prefold_core.transforms.simplify.branches import BRANCHES, Entrances, unreachable_blocks
from prefold_core.transforms.simplify.identities import equal_operand, has_identities
from prefold_core.transforms.simplify.uniform import Uniform, Uniforms
from prefold_passes.state import PassState

if TYPE_CHECKING:
    from prefold_core.transforms.simplify.conditions import Conditions

_ASSERT = "cf.assert"


def run(state: PassState) -> bool:
    before = state.rewrites["simplify"]
    while _Walk(state).changes_blocks():
        pass
    return state.rewrites["simplify"] > before


def _may_simplify(name: str) -> bool:
    return name in BRANCHES or name == _ASSERT or has_identities(name)


class _Walk:
    def __init__(self, state: PassState) -> None:
        self._state, self._uniforms = state, Uniforms(state.inspector, state.marks.keeps)
        self._replaced: list[Operation] = []
        self._abandoned: set[int] = set()  # inside a branch that is not taken
        self._suspects: list[Operation] = []
        self._spare_arguments: dict[int, tuple[Operation, set[Value]]] = {}
        self._rewired: dict[int, Entrances] = {}
        # Only a choice makes a value constant, and only fold may evaluate it.
        self._has_chosen, self._may_evaluate = (
            False,
            "fold" in state.options.passes and not state.options.policy.control,
        )

    def changes_blocks(self) -> bool:
        """Their arguments may then be constants."""
        state = self._state
        for op in ops_where(state.program.module.operation, _may_simplify):
            if not (self._abandoned and identity(op) in self._abandoned):
                state.rewrites["simplify"] += (
                    self._branch(op) if op.name.startswith(("scf.", "cf.")) else self._remove_identity(op)
                )
        for op, arguments in self._spare_arguments.values():
            if not is_unused(op) and without_inputs(op, arguments):
                self._replaced.append(op)
        graves = [grave for each in self._rewired.values() for grave in unreachable_blocks(each.parent)]
        # The last go first, and a block must outlive the branches to it.
        sweep(state.inspector, [*graves, *self._suspects, *self._replaced], [*graves, *self._replaced])
        return bool(self._rewired)

    @cached_property
    def _conditions(self) -> "Conditions":
        from prefold_core.transforms.simplify.conditions import Conditions

        return Conditions(self._state.planner, self._state.marks.keeps)

    @cached_property
    def _overwritten(self) -> set[Value]:
        return self._state.inspector.overwritten()

    def _condition(self, value: Value) -> Uniform | None:
        found = self._uniforms.of(value) or (
            self._conditions.of(value) if self._has_chosen and self._may_evaluate else None
        )
        self._has_chosen |= found is not None
        return found

    def _branch(self, op: Operation) -> bool:
        found = self._condition(op.operands[0])
        if found is None or (op.name == _ASSERT and not found.number) or self._state.marks.keeps(op):
            return False
        if len(op.successors) and identity(parent_of(op)) not in self._rewired:
            self._rewired[identity(parent_of(op))] = Entrances(parent_of(op))
        if op.name != _ASSERT and (jump := BRANCHES[op.name](op, int(found.number))) is not None:
            self._rewired[identity(parent_of(op))].replace(op, jump)
        self._abandoned.update(map(identity, all_ops(op)))
        self._replaced.append(op)
        return True

    def _is_read_only(self, value: Value) -> bool:
        producer = producer_of(value)
        return producer is not None and bool(constant_attribute(producer.name) or producer.name in LOADS)

    def _remove_identity(self, op: Operation) -> bool:
        position = equal_operand(op, self._state.inspector.types, self._uniforms.of, self._condition)
        if position is None or op.operands[position] == op.results[0] or self._state.marks.keeps(op):
            return False
        value, parent = op.operands[position], parent_of(op)
        if self._is_read_only(value) and op.results[0] in self._overwritten:
            return False
        is_in_body = parent.name.startswith("linalg.")
        if is_in_body and parent.name not in WRITTEN_BODIES:
            self._suspects.append(parent)
            is_whole_body = len(ops_inside(parent)) == 2 and not is_unused(parent)
            return is_whole_body and forward_unchanged(parent, [value], self._state.inspector.types)
        op.results[0].replace_all_uses_with(value)
        self._replaced.append(op)
        if is_in_body and forward_unchanged(parent, yields(parent), self._state.inspector.types):
            self._suspects.append(parent)
        for number, operand in enumerate(op.operands):
            if parent.name == "linalg.generic" and producer_of(operand) is None and operand != value:
                op.operands[number] = value  # so that the argument shows as unused
                self._spare_arguments.setdefault(identity(parent), (parent, set()))[1].add(operand)
        return True
