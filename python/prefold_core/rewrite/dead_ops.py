"""Removes the ops that a rewrite left without users, and the private symbols that only they named."""

from collections.abc import Collection, Iterable, Sequence

from prefold_core.analysis.graph import Graph, Node
from prefold_core.dialects import core
from prefold_core.dialects.globals import DEFINITIONS, LOADS
from prefold_core.dialects.registry import constant_attribute, data_attribute, is_pure
from prefold_core.ir.bindings import Operation, Value
from prefold_core.ir.inline_data import is_inline
from prefold_core.ir.mentions import pinned_blobs, symbol_mentions
from prefold_core.ir.program import Program
from prefold_core.ir.symbols import Symbol, is_private, symbol_name
from prefold_core.ir.types import TypeReader
from prefold_core.ir.walking import all_ops, module_around, operand_types, ops_named, producer_of

_ALSO_HARMLESS = LOADS | {"linalg.index", "scf.if", "scf.yield"}
_SYMBOL_ATTRIBUTES = {core.CALL: "callee", **dict.fromkeys(LOADS, "global")}


class _UseCounts(dict[Value, int]):
    def __missing__(self, value: Value) -> int:
        return self.setdefault(value, sum(1 for _ in value.uses))


def sweep(program: Program, types: TypeReader, suspects: Iterable[Operation], harmless: Collection[Operation]) -> int:
    """Erase the suspects that have no users and no effects, and then their producers likewise.

    `harmless` ops may go whatever they are. Returns how many others went, counting functions.
    """
    # All are found before any is erased, since a handle to an erased op cannot even be compared.
    uses, stack, order, dead = _UseCounts(), list(suspects), [], set()
    others = 0
    while stack:
        op = stack.pop()
        if op in dead or any(uses[result] for result in op.results):
            continue
        inside = all_ops(op)
        if op not in harmless:
            if not has_no_effects(types, op):
                continue
            others += 1
        inside = [nested for nested in inside if nested not in dead]
        order.append(op)
        dead.update(inside)
        for value in (value for nested in inside for value in nested.operands):
            uses[value] -= 1
            if not uses[value] and (producer := producer_of(value)) is not None:
                stack.append(producer)
    named, orphans = _symbols(dead), _resources(program, dead)
    for op in order:
        op.erase()
    others += _erase_dead_symbols(program, named, orphans)
    if orphans:
        program.disposable |= orphans - pinned_blobs(program.bindings, program.module.operation, [])
    return others


def erase_dead_ops(program: Program, graph: Graph, replaced: Iterable[Node], made: Sequence[Operation]) -> int:
    """Returns how many of the erased ops were not constant: callees, and producers of inits that were never read."""
    constant = {op for op, _ in graph.ops}.union(made, graph.parameters)
    return sweep(program, graph.types, [*made, *(op for node in replaced for op in node.ops)], constant)


def has_no_effects(types: TypeReader, op: Operation) -> bool:
    """A loop may never end, so none counts."""
    return all(_only_computes(types, nested) for nested in all_ops(op))


def _only_computes(types: TypeReader, op: Operation) -> bool:
    name = op.name
    known = core.is_readable(name) or name in _ALSO_HARMLESS or constant_attribute(name)
    return bool(known or (is_pure(name) and not len(op.regions))) and all(map(types.read, operand_types(op)))


def _resources(program: Program, ops: Iterable[Operation]) -> set[bytes]:
    held = ((op, attribute) for op in ops if (attribute := data_attribute(op.name)) and attribute in op.attributes)
    names = (program.resource_name(op.attributes[a]) for op, a in held if not is_inline(program.bindings, op, a))
    return {name for name in names if name is not None} - program.disposable


def _symbols(ops: Iterable[Operation]) -> list[Symbol]:
    named = ((op, _SYMBOL_ATTRIBUTES.get(op.name)) for op in ops)
    return [(module_around(op), str(op.attributes[a].value)) for op, a in named if a and a in op.attributes]


def _erase_dead_symbols(program: Program, suspects: list[Symbol], orphans: set[bytes]) -> int:
    """Adds the resources that they held to `orphans`. Returns how many were functions."""
    root, functions = program.module.operation, 0
    while suspects:
        mentions = symbol_mentions(program.bindings, root)
        if all(mentions[name] for _, name in suspects):
            break
        private = filter(is_private, ops_named(root, {"func.func", *DEFINITIONS}))
        definitions, dead = {(module_around(op), symbol_name(op)): op for op in private}, []
        for symbol in suspects:
            if not mentions[symbol[1]] and symbol in definitions:
                dead.append(definitions.pop(symbol))
                orphans |= _resources(program, inside := all_ops(dead[-1]))
                suspects += (named := _symbols(inside))
                mentions.subtract(name for _, name in named)
        # Other attributes of the dead may have named these, which only another scan shows.
        suspects = [symbol for symbol in suspects if symbol in definitions] if dead else []
        functions += sum(op.name not in DEFINITIONS for op in dead)
        for op in dead:
            op.erase()
    return functions
