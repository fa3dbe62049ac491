"""TOSA."""

import re

from prefold_core.dialects.dialect import ADD, MULTIPLY, SELECT, SUBTRACT, Dialect
from prefold_core.dialects.rewriting import create, rewriting
from prefold_core.dialects.tosa.admitted import TABLE
from prefold_core.ir.bindings import Module, Operation, bindings_of
from prefold_core.ir.walking import all_ops, producer_of

_SCREEN = "prefold.screen"
_UNSIGNED = re.compile(r"(?<=[\d?*]x)ui(?=\d+>)|(?<=tensor<)ui(?=\d+>)")
_CONSTANT_OPERANDS = {
    **dict.fromkeys(["tosa.conv2d", "tosa.conv3d", "tosa.depthwise_conv2d", "tosa.transpose_conv2d"], (3, 4)),
    **dict.fromkeys(["tosa.avg_pool2d", "tosa.avg_pool2d_adaptive", "tosa.negate"], (1, 2)),
    "tosa.matmul": (2, 3),
    "tosa.mul": (2,),
    "tosa.pad": (2,),
    "tosa.rescale": (3, 4),
}


def _drop_signs(module: Module) -> None:
    """The corrections have taken every op for which a sign matters, and the core has only signless integers."""
    ir = bindings_of(module).ir
    for op in all_ops(module.operation):
        arguments = (argument for region in op.regions for block in region.blocks for argument in block.arguments)
        for value in (*op.results, *arguments):
            if _UNSIGNED.search(text := str(value.type)):
                value.set_type(ir.Type.parse(_UNSIGNED.sub("i", text)))
        for name in filter(op.attributes.__contains__, ["function_type", "values"]):
            if _UNSIGNED.search(text := str(op.attributes[name])):
                op.attributes[name] = ir.Attribute.parse(_UNSIGNED.sub("i", text))


def _screen_operands(op: Operation) -> None:
    """Every pass runs MLIR's folders, which round in their own ways if they can see where an operand comes from."""
    for position, value in enumerate(op.operands):
        if producer_of(value) is not None and str(value.type).startswith("tensor"):
            (op.operands[position],) = create(op, _SCREEN, [value.type], [value])


DIALECT = Dialect(
    name="tosa",
    constant="tosa.const",
    attribute="values",
    table=TABLE,
    folds=TABLE.__contains__,
    constant_operands=_CONSTANT_OPERANDS,
    contractions={"tosa.matmul": (0, 1)},
    # On integers, a multiplication also shifts.
    arithmetic={"tosa.add": ADD, "tosa.sub": SUBTRACT, "tosa.mul": (MULTIPLY[0], None), "tosa.select": SELECT},
    cast="tosa.cast",
    lowering=[
        TABLE.correct,
        _drop_signs,
        rewriting({"tosa": _screen_operands}),
        "func.func(tosa-to-scf, tosa-to-linalg-named, tosa-to-linalg, tosa-to-arith, tosa-to-tensor)",
        "canonicalize",
        rewriting({_SCREEN: lambda op: list(op.operands)}),
    ],
)
