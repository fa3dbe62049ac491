"""The loop nest of a structured op, and its operands seen from those loops."""

from collections.abc import Sequence

from prefold_core.errors import undefined, unsupported
from prefold_core.evaluate.call import Call
from prefold_core.ir.affine import AffineMap, Linear
from prefold_core.ir.steps import INDEXING_MAPS
from prefold_core.tensors import layout
from prefold_core.tensors.tensor import Mode, Shape, Tensor


def loop_sizes(call: Call) -> Shape:
    maps: Sequence[AffineMap] = call.step.get(INDEXING_MAPS)
    first_init = call.operand_count - len(call.step.results)
    sizes: dict[int, int] = {}
    for position, map in enumerate(maps):
        operand = call.inputs[position]
        shape = operand.tensor.shape if operand else call.step.results[position - first_init].sizes
        for dimension, size in zip(map.dimensions, shape, strict=True):
            if dimension is not None and size is not None and sizes.setdefault(dimension, size) != size:
                raise undefined("its operands disagree on a size")
    if len(sizes) < maps[0].inputs:
        raise unsupported("its shape comes from a value that is not constant")
    return tuple(sizes[dimension] for dimension in range(len(sizes)))


def over_loops(tensor: Tensor, map: AffineMap, loops: Shape) -> Tensor | None:
    """The element that each trip reads, as a layout. None if the map is not linear."""
    if tensor.size and loops == tensor.shape and map.dimensions == tuple(range(len(loops))):
        return tensor
    rows = [result for result in map.results if isinstance(result, Linear)]
    if len(rows) < len(map.results):
        return None
    modes = [Mode(size, tuple(row.factors[loop] for row in rows)) for loop, size in enumerate(loops)]
    return layout.window(tensor, tuple(row.constant for row in rows), modes)


def in_result_order(tensor: Tensor, map: AffineMap) -> Tensor:
    """Arrange one element for each trip as the result that `map` writes them to, each once."""
    ordered = layout.transpose(tensor, [dimension for dimension in map.dimensions if dimension is not None])
    return layout.reshape(ordered, tuple(1 if loop is None else tensor.shape[loop] for loop in map.dimensions))
