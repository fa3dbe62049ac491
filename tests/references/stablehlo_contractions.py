"""Cases of StableHLO's dots and convolutions, and the windows that other ops share with those."""

from math import prod

import numpy as np

from prefold_core.dialects.stablehlo.elements import ALL, BOOLEAN, COMPLEX, FLOATS, INTEGERS, SCALE
from tests.references.cases import random_shape, tensor_type
from tests.references.stablehlo_text import (
    FINITE_FLOATS,
    array,
    chance,
    draw,
    draw_small,
    fields,
    number,
    numbers,
    one_op,
    pick,
    some_axes,
    tensor,
    widened,
)

_PRECISIONS = ["DEFAULT", "HIGH", "HIGHEST"]


def _types(rng, element):
    """Of the two factors and the result."""
    results = (ALL if element in INTEGERS | BOOLEAN else COMPLEX if element in COMPLEX else FLOATS | COMPLEX) - SCALE
    result = element if element in results and chance(rng) else pick(rng, results - FINITE_FLOATS)
    is_mixed = result not in FINITE_FLOATS and chance(rng, 0.3)
    other = pick(rng, INTEGERS if result in INTEGERS | BOOLEAN else INTEGERS | FLOATS) if is_mixed else element
    return *(element, other)[:: pick(rng, [1, -1])], result


def _factors(rng, shapes, elements, result, terms):
    """None if a sum of that many terms could overflow a type with no infinity."""
    if result in FINITE_FLOATS and terms > 6:
        return None
    drawn = draw_small if result in FINITE_FLOATS else draw
    operands = [drawn(rng, shape, element) for shape, element in zip(shapes, elements, strict=True)]
    return operands[:1] * 2 if operands[0].type == operands[1].type and chance(rng, 0.3) else operands


def _summing(row, operands, shape, element, attributes):
    """The interpreter lacks empty tensors. Where a factor has no elements, every sum has no terms."""
    is_zero = 0 in shape or 0 in operands[1].data.shape or ("dot" in row.name and 0 in operands[0].data.shape)
    expected = [tensor(np.zeros(shape), element).data] if is_zero else None
    return one_op(row.name, operands, [tensor_type(shape, element)], attributes, expected=expected)


def _precision(rng):
    chosen = ", ".join(f"#stablehlo<precision {pick(rng, _PRECISIONS)}>" for _ in range(2))
    return {"precision_config": pick(rng, [None, f"[{chosen}]"])}


def dot(row, rng, element):
    (*elements, result), summed = _types(rng, element), random_shape(rng, 1, 1)
    rows, columns = random_shape(rng, 0, 1), random_shape(rng, 0, 1)
    operands = _factors(rng, [rows + summed, summed + columns], elements, result, prod(summed))
    return operands and _summing(row, operands, rows + columns, result, _precision(rng))


def _product_axes(rng):
    """Each axis is a letter. Returns their sizes, the batch and summed ones, and those of the two factors."""
    groups = [letters[: pick(rng, [0, 1, 1, 2])] for letters in ("ab", "kl", "mn", "pq")]
    letters = "".join(groups)
    sizes = {letter: 0 if chance(rng, 0.02) else number(rng, 1, 4) for letter in letters}
    left, right = ("".join(rng.permutation(list(groups[0] + groups[1] + own))) for own in groups[2:])
    return sizes, groups[0], groups[1], left, right


def dot_general(row, rng, element):
    (*elements, result), (sizes, batch, summed, left, right) = _types(rng, element), _product_axes(rng)
    shapes = [[sizes[letter] for letter in side] for side in (left, right)]
    operands = _factors(rng, shapes, elements, result, prod(map(sizes.get, summed)))
    dimension_numbers = {
        f"{name}_{role}_dimensions": list(map(side.index, letters))
        for role, letters in (("batching", batch), ("contracting", summed))
        for name, side in (("lhs", left), ("rhs", right))
    }
    kept = [*batch, *(letter for letter in left + right if letter not in batch + summed)]
    attributes = {"dot_dimension_numbers": fields("dot", **dimension_numbers), **_precision(rng)}
    return operands and _summing(row, operands, list(map(sizes.get, kept)), result, attributes)


