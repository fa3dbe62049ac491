"""Each row of TOSA's table: on all its types against the specification's formulas, and against Arm's model."""

from functools import partial

import numpy as np
import pytest

from prefold_core.dialects.core import words
from prefold_core.dialects.tosa import TABLE
from prefold_core.references.reference import NoAnswer
from prefold_core.references.tosa import REFERENCE
from tests.references import tosa_elementwise, tosa_reductions, tosa_structure
from tests.references.harness import check_row
from tests.references.tosa_cases import Draw, Tensor, as_case, in_branch, stored
from tests.support.folding import MLIR

MODEL_TYPES = words("i1 i8 i16 i32 i64 f16 bf16 f32 f8E4M3FN f8E5M2")
# The ops for which the model lacks some of those.
LACKING = {
    "i1": """bitwise_and bitwise_not bitwise_or bitwise_xor equal greater greater_equal maximum minimum mul reduce_max
        reduce_min""",
    "i8 i16": "abs add clz equal greater greater_equal maximum minimum reduce_product reduce_sum sub",
    "i32": "clamp max_pool2d max_pool2d_adaptive reduce_product resize",
    "i64": """clamp conv2d conv3d depthwise_conv2d matmul max_pool2d max_pool2d_adaptive reduce_product resize scatter
        transpose_conv2d""",
    "f8E4M3FN f8E5M2": "abs equal greater greater_equal maximum minimum negate reduce_max reduce_min select",
}


@np.errstate(all="ignore")
def generate(name, for_model, rng, element):
    short = name.removeprefix("tosa.")
    if short in tosa_reductions.GENERATORS:
        draw = tosa_reductions.GENERATORS[short](rng, element, any_order=not for_model)
    else:
        draw = (tosa_elementwise.GENERATORS | tosa_structure.GENERATORS)[short](rng, element)
    if draw is None:
        return None
    if for_model:
        return as_case(name, draw)._replace(expected=None)
    elements = {tensor.element for tensor in (*draw.operands, *draw.results) if isinstance(tensor, Tensor)}
    if not draw.regions and elements <= TABLE["tosa.cond_if"].types and rng.random() < 0.1:
        draw = in_branch(rng, name, draw)
    return as_case(name, draw)


@pytest.mark.parametrize("name", TABLE)
def test_by_the_specification(name):
    check_row(TABLE[name], partial(generate, name, False))


# The first op is MLIR's own. Without a level, the model allows the second no exponent.
@pytest.mark.parametrize("name", [name for name in TABLE if name not in ("tosa.apply_scale", "tosa.exp2_shape")])
def test_against_the_model(name):
    lacking = words(" ".join(types for types, names in LACKING.items() if name in words(names, "tosa.")))
    row = TABLE[name]
    check_row(row._replace(types=row.types & MODEL_TYPES - lacking), partial(generate, name, True))


def test_the_model_is_overruled_where_it_rounds_twice():
    a = Tensor(np.array([(1 << 24) + (1 << 16) + 1], "i4"), "i32")
    case = as_case("tosa.cast", Draw([a], [stored(a.exact, "bf16")]))
    with MLIR.context(), pytest.raises(NoAnswer, match="f32 first"):
        REFERENCE.evaluate(MLIR.ir.Module.parse(case.text), case.operands)
