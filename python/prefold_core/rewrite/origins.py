"""What a result inherits from its sources."""

from typing import NamedTuple

from prefold_core.analysis.constants import External, Resource, name_of
from prefold_core.analysis.graph import Graph, Leaf, Node
from prefold_core.ir.parameters import Form

_LONGEST_STEM = 200


class Origin(NamedTuple):
    """The named data behind a result."""

    size: int = 0  # of the largest resource or parameter, which gives the name and a location
    name: bytes = b"folded"
    leaf: Leaf | None = None
    alignment: int = 1  # the highest
    form: Form | None = None  # of the largest parameter

    def stem(self, op_name: str) -> bytes:
        return b"%s_%s" % (self.name[:_LONGEST_STEM], op_name.rpartition(".")[2].encode())


class Origins(dict[Node, Origin]):
    """Those of a graph's nodes. One that has no named data behind it is left out."""

    def __init__(self, graph: Graph) -> None:
        for leaf in graph.leaves:
            if (name := name_of(leaf.constant)) is not None:
                self[leaf] = _of_leaf(leaf, name)
        for node in graph.nodes if self else ():
            origin = None
            for value in node.read_inputs:
                other = self.get(value.node, origin)
                origin = other if origin is None or other is origin or other is None else _joined(origin, other)
            if origin:
                self[node] = origin

    def __missing__(self, node: Node) -> Origin:
        return Origin()


def _of_leaf(leaf: Leaf, name: bytes) -> Origin:
    constant = leaf.constant
    size = constant.data.nbytes if constant.data else 1
    if isinstance(constant, Resource):
        return Origin(size, name, leaf, constant.alignment, constant.source_form)
    return Origin(size, name, leaf, form=constant.form if isinstance(constant, External) else None)


def _joined(first: Origin, second: Origin) -> Origin:
    larger, smaller = (second, first) if second.size > first.size else (first, second)
    if smaller.alignment <= larger.alignment and (larger.form or not smaller.form):
        return larger
    return larger._replace(alignment=max(first.alignment, second.alignment), form=larger.form or smaller.form)
