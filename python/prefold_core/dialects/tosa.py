"""TOSA."""

from prefold_core.dialects.dialect import ADD, MULTIPLY, SELECT, SUBTRACT, Dialect
from prefold_core.dialects.rewriting import rewriting, widened

_EFFECTS = ("tosa.custom", "tosa.variable", "tosa.assert")
_ZERO_POINTS = {
    **dict.fromkeys(["tosa.conv2d", "tosa.conv3d", "tosa.depthwise_conv2d", "tosa.transpose_conv2d"], (3, 4)),
    **dict.fromkeys(["tosa.avg_pool2d", "tosa.negate"], (1, 2)),
    "tosa.matmul": (2, 3),
    "tosa.mul": (2,),
    "tosa.pad": (2,),
    "tosa.rescale": (1, 2, 3, 4),
}


_HALVES_IN_F32 = widened("tosa.cast", {"f16": "f32", "bf16": "f32"})


DIALECT = Dialect(
    name="tosa",
    constant="tosa.const",
    attribute="values",
    folds=lambda name: not name.startswith(_EFFECTS),
    constant_operands=_ZERO_POINTS,
    contractions={"tosa.matmul": (0, 1)},
    # On integers, a multiplication also shifts.
    arithmetic={"tosa.add": ADD, "tosa.sub": SUBTRACT, "tosa.mul": (MULTIPLY[0], None), "tosa.select": SELECT},
    cast="tosa.cast",
    lowering=[
        # Their lowerings round at every step, in the narrow type.
        rewriting(dict.fromkeys(["tosa.sigmoid", "tosa.reduce_sum", "tosa.reduce_product"], _HALVES_IN_F32)),
        "func.func(tosa-to-scf, tosa-optional-decompositions, tosa-to-linalg-named, tosa-to-linalg)",
        "func.func(tosa-to-arith{include-apply-rescale=true}, tosa-to-tensor), canonicalize",
    ],
)
