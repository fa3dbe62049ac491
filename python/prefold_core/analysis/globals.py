"""Which globals hold one value for as long as the program runs."""

from collections import Counter
from collections.abc import Iterable
from enum import Enum, auto
from functools import cached_property

from prefold_core.dialects.globals import DEFINITIONS, FUNCTIONS, LOADS, STORES, GlobalOps, is_initializer
from prefold_core.ir.bindings import Operation
from prefold_core.ir.mentions import symbol_mentions, symbols_named_by
from prefold_core.ir.program import Program
from prefold_core.ir.symbols import is_private, symbol_name
from prefold_core.ir.walking import function_around, module_around, ops_named


class State(Enum):
    CONSTANT = auto()  # its definition says what it holds
    LATE = auto()  # initializers set it, and nothing else does
    VARIABLE = auto()


class Global:
    def __init__(self, op: Operation, ops: GlobalOps) -> None:
        self.op, self.ops, self.name = op, ops, symbol_name(op)
        self.loads: list[Operation] = []
        self.stores: list[Operation] = []
        self.later_loads: set[Operation] = set()  # those that stand after a store
        self.is_private = is_private(op)
        self.is_named_elsewhere = False  # by something that is neither a load nor a store
        self.state = State.VARIABLE


class Globals:
    def __init__(self, program: Program) -> None:
        self._program = program
        ops = ops_named(program.module.operation, {*DEFINITIONS, *LOADS, *STORES})
        definitions = (op for op in ops if op.name in DEFINITIONS and "sym_name" in op.attributes and op.parent)
        self._by_symbol = {(module_around(op), symbol_name(op)): Global(op, DEFINITIONS[op.name]) for op in definitions}
        self.all = list(self._by_symbol.values())
        self.of_load: dict[Operation, Global] = {}
        known: Counter[str] = Counter()
        for op in ops if self.all else ():
            if op.name not in DEFINITIONS and (found := self._global_of(op)):
                known[found.name] += 1
                if op.name in LOADS:
                    self.of_load[op] = found
                    found.later_loads.update([op] if found.stores else [])
                (found.loads if op.name in LOADS else found.stores).append(op)
        for each in self.all:
            each.is_named_elsewhere = self.mentions[each.name] > known[each.name]
            each.state = self._state(each)

    @cached_property
    def mentions(self) -> Counter[str]:
        return symbol_mentions(self._program.bindings, self._program.module.operation)

    def _global_of(self, access: Operation) -> Global | None:
        reference = access.attributes["global"] if "global" in access.attributes else None  # noqa: SIM401
        name, scope = self._flat_name(reference), access
        while name is not None and scope.parent is not None:
            scope = module_around(scope)
            if found := self._by_symbol.get((scope, name)):
                return found
        return None

    def _flat_name(self, attribute: object) -> str | None:
        ir = self._program.bindings.ir
        return str(attribute.value) if isinstance(attribute, ir.FlatSymbolRefAttr) else None

    def _state(self, found: Global) -> State:
        is_mutable = "is_mutable" in found.op.attributes
        if found.is_named_elsewhere and (is_mutable or found.ops.initializes_immutable):
            return State.VARIABLE
        if is_mutable and not found.is_private:
            return State.VARIABLE
        if not found.stores:
            return State.CONSTANT
        return State.LATE if all(self.runs_only_at_load(function_around(op)) for op in found.stores) else State.VARIABLE

    def runs_only_at_load(self, function: Operation | None) -> bool:
        if function is None or not is_initializer(function):
            return False
        return "sym_name" not in function.attributes or not self.mentions[symbol_name(function)]

    def functions_behind(self, ops: Iterable[Operation]) -> set[Operation]:
        """The functions that these ops can call, however indirectly."""
        functions: dict[str, list[Operation]] = {}
        for function in ops_named(self._program.module.operation, FUNCTIONS):
            functions.setdefault(symbol_name(function), []).append(function)
        reached, stack = set(), list(ops)
        while stack:
            for name in symbols_named_by(self._program.bindings, stack.pop()):
                stack += (callees := functions.pop(name, []))
                reached.update(callees)
        return reached
