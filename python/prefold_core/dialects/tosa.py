"""TOSA."""

from collections.abc import Mapping, Sequence

from prefold_core.dialects.dialect import Dialect

_EFFECTS = ("tosa.custom", "tosa.variable", "tosa.assert")
_ZERO_POINTS = {
    **dict.fromkeys(["tosa.conv2d", "tosa.conv3d", "tosa.depthwise_conv2d", "tosa.transpose_conv2d"], (3, 4)),
    **dict.fromkeys(["tosa.avg_pool2d", "tosa.negate"], (1, 2)),
    "tosa.matmul": (2, 3),
    "tosa.mul": (2,),
    "tosa.pad": (2,),
    "tosa.rescale": (1, 2, 3, 4),
}


def _widening(name: str, elements: Sequence[str]) -> Mapping[str, str]:
    """The lowering rounds each step of these, and accumulates in the narrow type; the spec bounds the total error."""
    if name == "tosa.sigmoid":
        return dict.fromkeys(["f16", "bf16", "f32"], "f64")
    return dict.fromkeys(["f16", "bf16"], "f32") if name in ("tosa.reduce_sum", "tosa.reduce_product") else {}


DIALECT = Dialect(
    name="tosa",
    constant="tosa.const",
    attribute="values",
    folds=lambda name: not name.startswith(_EFFECTS),
    constant_operands=_ZERO_POINTS,
    widening=_widening,
    lowering=[
        "func.func(tosa-to-scf, tosa-optional-decompositions, tosa-to-linalg-named, tosa-to-linalg)",
        "func.func(tosa-to-arith{include-apply-rescale=true}, tosa-to-tensor), canonicalize",
    ],
)
