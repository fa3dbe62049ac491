"""The layout engine: ops that only move elements."""

from collections.abc import Callable
from math import prod

import numpy as np

from prefold_core.dialects.core import CONSTANT, CONSTANT_DATA, PACKS, REGROUP_BITS, UNPACKS, writes_each_once
from prefold_core.errors import undefined
from prefold_core.evaluate.bits import regrouped_bits
from prefold_core.evaluate.call import Call
from prefold_core.evaluate.loops import in_result_order, loop_sizes, over_loops
from prefold_core.ir.steps import INDEXING_MAPS
from prefold_core.tensors import layout
from prefold_core.tensors.stored import in_memory
from prefold_core.tensors.tensor import Shape, Tensor
from prefold_core.tensors.uninitialised import Uninitialised

_SLICE = "static_offsets", "static_sizes", "static_strides"


def result_shape(call: Call, first: int) -> Shape:
    """The result's shape, with its dynamic sizes taken from the operands from `first` on."""
    dynamic = call.indices(first)
    shape = tuple(next(dynamic) if size is None else size for size in call.step.results[0].sizes)
    if min(shape, default=0) < 0:
        raise undefined("a size is negative")
    return shape


def _extract_slice(call: Call) -> Tensor:
    offsets, sizes, strides = call.mixed(1, *_SLICE)
    # The result's type keeps the static sizes in order, less some ones.
    wanted, shape = list(call.step.results[0].sizes), []
    for declared, size in zip(call.step.get("static_sizes"), sizes, strict=True):
        if wanted and wanted[0] == (declared if declared >= 0 else None):
            shape.append(size)
            del wanted[0]
    return layout.reshape(layout.extract_slice(call.tensor(0), offsets, sizes, strides), tuple(shape))


def _collapse(call: Call) -> Tensor:
    source = call.tensor(0)
    return layout.reshape(source, tuple(prod(source.shape[a] for a in g) for g in call.step.get("reassociation")))


def _dim(call: Call) -> Tensor:
    shape, (axis,) = call.tensor(0).shape, call.integers(1)
    if not 0 <= axis < len(shape):
        raise undefined("the tensor has no such dimension")
    return layout.from_array(np.array(shape[axis], np.int64))


def _insert(call: Call) -> Tensor:
    index = tuple(call.indices(2))
    return layout.insert_slice(call.tensor(0), call.tensor(1), index, (1,) * len(index), (1,) * len(index))


def _from_elements(call: Call) -> Tensor:
    result = call.step.results[0]
    elements = [layout.reshape(call.tensor(position), (1,)) for position in range(call.operand_count)]
    flat = layout.concat(elements, 0) if elements else Uninitialised((0,), result.element.dtype)
    return layout.reshape(flat, result.sizes)


def padded_shape(call: Call) -> tuple[Shape, Shape]:
    """The shape of a pad's result, and where the source starts in it."""
    low, high = call.mixed(1, "static_low", "static_high")
    return tuple(map(sum, zip(low, call.tensor(0).shape, high, strict=True))), low


def _pad(call: Call) -> Tensor | None:
    (value,) = call.step.regions[0].yields
    if value >= 0 or call.step.regions[0].instructions:
        return None
    shape, low = padded_shape(call)
    return layout.pad(call.tensor(0), layout.broadcast(call.tensor(value), shape), low)


def _outer_order(call: Call, rank: int) -> list[int]:
    return list(call.step.get("outer_dims_perm") or range(rank))


def _destination_shape(call: Call) -> Shape:
    shape: Shape | None = call.step.results[0].static_shape
    return call.tensor(1).shape if shape is None else shape


def _pack(call: Call) -> Tensor:
    source, padded = call.tensor(0), call.step.get("operandSegmentSizes")[2]
    (sizes,) = call.mixed(2 + padded, "static_inner_tiles")
    tiles = dict(zip(call.step.get("inner_dims_pos"), sizes, strict=True))
    packed = layout.pack(source, tiles, _outer_order(call, len(source.shape)), call.tensor(2) if padded else None)
    if call.inputs[1] and packed.shape != call.tensor(1).shape:
        raise undefined("the destination does not have the packed shape")
    return packed


