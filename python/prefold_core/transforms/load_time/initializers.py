"""Gives a global the constant that its initializer stores, and removes the initializers that this empties."""

from prefold_core.analysis.constant_reader import ConstantReader
from prefold_core.analysis.globals import State
from prefold_core.analysis.inspector import Inspector
from prefold_core.dialects import core
from prefold_core.dialects.globals import EXTERN
from prefold_core.dialects.registry import constant_attribute
from prefold_core.ir.bindings import Attribute, Operation
from prefold_core.ir.inline_data import is_inline
from prefold_core.ir.walking import attribute_of, ops_inside, producer_of
from prefold_core.rewrite.dead_ops import sweep


def settle_globals(inspector: Inspector) -> int:
    """Returns how many globals got a value and initializers went."""
    reader = ConstantReader(inspector)
    globals = reader.globals
    if not globals.initializers:
        return 0
    stored = ((found, _stored_attribute(inspector, reader, found.stores[0])) for found in globals.set_first)
    settled = [(found, value) for found, value in stored if value is not None]
    unused = [function for function in globals.initializers if globals.runs_only_at_load(function)]
    for found, value in settled:
        found.op.attributes[found.ops.value] = value
        if "is_mutable" in found.op.attributes:
            del found.op.attributes["is_mutable"]
    stores = [found.stores[0] for found, _ in settled]
    sweep(inspector, stores, stores)
    emptied = [f for f in unused if len(ops_inside(f)) == 1 and not len(ops_inside(f)[0].operands)]
    for function in emptied:
        function.erase()
    return len(settled) + len(emptied)


def _stored_attribute(inspector: Inspector, reader: ConstantReader, store: Operation) -> Attribute | None:
    op = producer_of(store.operands[0])
    while op is not None and op.name == core.CAST:
        op = producer_of(op.operands[0])
    if op is None:
        return None
    if attribute := constant_attribute(op.name):
        return attribute_of(op, attribute)
    source = reader.globals.of_load.get(op)
    if not source or source.state is not State.CONSTANT or source.ops.value not in source.op.attributes:
        return None
    value = attribute_of(source.op, source.ops.value)
    # An extern value belongs to its global's name.
    is_extern = not is_inline(inspector.bindings, source.op, source.ops.value) and str(value).startswith(EXTERN)
    return value if reader.type_of(source) and not is_extern else None
