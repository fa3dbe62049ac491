"""Finds the constant graph of a whole module in one walk."""

from collections.abc import Mapping

from prefold_bridge import address_of
from prefold_core.analysis.finder import Finder, Knowledge
from prefold_core.analysis.forwarding import Forwarding
from prefold_core.analysis.graph import Graph, Standing
from prefold_core.analysis.marks import Marks, written_mark
from prefold_core.dialects.globals import UTIL, is_initializer
from prefold_core.errors import PrefoldError, Refusal
from prefold_core.formats.text_limits import DEEPEST
from prefold_core.ir.bindings import Operation


def find_graph(knowledge: Knowledge, closed: Mapping[int, Refusal], forwards_stores: bool = False) -> Graph:
    """The `closed` ops are taken to run at run time, so that the trees inside them are found.

    With `forwards_stores`, trees reach from one initializer into the next through the globals between them.
    """
    inspector = knowledge.inspector
    # Most ops of a model depend on its arguments, and need no look.
    scanned_ops, too_deep = inspector.scanner.argument_free_ops(inspector.root, DEEPEST + 1)
    if too_deep:
        raise PrefoldError(inspector.program.place(too_deep), f"regions are nested deeper than the limit of {DEEPEST}")
    finder = Finder(knowledge, set(map(address_of, inspector.overwritten())))
    forwarding = Forwarding(finder) if forwards_stores and knowledge.marks == Marks() else None
    # For each op that the walk is in, where the ops inside it end, and the standing of what lies around it.
    outer: list[tuple[int, Standing]] = []
    position, around = 0, Standing(written_mark(inspector.root))
    while position < len(scanned_ops):
        while outer and outer[-1][0] == position:
            around = outer.pop()[1]
        address, form, _, _, _, inside = scanned = scanned_ops[position]
        position += 1
        if address in closed:
            finder.refuse(scanned, closed[address])
        elif form and ((forwarding and forwarding.takes(scanned, around)) or finder.take(scanned, around)):
            position += inside
            continue
        if inside:
            outer.append((position + inside, around))
            around = _standing_inside(inspector.op(address), around)
    return finder.graph(forwarding.private_stores() if forwarding else ())


def _standing_inside(op: Operation, around: Standing) -> Standing:
    if "sym_name" not in op.attributes and op.name not in ("builtin.module", UTIL.initializer):
        return around
    return Standing(written_mark(op) or around.mark, around.at_load or is_initializer(op))