def einsum(row, rng, element):
    """The interpreter lacks it, so the data is such that NumPy's order of the terms does not matter."""
    sizes, _, _, *sides = _product_axes(rng)
    sides = sides[:1] if "unary" in row.name else sides
    letters = sorted(set("".join(sides)))
    kept = "".join(
        letter for letter in map(letters.__getitem__, some_axes(rng, len(letters), len(letters))) if chance(rng, 0.7)
    )
    terms, config = prod(sizes[letter] for letter in letters if letter not in kept), f"{','.join(sides)}->{kept}"
    if terms > 4:
        return None
    operands = [draw_small(rng, list(map(sizes.get, side)), element) for side in sides]
    result = pick(rng, [element, "f32"]) if len(sides) == 2 else element
    expected = tensor(np.einsum(config, *map(widened, operands)) + 0, result)
    return one_op(row.name, operands, [expected.type], {"einsum_config": f'"{config}"'}, expected=[expected.data])


def draw_windows(rng, lengths, dilation=None, base_dilation=None):
    """The windows' sizes, their counts, and the attributes, of which these two are dilations. Some are left out."""
    rank, attributes, steps = len(lengths), {}, []
    for name in "window_strides", dilation, base_dilation:
        steps.append(numbers(rng, rank, 1, pick(rng, [1, 3]) if name else 1))
        if name and (chance(rng) or max(steps[-1], default=1) > 1):
            attributes[name] = array(steps[-1])
    least, most = pick(rng, [(0, 0), (0, 2), (-1, 2)])
    padding = [numbers(rng, 2, least, most) for _ in lengths]
    if most and rank:
        attributes["padding"] = f"dense<{padding}> : tensor<{rank}x2xi64>"
    sizes, counts = [], []
    for length, stride, spread, base, (low, high) in zip(lengths, *steps, padding, strict=True):
        padded = max(0, (length - 1) * base + 1) + low + high
        fitting = max(1, (padded - 1) // spread + 1)
        sizes.append(number(rng, 1, 3 if chance(rng, 0.05) else min(3, fitting)))
        counts.append(max(0, (padded - (sizes[-1] - 1) * spread - 1) // stride + 1))
    return sizes, counts, attributes


def convolution(row, rng, element):
    elements, result, lengths = [element] * 2, _types(rng, element)[-1], random_shape(rng, 0, pick(rng, [2, 2, 3]))
    sizes, counts, attributes = draw_windows(rng, lengths, "rhs_dilation", "lhs_dilation")
    batch_groups, feature_groups = pick(rng, [(1, 1), (1, 1), (1, 2), (1, 3), (2, 1), (3, 1)])
    batch, inputs, outputs = (0 if chance(rng, 0.02) else size for size in numbers(rng, 3, 1, 2))
    outputs *= batch_groups * feature_groups
    sides = [
        {"b": batch * batch_groups, "f": inputs * feature_groups, **dict(enumerate(lengths))},
        {"i": inputs, "o": outputs, **dict(enumerate(sizes))},
        {"b": batch, "f": outputs, **dict(enumerate(counts))},
    ]
    orders = [[list(side)[axis] for axis in some_axes(rng, len(side), len(side))] for side in sides]
    *shapes, shape = ([side[label] for label in order] for side, order in zip(sides, orders, strict=True))
    labels = (f"[{', '.join(map(str, order))}]" for order in orders)
    attributes |= {
        "dimension_numbers": "#stablehlo.conv<{}x{}->{}>".format(*labels),
        "window_reversal": pick(rng, [None, array([chance(rng) for _ in lengths], "i1")]),
        "batch_group_count": batch_groups,
        "feature_group_count": feature_groups,
        **_precision(rng),
    }
    operands = _factors(rng, shapes, elements, result, inputs * prod(sizes))
    return operands and _summing(row, operands, shape, result, attributes)


GENERATORS = {
    "dot": dot,
    "dot_general": dot_general,
    "einsum": einsum,
    "unary_einsum": einsum,
    "convolution": convolution,
}
