"""StableHLO."""

from prefold_core.dialects.dialect import ADD, DIVIDE, MULTIPLY, SELECT, SUBTRACT, Dialect
from prefold_core.dialects.stablehlo.cleanup import clean_up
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
        TABLE.correct,
        # Windowed ops have become pads, dots, reductions and scatters. No correction changes an op twice.
        TABLE.correct,
        "stablehlo-legalize-to-linalg, stablehlo-convert-to-signless, reconcile-unrealized-casts",
        clean_up,
    ],
)
