"""Digests that say how a value is made: from which named sources, by which ops."""

from prefold_core.analysis.graph import Graph, Node
from prefold_core.tensors.tensor import whole


def digest(*parts: object, data: bytes = b"") -> str:
    from hashlib import blake2b  # slow to import, and only an export needs it

    return blake2b(ascii(parts).encode() + data, digest_size=8).hexdigest()


def recipes(graph: Graph) -> dict[Node, str]:
    digests: dict[Node, str] = {}
    for node in graph.nodes:
        own: object = None
        if node.literal and node.literal.data and not (node.literal.resource or node.literal.is_late):
            own = digest(data=node.literal.data.read(whole(node.literal.data.shape)).tobytes())
        elif node.literal:
            own = node.literal.resource
        elif node.site:
            own = node.site.symbol, node.site.scalars, node.site.routine.fingerprint
        elif node.outlined:
            own = graph.outline(node)[0].functions
        inputs = [(digests[value.node], value.position) for value in node.read_inputs]
        digests[node] = digest(node.step.results if node.literal else node.step, own, inputs)
    return digests
