"""Inlines a module's calls, unless that would multiply its size."""

from graphlib import CycleError, TopologicalSorter

from prefold_core.dialects import core
from prefold_core.ir.bindings import Bindings, Module
from prefold_core.ir.symbols import symbol_name
from prefold_core.ir.walking import all_ops, ops_inside
from prefold_core.lowering import scratch

# Functions that each call the next twice would double the module at each level.
_MOST_ADDED_OPS = 2000


def inline_calls(bindings: Bindings, module: Module) -> None:
    """Inline all calls, without the inliner's usual canonicalisation, whose folders round in their own ways."""
    for function in ops_inside(module.operation)[1:]:
        function.attributes["sym_visibility"] = bindings.ir.StringAttr.get("private")
    stages = ["inline{default-pipeline=reconcile-unrealized-casts}"] if _stays_small(module) else []
    scratch.run_stages(bindings, [*stages, "symbol-dce"], module)


def _stays_small(module: Module) -> bool:
    bodies = {symbol_name(function): all_ops(function) for function in ops_inside(module.operation)}
    calls = {
        name: [op.attributes["callee"].value for op in ops if op.name == core.CALL] for name, ops in bodies.items()
    }
    sizes: dict[str, int] = {}
    try:
        for name in TopologicalSorter(calls).static_order():
            sizes[name] = len(bodies[name]) + sum(sizes[callee] for callee in calls[name])
    except CycleError:
        return False
    return max(sizes.values()) <= sum(map(len, bodies.values())) + _MOST_ADDED_OPS
