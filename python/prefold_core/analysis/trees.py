"""Finds the constant trees of a module in one walk."""

from collections.abc import Mapping

from prefold_core.analysis.destinations import overwritten_values
from prefold_core.analysis.finder import Finder
from prefold_core.analysis.graph import Graph
from prefold_core.analysis.marks import Marks, written_mark
from prefold_core.analysis.routines import Routine, Trigger
from prefold_core.dialects import core
from prefold_core.dialects.globals import UTIL, is_initializer
from prefold_core.errors import PrefoldError, Refusal
from prefold_core.formats.text_limits import DEEPEST
from prefold_core.ir.bindings import Operation
from prefold_core.ir.locations import place
from prefold_core.ir.program import Program
from prefold_core.ir.types import TypeReader
from prefold_core.ir.walking import identity, ops_inside


def find_trees(
    program: Program,
    types: TypeReader,
    marks: Marks,
    opaque: Mapping[Operation, Refusal],
    routines: Mapping[Trigger, Routine],
) -> Graph:
    """`opaque` ops are taken to run at run time, so that the trees inside them are found."""
    finder = Finder(program, types, marks, routines)
    root = program.module.operation
    finder.overwritten = overwritten_values(root, types)
    # Most ops of a model depend on its arguments, and need no look.
    free = program.bindings.bridge.argument_free_ops(root, core.first_init, DEEPEST)
    stack = [(iter(free.get(identity(root)) or ops_inside(root)), written_mark(root), False)]
    while stack:
        ops, finder.mark_around, finder.at_load = stack[-1]
        for op in ops:
            if opaque and op in opaque:
                finder.refuse(op, opaque[op])
            elif finder.take(op):
                continue
            if len(op.regions):
                if len(stack) > DEEPEST:
                    cause = f"regions are nested deeper than the limit of {DEEPEST}"
                    raise PrefoldError(place(op.location, program.name), cause)
                is_symbol = "sym_name" in op.attributes or op.name in ("builtin.module", UTIL.initializer)
                mark = (written_mark(op) if is_symbol else None) or finder.mark_around
                inside = free.get(identity(op)) or ops_inside(op)
                stack.append((iter(inside), mark, finder.at_load or (is_symbol and is_initializer(op))))
                break
        else:
            stack.pop()
    finder.count_uses()
    return finder.graph(finder.claim_blobs())
