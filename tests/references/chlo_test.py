"""Every row of CHLO's table, against its definition."""

import numpy as np
import pytest

from prefold_core.dialects.chlo import RAGGED_ROWS, TABLE
from prefold_core.dialects.stablehlo.elements import COMPLEX
from prefold_core.dialects.stablehlo.limits import static_shapes
from tests.references import stablehlo_elementwise
from tests.references.cases import random_shape, tensor_type
from tests.references.stablehlo_text import check_with, draw, literal, number, numbers, one_op, pick, tensor
from tests.references.stablehlo_variants import check_variant, in_a_branch, with_dynamic_shapes


def constant(row, rng, element):
    value = draw(rng, random_shape(rng), element)
    return one_op(row.name, [], [value.type], {"value": literal(value)}, expected=[value.data])


def constant_like(row, rng, element):
    shape, value = random_shape(rng), tensor(1 if element in ("i1", "i2") else 2, element)
    text = f"{value.data.astype(int if element[0] in 'iu' else float)} : {element}" if element not in COMPLEX else ""
    text = text or f"#complex.number<:{element[len('complex<') : -1]} 2.0, 0.0>"
    operands, expected = [draw(rng, shape, pick(rng, row.types))], [np.broadcast_to(value.data, shape)]
    return one_op(row.name, operands, [tensor_type(shape, element)], {"value": text}, expected=expected)


def top_k(row, rng, element):
    shape = (*random_shape(rng, most_rank=2), pick(rng, [1, 2, 5, 19]))
    count = number(rng, 0, shape[-1])
    results = [tensor_type((*shape[:-1], count), each) for each in (element, "i32")]
    return one_op(
        row.name, [draw(rng, shape, element)], results, {"k": count, "is_stable": pick(rng, [None, True, False])}
    )


def ragged_dot(row, rng, element):
    groups, terms, columns = numbers(rng, 3, 1, 3)
    sizes = tensor(numbers(rng, groups, 0, 3), pick(rng, ["i32", "i64"]))
    rows = int(sizes.data.sum()) + pick(rng, [0, 0, 1])
    operands = [draw(rng, (rows, terms), element), draw(rng, (groups, terms, columns), element), sizes]
    attributes = {"ragged_dot_dimension_numbers": RAGGED_ROWS}
    attributes["precision_config"] = pick(rng, [None, "[#chlo<precision HIGHEST>, #chlo<precision DEFAULT>]"])
    return one_op(row.name, operands, [tensor_type((rows, columns), element)], attributes)


GENERATORS = stablehlo_elementwise.GENERATORS | {g.__name__: g for g in (constant, constant_like, ragged_dot, top_k)}


def generator_of(name):
    return GENERATORS[name.removeprefix("chlo.").removeprefix("broadcast_")]


@pytest.mark.parametrize("name", TABLE)
def test_row(name):
    check_with(generator_of(name), TABLE[name])


@pytest.mark.parametrize("name", TABLE)
def test_row_in_a_branch(name):
    check_variant(in_a_branch, generator_of(name), TABLE[name])


@pytest.mark.parametrize("name", [name for name, row in TABLE.items() if static_shapes not in row.limits])
def test_row_with_dynamic_shapes(name):
    check_variant(with_dynamic_shapes, generator_of(name), TABLE[name])
