"""Finds all that an op uses and calls, and whether that is constant and pure."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from prefold_core.analysis.graph import Value
from prefold_core.analysis.loads import Loads
from prefold_core.analysis.obstacles import why_impure
from prefold_core.dialects import core
from prefold_core.dialects.globals import LOADS
from prefold_core.dialects.registry import constant_attribute, dialect_of, is_pure, needs_constant
from prefold_core.errors import PrefoldError
from prefold_core.formats.text_limits import DEEPEST
from prefold_core.ir import bindings
from prefold_core.ir.bindings import Operation
from prefold_core.ir.locations import place
from prefold_core.ir.program import Program
from prefold_core.ir.steps import Rejected
from prefold_core.ir.walking import all_ops, captured_by, module_around


class Contents(NamedTuple):
    """What an op reaches."""

    uses: list[bindings.Value]  # of constants from outside, once for each use
    baked: set[bindings.Value]  # those that must stay constants in the outline
    parameters: list[Operation]  # ops that make its operands which are not data, such as lists; inputs first
    indirect: list[bindings.Value]  # constants that only those use
    callees: dict[str, Operation]
    constants: list[Operation]  # inside it or its callees
    dialects: set[str]
    inside: list[Operation]  # all other ops that run when it does, and its callees


class Reach:
    def __init__(
        self,
        program: Program,
        constants: Mapping[bindings.Value, Value],
        parameters: Mapping[bindings.Value, Operation],
        loads: Loads,
    ) -> None:
        self._program, self._constants, self._parameters, self._loads = program, constants, parameters, loads
        self._functions: dict[Operation, list[tuple[str, Operation]]] = {}
        self._symbols: dict[Operation, dict[str, Operation]] = {}

    def contents(self, op: Operation, unread: Sequence[int] = ()) -> Contents:
        """Raises Rejected unless the op is pure and all that it uses is constant."""
        found = Contents([], set(), [], [], {}, [], set(), [])
        inside = all_ops(op)
        outer = {*op.operands, *captured_by(op)} if len(inside) > 1 else None
        for nested in inside:
            for position, value in enumerate(nested.operands):
                if value in self._constants:
                    found.uses.append(value)
                    if self._must_stay_constant(nested.name, position, self._constants[value]):
                        found.baked.add(value)
                elif value in self._parameters:
                    self._add_parameter(self._parameters[value], found)
                elif (outer is None or value in outer) and not (nested is op and position in unread):
                    raise Rejected
        self._check_purity(named := [(nested.name, nested) for nested in inside], found)
        found.inside.extend([*(nested for _, nested in named[1:]), *found.callees.values()])
        return found

    def _must_stay_constant(self, user: str, position: int, value: Value) -> bool:
        literal = value.node.literal and not value.node.literal.is_late
        if dialect_of(user):
            return bool(literal) and needs_constant(user, position)
        return bool(literal) and value.type.element.name == "index" and value.type.kind == "scalar"

    def _add_parameter(self, last: Operation, found: Contents) -> None:
        stack = [(last, False)]
        while stack:
            op, expanded = stack.pop()
            if op in found.parameters:
                continue
            if expanded:
                found.parameters.append(op)
                continue
            stack.append((op, True))
            for value in op.operands:
                if value in self._parameters:
                    stack.append((self._parameters[value], False))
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
                raise PrefoldError(place(op.location, self._program.name), cause)
            if dialect := dialect_of(name):
                found.dialects.add(dialect.name)
            if constant_attribute(name) or (name in LOADS and self._loads.read(op)):
                found.constants.append(op)
            elif name == core.CALL:
                symbol = op.attributes["callee"].value
                if symbol not in found.callees:
                    if (callee := self.definition(op, symbol)) is None:
                        advice = "To run it now, declare it in a manifest, and pass that to --routines."
                        nested = "A routine folds only where it is called directly, so move the call out."
                        raise Rejected(f"the function @{symbol} has no body", nested if position else advice)
                    found.callees[symbol] = callee
                    if callee not in self._functions:
                        self._functions[callee] = [(nested.name, nested) for nested in all_ops(callee)[1:]]
                    ops += self._functions[callee]
            elif not (is_pure(name) or (position and core.belongs_inside(name))):
                raise Rejected(*why_impure(op))

    def definition(self, call: Operation, symbol: str) -> Operation | None:
        scope = module_around(call)
        if scope not in self._symbols:
            ops = (view.operation for view in scope.regions[0].blocks[0].operations)
            self._symbols[scope] = {op.attributes["sym_name"].value: op for op in ops if op.name == "func.func"}
        callee = self._symbols[scope].get(symbol)
        return callee if callee is not None and len(callee.regions[0].blocks) else None
