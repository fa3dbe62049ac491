"""Teaches prefold a downstream dialect: which op is its constant, and how its other ops lower."""

from typing import Any

import prefold


def swap_axes(op: Any) -> list[Any]:
    source, result = op.operands[0].type, op.results[0].type
    return prefold.from_text(
        op,
        f"""%empty = tensor.empty() : {result}
        %swapped = linalg.transpose ins(%0 : {source}) outs(%empty : {result}) permutation = [1, 0]
        func.return %swapped : {result}""",
    )


# A dialect that is built into the bindings would name its conversion pass instead: lowering=["convert-npu-to-linalg"].
DIALECT = prefold.Dialect(
    name="npu",
    constant="npu.weights",
    attribute="data",
    folds=lambda name: name == "npu.swap_axes",
    lowering=[prefold.rewriting({"npu.swap_axes": swap_axes})],
)
