"""Finds all that an op uses and calls, and whether that is constant and pure."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from prefold_bridge import address_of
from prefold_core.analysis.constant_reader import ConstantReader
from prefold_core.analysis.constants import Late
from prefold_core.analysis.forms import may_stay_constant
from prefold_core.analysis.graph import Leaf, Result
from prefold_core.analysis.inspector import Inspector
from prefold_core.analysis.modifiers import Modifier
from prefold_core.analysis.obstacles import why_impure
from prefold_core.dialects import core
from prefold_core.dialects.globals import LOADS
from prefold_core.dialects.registry import constant_attribute, dialect_of, is_pure
from prefold_core.errors import PrefoldError
from prefold_core.formats.text_limits import DEEPEST
from prefold_core.ir.bindings import Operation, Value
from prefold_core.ir.steps import Rejected
from prefold_core.ir.walking import all_ops, captured_by, defining_op, module_around


class Contents(NamedTuple):
    """What an op reaches."""

    uses: list[Value]  # of constants from outside, once for each use
    baked: set[Value]  # those that must stay constants in the outline
    modifiers: list[Operation]  # ops that make its operands which are not data, such as lists; inputs first
    indirect: list[Value]  # constants that only those use
    callees: dict[str, Operation]
    constants: list[Operation]  # inside it or its callees
    dialects: set[str]
    inside: list[Operation]  # all other ops that run when it does, and its callees


def is_bakeable(value: Result) -> bool:
    return isinstance(value.node, Leaf) and not isinstance(value.node.constant, Late)


class Reach:
    """It is valid until the module changes. Values are given by their addresses."""

    def __init__(
        self,
        inspector: Inspector,
        reader: ConstantReader,
        results: Mapping[int, Result],
        modifiers: Mapping[int, Modifier],
    ) -> None:
        self._program, self._reader, self._results, self._modifiers = inspector.program, reader, results, modifiers
        self._functions: dict[Operation, list[tuple[str, Operation]]] = {}
        self._symbols: dict[Operation, dict[str, Operation]] = {}

    def contents(self, op: Operation, unread: Sequence[int] = ()) -> Contents:
        """Raises Rejected unless the op is pure and all that it uses is constant."""
        found = Contents([], set(), [], [], {}, [], set(), [])
        inside = all_ops(op)
        outer = {*op.operands, *captured_by(op)}
        for nested in inside:
            for position, value in enumerate(nested.operands):
                if value not in outer:
                    continue
                if result := self._results.get(address_of(value)):
                    found.uses.append(value)
                    if is_bakeable(result) and may_stay_constant(nested.name, position, result.type):
                        found.baked.add(value)
                elif address_of(value) in self._modifiers:
                    self._add_modifier(defining_op(value), found)
                elif not (nested is op and position in unread):
                    raise Rejected
        self._check_purity(named := [(nested.name, nested) for nested in inside], found)
        found.inside.extend([*(nested for _, nested in named[1:]), *found.callees.values()])
        return found

    def require_pure(self, op: Operation) -> None:
        """Reject an impure op. It must have no regions, and call nothing."""
        if not is_pure(op.name):
            raise Rejected(*why_impure(op))

    def _add_modifier(self, last: Operation, found: Contents) -> None:
        stack, added = [(last, False)], set(found.modifiers)
        while stack:
            op, expanded = stack.pop()
            if op in added:
                continue
            if expanded:
                added.add(op)
                found.modifiers.append(op)
                continue
            stack.append((op, True))
            for value in op.operands:
                if address_of(value) in self._modifiers:
                    stack.append((defining_op(value), False))
                else:
                    found.indirect.append(value)

    def _check_purity(self, ops: list[tuple[str, Operation]], found: Contents) -> None:
        """Adds the callees' ops to `ops`."""
        depth, deeper = 0, len(ops)  # where the ops that lie one call deeper begin
        for position, (name, op) in enumerate(ops):
            if position == deeper:
                depth, deeper = depth + 1, len(ops)
            if depth > DEEPEST:
                cause = f"calls are nested deeper than the limit of {DEEPEST}"
                raise PrefoldError(self._program.place(address_of(op)), cause)
            if dialect := dialect_of(name):
                found.dialects.add(dialect.name)
            if constant_attribute(name) or (name in LOADS and self._reader.readable(op)):
                found.constants.append(op)
            elif name == core.CALL:
                ops += self._new_callee_ops(op, found, is_direct=not position)
            elif not (is_pure(name) or (position and core.belongs_inside(name))):
                raise Rejected(*why_impure(op))

    def _new_callee_ops(self, call: Operation, found: Contents, is_direct: bool) -> list[tuple[str, Operation]]:
        symbol = call.attributes["callee"].value
        if symbol in found.callees:
            return []
        if (callee := self.definition(call, symbol)) is None:
            direct = "To run it now, declare it in a manifest, and pass that to --routines."
            nested = "A routine folds only where it is called directly, so move the call out."
            raise Rejected(f"the function @{symbol} has no body", direct if is_direct else nested)
        found.callees[symbol] = callee
        if callee not in self._functions:
            self._functions[callee] = [(nested.name, nested) for nested in all_ops(callee)[1:]]
        return self._functions[callee]

    def definition(self, call: Operation, symbol: str) -> Operation | None:
        scope = module_around(call)
        if scope not in self._symbols:
            ops = (view.operation for view in scope.regions[0].blocks[0].operations)
            self._symbols[scope] = {op.attributes["sym_name"].value: op for op in ops if op.name == "func.func"}
        callee = self._symbols[scope].get(symbol)
        return callee if callee is not None and len(callee.regions[0].blocks) else None
