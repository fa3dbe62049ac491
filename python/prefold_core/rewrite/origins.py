"""What a result inherits from its sources."""

from typing import NamedTuple

from prefold_core.analysis.graph import Graph, Node
from prefold_core.ir.bindings import Operation
from prefold_core.ir.parameters import Form

_LONGEST_STEM = 200


class Origin(NamedTuple):
    size: int = 0  # of the largest resource, which gives the name and a location
    name: bytes = b"folded"
    op: Operation = None
    alignment: int = 1
    form: Form | None = None  # of the largest parameter

    def stem(self, op_name: str) -> bytes:
        return b"%s_%s" % (self.name[:_LONGEST_STEM], op_name.rpartition(".")[2].encode())


def origins(graph: Graph) -> dict[Node, Origin]:
    found = {}
    for node in graph.nodes:
        literal = node.literal
        if literal and literal.resource is not None:
            size, op = literal.data.nbytes if literal.data else 1, next(iter(node.ops), None)
            found[node] = Origin(size, literal.resource, op, literal.alignment, literal.form or literal.source_form)
            continue
        inherited = [found[value.node] for value in node.read_inputs] or [Origin()]
        if len(inherited) > 1:
            inherited.sort(key=lambda origin: -origin.size)
            form = next((origin.form for origin in inherited if origin.form), None)
            inherited[0] = inherited[0]._replace(alignment=max(origin.alignment for origin in inherited), form=form)
        found[node] = inherited[0]
    return found
