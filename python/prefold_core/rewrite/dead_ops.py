"""Removes the ops that a rewrite left without users, and the private symbols that only they named."""

from collections.abc import Iterable, Sequence
from itertools import chain

from prefold_bridge import address_of
from prefold_core.analysis.graph import Graph, Node
from prefold_core.analysis.inspector import Inspector
from prefold_core.dialects import core
from prefold_core.dialects.globals import DEFINITIONS, LOADS
from prefold_core.dialects.registry import constant_attribute, is_pure
from prefold_core.ir.bindings import Operation
from prefold_core.ir.symbols import Symbol, is_private, symbol_name
from prefold_core.ir.types import TypeReader
from prefold_core.ir.walking import all_ops, module_around, operand_types, ops_named

_ALSO_HARMLESS = LOADS | {"linalg.index", "scf.if", "scf.yield"}
_SYMBOL_ATTRIBUTES = {core.CALL: "callee", **dict.fromkeys(LOADS, "global")}


def sweep(inspector: Inspector, suspects: Iterable[Operation], harmless: Iterable[Operation] = ()) -> int:
    """Erase the suspects that have no users and no effects, and then their producers likewise.

    `harmless` ops may go whatever they are. Returns how many others went, counting functions.
    """
    return _sweep(inspector, list(map(address_of, suspects)), map(address_of, harmless))


def erase_dead_ops(graph: Graph, replaced: Iterable[Node], others: Sequence[int] = ()) -> int:
    """The ops of the `replaced` nodes, and some `others` that are harmless, are the suspects.

    Returns how many of the erased ops were not constant: callees, and producers of inits that were never read.
    """
    suspects = [*others, *(op for node in replaced for op in graph.ops[node])]
    return _sweep(graph.inspector, suspects, chain(others, graph.modifiers, *graph.ops.values()))


def _sweep(inspector: Inspector, suspects: Sequence[int], harmless: Iterable[int]) -> int:
    bridge, others = inspector.bindings.bridge, []

    def may_go(op: int) -> bool:
        if is_idle := has_no_effects(inspector.types, inspector.op(op)):
            others.append(op)
        return is_idle

    dead = bridge.dead_ops(suspects, harmless, may_go) if suspects else ()
    named = _symbols(bridge.ops_where(dead, _SYMBOL_ATTRIBUTES.__contains__, inspector.root))
    bridge.erase(dead)
    return len(others) + _erase_dead_symbols(inspector, named)


def has_no_effects(types: TypeReader, op: Operation) -> bool:
    """A loop may never end, so none counts."""
    return all(_only_computes(types, nested) for nested in all_ops(op))


def _only_computes(types: TypeReader, op: Operation) -> bool:
    name = op.name
    known = core.is_readable(name) or name in _ALSO_HARMLESS or constant_attribute(name)
    return bool(known or (is_pure(name) and not len(op.regions))) and all(map(types.read, operand_types(op)))


def _symbols(ops: Iterable[Operation]) -> list[Symbol]:
    named = ((op, _SYMBOL_ATTRIBUTES.get(op.name)) for op in ops)
    return [(module_around(op), str(op.attributes[a].value)) for op, a in named if a and a in op.attributes]


def _erase_dead_symbols(inspector: Inspector, suspects: list[Symbol]) -> int:
    """Returns how many were functions."""
    functions = 0
    while suspects:
        mentions = inspector.symbols()
        if all(mentions[name] for _, name in suspects):
            break
        private = filter(is_private, ops_named(inspector.root, {"func.func", *DEFINITIONS}))
        definitions, dead = {(module_around(op), symbol_name(op)): op for op in private}, []
        for symbol in suspects:
            if not mentions[symbol[1]] and symbol in definitions:
                dead.append(definitions.pop(symbol))
                suspects += (named := _symbols(all_ops(dead[-1])))
                mentions.subtract(name for _, name in named)
        # Other attributes of the dead may have named these, which only another scan shows.
        suspects = [symbol for symbol in suspects if symbol in definitions] if dead else []
        functions += sum(op.name not in DEFINITIONS for op in dead)
        for op in dead:
            op.erase()
    return functions
