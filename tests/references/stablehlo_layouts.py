"""Cases of the StableHLO ops that only move elements, or count."""

from math import prod

import numpy as np

from prefold_core.dialects.stablehlo.elements import INTEGERS
from tests.references.cases import integer_range, random_shape, tensor_type
from tests.references.stablehlo_text import (
    FINITE_FLOATS,
    Tensor,
    array,
    chance,
    draw,
    draw_indices,
    fields,
    function,
    literal,
    number,
    numbers,
    one_op,
    pick,
    some_axes,
    tensor,
)


def _sizes(rng, *lists):
    """Operands that hold these numbers, in one of the types that can."""
    most = max(size for sizes in lists for size in [0, *sizes])
    element = pick(rng, {element for element in INTEGERS if integer_range(element.removeprefix("u"))[1] >= most})
    return [tensor(sizes, element) for sizes in lists]


def _moving(row, operands, expected, attributes=None):
    return one_op(row.name, operands, [Tensor(expected, operands[0].element).type], attributes, expected=[expected])


def constant(row, rng, element):
    """A constant is only lowered inside a region."""
    value = draw(rng, random_shape(rng), element)
    branch = f"%c = stablehlo.constant {literal(value)}\nstablehlo.return %c : {value.type}"
    return one_op("stablehlo.case", [tensor(0, "i32")], [value.type], regions=[branch])


def iota(row, rng, element):
    shape = list(random_shape(rng, least_rank=1))
    axis = number(rng, 0, len(shape) - 1)
    if element in INTEGERS:
        shape[axis] = min(pick(rng, [shape[axis], 200]), integer_range(element)[1] + 1)
    elif element not in FINITE_FLOATS:
        shape[axis] = pick(rng, [shape[axis], 300])
    operands = _sizes(rng, shape) if "dynamic" in row.name else []
    return one_op(row.name, operands, [tensor_type(shape, element)], {"iota_dimension": axis})


def broadcast(row, rng, element):
    operand, sizes = draw(rng, random_shape(rng, most_rank=2), element), random_shape(rng, most_rank=2)
    expected = np.broadcast_to(operand.data, sizes + operand.data.shape)
    return _moving(row, [operand], expected, {"broadcast_sizes": array(sizes)})


def broadcast_in_dim(row, rng, element):
    shape = random_shape(rng)
    axes = some_axes(rng, len(shape))
    sizes = [pick(rng, [1, shape[axis], shape[axis]]) for axis in axes]
    operands, attributes = [draw(rng, sizes, element)], {"broadcast_dimensions": array(axes)}
    if "dynamic" in row.name:
        operands += _sizes(rng, shape)
        for name, expands in ("known_expanding_dimensions", True), ("known_nonexpanding_dimensions", False):
            known = [n for n, axis in enumerate(axes) if (sizes[n] != shape[axis]) == expands]
            attributes[name] = pick(rng, [None, array(known)])
    return one_op(row.name, operands, [tensor_type(shape, element)], attributes)


def transpose(row, rng, element):
    shape = random_shape(rng)
    order = some_axes(rng, len(shape), len(shape))
    result = tensor_type([shape[axis] for axis in order], element)
    return one_op(row.name, [draw(rng, shape, element)], [result], {"permutation": array(order)})


def reshape(row, rng, element):
    factors = random_shape(rng, most_rank=5)

    def grouped():
        cuts = sorted(numbers(rng, number(rng, 0, 3), 0, len(factors)))
        groups = np.split(rng.permutation(np.array(factors, int)), cuts)
        return [] if prod(factors) == 1 and chance(rng) else [int(prod(group)) for group in groups]

    operand, shape = draw(rng, grouped(), element), grouped()
    return one_op(row.name, [operand, *_sizes(rng, shape)[: "dynamic" in row.name]], [tensor_type(shape, element)])


def reverse(row, rng, element):
    operand = draw(rng, random_shape(rng), element)
    return one_op(row.name, [operand], [operand.type], {"dimensions": array(some_axes(rng, operand.data.ndim))})


