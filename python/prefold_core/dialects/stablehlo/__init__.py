"""StableHLO."""

from prefold_core.dialects.dialect import ADD, DIVIDE, MULTIPLY, SELECT, SUBTRACT, Dialect
from prefold_core.dialects.stablehlo.cleanup import drop_empty_results, erase_dead_ops, forward_scalars
from prefold_core.dialects.stablehlo.rows import TABLE

DIALECT = Dialect(
    name="stablehlo",
    constant="stablehlo.constant",
    table=TABLE,
    folds=TABLE.__contains__,
    contractions=dict.fromkeys(["stablehlo.dot", "stablehlo.dot_general"], (0, 1)),
    arithmetic={
        "stablehlo.add": ADD,
        "stablehlo.subtract": SUBTRACT,
        "stablehlo.multiply": MULTIPLY,
        "stablehlo.divide": DIVIDE,
        "stablehlo.select": SELECT,
    },
    cast="stablehlo.convert",
    lowering=[
        "func.func(stablehlo-legalize-deprecated-ops{fail-on-unused=false})",
        # What corrections make needs them too: a `select_and_scatter` makes a `reduce_window`, and that a `pad`.
        *[drop_empty_results, TABLE.correct] * 3,
        erase_dead_ops,
        "stablehlo-legalize-to-linalg, stablehlo-convert-to-signless, reconcile-unrealized-casts",
        forward_scalars,
        erase_dead_ops,
    ],
)
