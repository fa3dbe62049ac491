"""StableHLO."""

from collections.abc import Sequence

from prefold_core.dialects import stablehlo_loops
from prefold_core.dialects.core import REGROUP_BITS, words
from prefold_core.dialects.dialect import ADD, DIVIDE, MULTIPLY, SELECT, SUBTRACT, Dialect
from prefold_core.dialects.rewriting import renamed, rewriting, widened
from prefold_core.ir.bindings import Operation, Value

# These talk to other devices, draw random numbers, call outside code, or exist to stop optimisation.
_NOT_FOLDED = words(
    """after_all all_ async_ collective_ composite create_token cross-replica custom_call infeed optimization_barrier
    outfeed partition_id recv reduce_scatter replica_id rng send""",
    "stablehlo.",
)


def _bitcast(op: Operation) -> Sequence[Value] | None:
    """The lowering crashes on complex types, and cannot change the width."""
    source, result = op.operands[0].type, op.results[0].type
    plain = source.shape == result.shape and "complex" not in f"{source}{result}"
    return None if plain else renamed(REGROUP_BITS)(op)


_CORRECTIONS = {
    "stablehlo.bitcast_convert": _bitcast,
    # The lowering rounds each step of this library function.
    "stablehlo.logistic": widened("stablehlo.convert", dict.fromkeys(["f16", "bf16", "f32"], "f64")),
}


DIALECT = Dialect(
    name="stablehlo",
    constant="stablehlo.constant",
    folds=lambda name: not name.startswith(tuple(_NOT_FOLDED)),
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
        "func.func(stablehlo-legalize-deprecated-ops)",
        rewriting(_CORRECTIONS),
        rewriting(stablehlo_loops.RULES),
        "stablehlo-legalize-to-linalg, stablehlo-convert-to-signless, reconcile-unrealized-casts, canonicalize",
    ],
)
