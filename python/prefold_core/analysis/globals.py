"""Which globals hold one value for as long as the program runs."""

from collections import Counter
from collections.abc import Hashable, Iterable, Set
from enum import Enum, auto
from functools import cached_property

from prefold_bridge import address_of
from prefold_core.analysis.inspector import Inspector
from prefold_core.dialects.globals import DEFINITIONS, LOADS, STORES, UTIL, GlobalOps, is_initializer
from prefold_core.ir.bindings import Operation
from prefold_core.ir.blobs import resource_name
from prefold_core.ir.inline_data import is_inline
from prefold_core.ir.program import Program
from prefold_core.ir.symbols import Symbol, is_private, symbol_name
from prefold_core.ir.versions import optional_attribute
from prefold_core.ir.walking import function_around, module_around, ops_inside, ops_named, ops_where, parent_of


class State(Enum):
    CONSTANT = auto()  # its definition says what it holds
    LATE = auto()  # initializers set it, and nothing else does
    VARIABLE = auto()


class Global:
    """A global's definition, and what the module does with it."""

    def __init__(self, op: Operation, ops: GlobalOps) -> None:
        self.op, self.ops, self.name = op, ops, symbol_name(op)
        self.loads: list[Operation] = []
        self.stores: list[Operation] = []
        self.later_loads: set[Operation] = set()  # those that stand after a store
        self.is_private = is_private(op)
        self.is_named_elsewhere = False  # by something that is neither a load nor a store
        self.state = State.VARIABLE

    @property
    def identity(self) -> Hashable:
        """The same in every round."""
        return address_of(self.op), self.name

    @property
    def outlives_loads(self) -> bool:
        return self.is_named_elsewhere or not self.is_private

    def resource_name(self, program: Program) -> bytes | None:
        """That of its first value."""
        return resource_name(program.bindings, program.bindings.bridge.attribute_address(self.op, self.ops.value))


class Globals:
    """The globals of a module as it is now."""

    def __init__(self, inspector: Inspector) -> None:
        self._inspector, self._program = inspector, (program := inspector.program)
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
        return self._inspector.symbols()

    def _global_of(self, access: Operation) -> Global | None:
        reference = optional_attribute(access, "global")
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

    @cached_property
    def initializers(self) -> list[Operation]:
        return list(filter(is_initializer, ops_named(self._program.root, {"func.func", UTIL.initializer})))

    @cached_property
    def set_first(self) -> list[Global]:
        """The late ones for which one store always runs, and no defined value can be read before it."""
        early = {*self.initializers, *self.functions_behind(self.initializers)}
        return [found for found in self.all if found.state is State.LATE and self._is_set_first(found, early)]

    def _is_set_first(self, found: Global, early: Set[Operation]) -> bool:
        store, *others = found.stores
        function = function_around(store)
        if others or store.parent != function or store.results or not _is_in_first_block(store):
            return False
        attributes, value = found.op.attributes, found.ops.value
        if value not in attributes:
            return True
        is_stored = is_inline(self._program.bindings, found.op, value)
        if not is_stored and str(attributes[value]).startswith("#util.uninitialized"):
            return True
        # Initializers run in the module's order.
        readers = ((load, function_around(load)) for load in found.loads)
        return all(
            f is None or f not in early or (is_initializer(f) and load in found.later_loads) for load, f in readers
        )

    @cached_property
    def constant_buffers(self) -> dict[Symbol, Operation]:
        buffers = ops_named(self._program.root, {"memref.global"})
        return {(module_around(op), symbol_name(op)): op for op in buffers if "constant" in op.attributes and op.parent}

    def functions_behind(self, ops: Iterable[Operation]) -> set[Operation]:
        """The functions that these ops can call, however indirectly, and the other symbols on the way to them."""
        definitions: dict[str, list[Operation]] = {}
        stack = list(ops)
        for module in ops_where(self._program.root, lambda name: name.endswith(".module")) if stack else ():
            for op in ops_inside(module):
                if "sym_name" in op.attributes:
                    definitions.setdefault(symbol_name(op), []).append(op)
        reached = set()
        while stack:
            for name in self._inspector.symbols(stack.pop()):
                stack += (named := definitions.pop(name, []))
                reached.update(named)
        return reached


def _is_in_first_block(op: Operation) -> bool:
    blocks = parent_of(op).regions[0].blocks
    return len(blocks) == 1 or any(other.operation == op for other in blocks[0].operations)