def _unpack(call: Call) -> Tensor:
    source, shape = call.tensor(0), _destination_shape(call)
    if call.mixed(2, "static_inner_tiles") != [source.shape[len(shape) :]]:
        raise undefined("the source does not have the tiles' shape")
    return layout.unpack(source, call.step.get("inner_dims_pos"), _outer_order(call, len(shape)), shape)


def from_bytes(data: Tensor, shape: Shape) -> Tensor:
    """A constant's flat data, which has one element if it is a splat."""
    return layout.broadcast(layout.element(data), shape) if data.size == 1 else layout.reshape(data, shape)


def _constant(call: Call) -> Tensor:
    type = call.step.results[0]
    return from_bytes(in_memory(call.step.get(CONSTANT_DATA), type.element.dtype), type.sizes)


def _resigned(call: Call) -> Tensor | None:
    """Lowerings cast between signed, unsigned and signless integers this way."""
    source, result = call.operand(0).element, call.step.results[0].element
    return call.tensor(0) if source.name.lstrip("su") == result.name.lstrip("su") else None


def _regroup(call: Call) -> Tensor | None:
    source, type = call.operand(0), call.step.results[0]
    return None if type.static_shape is None else regrouped_bits(source, type.element, type.static_shape)


_OPS: dict[str, Callable[[Call], Tensor | None]] = {
    CONSTANT: _constant,
    REGROUP_BITS: _regroup,
    "builtin.unrealized_conversion_cast": _resigned,
    **dict.fromkeys(PACKS, _pack),
    **dict.fromkeys(UNPACKS, _unpack),
    "tensor.bitcast": lambda call: call.tensor(0),
    "tensor.cast": lambda call: call.tensor(0),
    "tensor.collapse_shape": _collapse,
    "tensor.concat": lambda call: layout.concat(
        list(map(call.tensor, range(call.operand_count))), call.step.get("dim")
    ),
    "tensor.dim": _dim,
    "tensor.empty": lambda call: Uninitialised(result_shape(call, 0), call.step.results[0].element.dtype),
    "tensor.expand_shape": lambda call: layout.reshape(call.tensor(0), *call.mixed(1, "static_output_shape")),
    "tensor.extract": lambda call: layout.element(call.tensor(0), tuple(call.indices(1))),
    "tensor.extract_slice": _extract_slice,
    "tensor.from_elements": _from_elements,
    "tensor.insert": _insert,
    "tensor.insert_slice": lambda call: layout.insert_slice(call.tensor(0), call.tensor(1), *call.mixed(2, *_SLICE)),
    "tensor.pad": _pad,
    "tensor.rank": lambda call: layout.from_array(np.array(len(call.tensor(0).shape), np.int64)),
    "tensor.reshape": lambda call: layout.reshape(call.tensor(0), tuple(call.integers(1))),
    "tensor.splat": lambda call: layout.broadcast(call.tensor(0), result_shape(call, 1)),
}


def _structured(call: Call) -> list[Tensor] | None:
    """Transposes, broadcasts, fills and copies, by whatever name: the body yields what it is given."""
    maps, body = call.step.get(INDEXING_MAPS), call.step.regions[0]
    first_init = call.operand_count - len(call.step.results)
    if body.instructions or not all(map(writes_each_once, maps[first_init:], call.step.results)):
        return None
    loops, results = loop_sizes(call), []
    for value, result_map in zip(body.yields, maps[first_init:], strict=True):
        if value < 0:
            visited: Tensor | None = layout.broadcast(call.tensor(value), loops)
        else:
            position = body.arguments.index(value)
            visited = over_loops(call.tensor(position), maps[position], loops)
        if visited is None:
            return None
        results.append(in_result_order(visited, result_map))
    return results


def move_elements(call: Call) -> list[Tensor] | None:
    if call.step.name in _OPS:
        result = _OPS[call.step.name](call)
        return None if result is None else [result]
    return _structured(call) if call.step.get(INDEXING_MAPS) and call.step.regions else None