def concatenate(row, rng, element):
    shape = random_shape(rng, least_rank=1)
    axis = number(rng, 0, len(shape) - 1)
    parts = [draw(rng, (*shape[:axis], size, *shape[axis + 1 :]), element) for size in numbers(rng, 3, 0, 3)]
    operands = [pick(rng, parts) for _ in range(number(rng, 1, 4))]
    result = Tensor(np.concatenate([operand.data for operand in operands], axis), element)
    return one_op(row.name, operands, [result.type], {"dimension": axis})


def pad(row, rng, element):
    shape = random_shape(rng, most_rank=3)
    least = pick(rng, [0, -3])
    low, high = (numbers(rng, len(shape), least, 3) for _ in range(2))
    interior = numbers(rng, len(shape), 0, pick(rng, [0, 2]))
    result = [a + b + size + max(0, size - 1) * gap for a, b, size, gap in zip(low, high, shape, interior, strict=True)]
    if min(result, default=0) < 0:
        return None
    attributes = {"edge_padding_low": array(low), "edge_padding_high": array(high), "interior_padding": array(interior)}
    operands = [draw(rng, shape, element), draw(rng, (), element)]
    return one_op(row.name, operands, [tensor_type(result, element)], attributes)


def slice_(row, rng, element):
    shape = random_shape(rng)
    operand, strides = draw(rng, shape, element), numbers(rng, len(shape), 1, 3)
    starts = [number(rng, 0, size // pick(rng, [1, 3, 3])) for size in shape]
    limits = [pick(rng, [size, size, number(rng, start, size)]) for start, size in zip(starts, shape, strict=True)]
    expected = operand.data[(*map(slice, starts, limits, strides), ...)]
    if "dynamic" in row.name:
        return _moving(row, [operand, *_sizes(rng, starts, limits, strides)], expected)
    attributes = {"start_indices": array(starts), "limit_indices": array(limits), "strides": array(strides)}
    return one_op(row.name, [operand], [Tensor(expected, element).type], attributes)


def _window(rng, shape):
    return [number(rng, min(size, pick(rng, [0, *[1] * 9])), size) for size in shape]


def dynamic_slice(row, rng, element):
    shape, index = random_shape(rng), pick(rng, INTEGERS)
    operand, sizes = draw(rng, shape, element), _window(rng, shape)
    starts = [draw_indices(rng, (), size, index) for size in shape]
    if "update" in row.name:
        return one_op(row.name, [operand, draw(rng, sizes, element), *starts], [operand.type])
    return one_op(row.name, [operand, *starts], [tensor_type(sizes, element)], {"slice_sizes": array(sizes)})


def draw_indexing(rng, element):
    """What a gather and a scatter share, in a gather's words: the operand, the indices, and the rest by name."""
    shape = random_shape(rng, most_rank=3, empty=chance(rng))
    roles = [pick(rng, ["window", "window", "collapsed", "batch"]) if size else "window" for size in shape]
    window, collapsed, batching = (
        [a for a, r in enumerate(roles) if r == role] for role in ("window", "collapsed", "batch")
    )
    sizes = [size if role == "window" else 1 for size, role in zip(_window(rng, shape), roles, strict=True)]
    started = [axis for axis in some_axes(rng, len(shape), len(shape)) if axis not in batching and chance(rng, 0.8)]
    batch = list(random_shape(rng, len(batching), max(2, len(batching))))
    paired = some_axes(rng, len(batch), len(batching))
    for axis, position in zip(batching, paired, strict=True):
        batch[position] = shape[axis]
    vector_axis = number(rng, 0, len(batch))
    is_implicit = len(started) == 1 and vector_axis == len(batch) and chance(rng)
    index_shape = batch if is_implicit else [*batch[:vector_axis], len(started), *batch[vector_axis:]]
    offsets, moved = sorted(some_axes(rng, len(batch) + len(window), len(window))), list(batch)
    for position, axis in zip(offsets, window, strict=True):
        moved.insert(position, sizes[axis])
    dimension_numbers = {
        "offset_dims": offsets,
        "collapsed_slice_dims": collapsed,
        "operand_batching_dims": batching,
        "start_indices_batching_dims": [position + (position >= vector_axis) for position in paired],
        "start_index_map": started,
        "index_vector_dim": vector_axis,
    }
    indices = draw_indices(rng, index_shape, min(shape, default=0))
    return draw(rng, shape, element), indices, dimension_numbers, sizes, moved


def gather(row, rng, element):
    operand, indices, dimension_numbers, sizes, result = draw_indexing(rng, element)
    attributes = {"dimension_numbers": fields("gather", **dimension_numbers), "slice_sizes": array(sizes)}
    attributes["indices_are_sorted"] = pick(rng, [None, indices.data.size <= 1])
    return one_op(row.name, [operand, indices], [tensor_type(result, element)], attributes)


def torch_index_select(row, rng, element):
    shape = random_shape(rng, least_rank=1, empty=False)
    axis = number(rng, 0, len(shape) - 1)
    batch, index = number(rng, 0, axis), pick(rng, INTEGERS)
    operand, picked = draw(rng, shape, element), random_shape(rng, most_rank=2)
    indices = tensor(rng.integers(0, min(shape[axis], integer_range(index)[1] + 1), shape[:batch] + picked), index)
    expected = np.empty(shape[:axis] + picked + shape[axis + 1 :], operand.data.dtype)
    for at in np.ndindex(shape[:batch]):
        expected[at] = np.take(operand.data[at], np.asarray(indices.data[at], int), axis - batch)
    return _moving(row, [operand, indices], expected, {"dim": axis, "batch_dims": batch})


def get_dimension_size(row, rng, element):
    operand = draw(rng, random_shape(rng, least_rank=1), element)
    return one_op(row.name, [operand], ["tensor<i32>"], {"dimension": number(rng, 0, operand.data.ndim - 1)})


def set_dimension_size(row, rng, element):
    shape = random_shape(rng, least_rank=1)
    operand, axis = draw(rng, shape, element), number(rng, 0, len(shape) - 1)
    size = number(rng, 0, shape[axis])
    expected = Tensor(np.take(operand.data, range(size), axis), element)
    dynamic = tensor_type([*shape[:axis], "?", *shape[axis + 1 :]], element)
    body = f"""%d = stablehlo.set_dimension_size %a0, %a1, dim = {axis} : ({operand.type}, tensor<i32>) -> {dynamic}
        %r = stablehlo.convert %d : ({dynamic}) -> {expected.type}"""
    return function([operand, tensor(size, "i32")], [expected.type], body, expected=[expected.data])


def tuples(row, rng, element):
    """One tuple inside another."""
    first, second = (draw(rng, random_shape(rng), element) for _ in range(2))
    inner, chosen = f"tuple<{first.type}, {second.type}>", number(rng, 0, 1)
    outer, result = f"tuple<{first.type}, {inner}>", (first, second)[chosen].type
    body = f"""%inner = stablehlo.tuple %a0, %a1 : {inner}
        %outer = stablehlo.tuple %a0, %inner : {outer}
        %again = stablehlo.get_tuple_element %outer[1] : ({outer}) -> {inner}
        %r = stablehlo.get_tuple_element %again[{chosen}] : ({inner}) -> {result}"""
    return function([first, second], [result], body)


GENERATORS = {
    **{g.__name__: g for g in (constant, broadcast, transpose, reverse, concatenate, pad, gather, torch_index_select)},
    **{g.__name__: g for g in (get_dimension_size, set_dimension_size)},
    **{prefix + g.__name__: g for g in (iota, broadcast_in_dim, reshape) for prefix in ("", "dynamic_")},
    **dict.fromkeys(["slice", "real_dynamic_slice"], slice_),
    **dict.fromkeys(["dynamic_slice", "dynamic_update_slice"], dynamic_slice),
    **dict.fromkeys(["tuple", "get_tuple_element"], tuples),
}
