"""Digests that say how a result is made: from which named sources, by which ops. The keys of packs end in them."""

from collections.abc import Mapping

from prefold_core.analysis.constants import Inline, name_of
from prefold_core.analysis.graph import Graph, Leaf, Node
from prefold_core.analysis.signatures import OutlinedSignature, RoutineSignature
from prefold_core.tensors.tensor import Tensor, contiguous, whole
from prefold_core.tensors.tiling import block_shape, boxes

_BLOCK_ELEMENTS = 1 << 18


def digest(*parts: object, data: Tensor | None = None) -> str:
    from hashlib import blake2b  # slow to import, and only an export needs it

    state = blake2b(ascii(parts).encode(), digest_size=8)
    for box in boxes(whole(data.shape), block_shape(data.shape, _BLOCK_ELEMENTS)) if data and data.size else ():
        state.update(contiguous(data.read(box)).tobytes())  # type: ignore[union-attr]
    return state.hexdigest()


def recipes(graph: Graph) -> dict[Node, str]:
    digests: dict[Node, str] = {}
    for node in graph.nodes:
        digests[node] = recipe_of(node, digests)
    return digests


def recipe_of(node: Node, below: Mapping[Node, str]) -> str:
    step, inputs = node.signature.step, [(below[value.node], value.position) for value in node.read_inputs]
    return digest(step.results if isinstance(node, Leaf) else step, _own_part(node), inputs)


def _own_part(node: Node) -> object:
    signature = node.signature
    if isinstance(node, Leaf):
        return digest(data=node.constant.data) if isinstance(node.constant, Inline) else name_of(node.constant)
    if isinstance(signature, RoutineSignature):
        return signature.site.symbol, signature.site.scalars, signature.site.routine.fingerprint
    return signature.outline.functions if isinstance(signature, OutlinedSignature) else None
