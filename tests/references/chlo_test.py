"""Every row of CHLO's table, against its definition."""

import numpy as np
import pytest

from prefold_core.dialects.chlo import TABLE
from prefold_core.dialects.stablehlo.elements import COMPLEX
from tests.references import stablehlo_elementwise
from tests.references.cases import random_shape, tensor_type
from tests.references.stablehlo_text import check_with, draw, literal, number, one_op, pick, tensor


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


GENERATORS = {**stablehlo_elementwise.GENERATORS, "constant": constant, "constant_like": constant_like, "top_k": top_k}


@pytest.mark.parametrize("name", TABLE)
def test_row(name):
    check_with(GENERATORS[name.removeprefix("chlo.").removeprefix("broadcast_")], TABLE[name])
