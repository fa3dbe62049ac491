"""Gives a global the constant that its initializer stores, and removes the initializers that this empties."""

from collections.abc import Set

from prefold_core.analysis.globals import Global, Globals, State
from prefold_core.analysis.literals import global_type
from prefold_core.dialects import core
from prefold_core.dialects.globals import EXTERN, is_initializer
from prefold_core.dialects.registry import constant_attribute
from prefold_core.ir.bindings import Attribute, Operation
from prefold_core.ir.inline_data import is_inline
from prefold_core.ir.program import Program
from prefold_core.ir.types import TypeReader
from prefold_core.ir.walking import attribute_of, function_around, ops_inside, ops_named, producer_of
from prefold_core.rewrite.dead_ops import sweep


def initializers(program: Program) -> list[Operation]:
    return list(filter(is_initializer, ops_named(program.module.operation, {"func.func", "util.initializer"})))


def settle_globals(program: Program, types: TypeReader) -> int:
    """Returns how many globals got a value and initializers went."""
    globals, functions = Globals(program), initializers(program)
    early = {*functions, *globals.functions_behind(functions)}
    settled = [
        (found, value)
        for found in globals.all
        if found.state is State.LATE and _is_set_first(program, found, early)
        if (value := _constant(program, found.stores[0], globals, types)) is not None
    ]
    unused = [function for function in functions if globals.runs_only_at_load(function)]
    for found, value in settled:
        found.op.attributes[found.ops.value] = value
        if "is_mutable" in found.op.attributes:
            del found.op.attributes["is_mutable"]
    stores = [found.stores[0] for found, _ in settled]
    sweep(program, types, stores, set(stores))
    emptied = [f for f in unused if len(ops_inside(f)) == 1 and not len(ops_inside(f)[0].operands)]
    for function in emptied:
        function.erase()
    return len(settled) + len(emptied)


def _is_set_first(program: Program, found: Global, early: Set[Operation]) -> bool:
    """Whether one store always runs, and no defined value can be read before it."""
    store, *others = found.stores
    function = function_around(store)
    if others or store.parent != function or store.results or _block_of(store) != function.regions[0].blocks[0]:
        return False
    attributes, value = found.op.attributes, found.ops.value
    if value not in attributes or (
        not is_inline(program.bindings, found.op, value) and str(attributes[value]).startswith("#util.uninitialized")
    ):
        return True
    # Initializers run in the module's order.
    readers = ((load, function_around(load)) for load in found.loads)
    return all(f not in early or (is_initializer(f) and load in found.later_loads) for load, f in readers)


def _block_of(store: Operation) -> object:
    blocks = store.parent.regions[0].blocks
    return blocks[0] if len(blocks) == 1 or any(op.operation == store for op in blocks[0].operations) else None


def _constant(program: Program, store: Operation, globals: Globals, types: TypeReader) -> Attribute | None:
    op = producer_of(store.operands[0])
    while op is not None and op.name == core.CAST:
        op = producer_of(op.operands[0])
    if op is None:
        return None
    if attribute := constant_attribute(op.name):
        return attribute_of(op, attribute)
    source = globals.of_load.get(op)
    if not source or source.state is not State.CONSTANT or not global_type(source, types):
        return None
    value = attribute_of(source.op, source.ops.value) if source.ops.value in source.op.attributes else None
    # An extern value belongs to its global's name.
    is_extern = value is not None and not is_inline(program.bindings, source.op, source.ops.value)
    return None if is_extern and str(value).startswith(EXTERN) else value
