"""StableHLO."""

from collections.abc import Mapping, Sequence

from prefold_core.dialects import stablehlo_loops
from prefold_core.dialects.core import REGROUP_BITS
from prefold_core.dialects.dialect import Dialect
from prefold_core.dialects.rewriting import renamed, rewriting
from prefold_core.ir.bindings import Operation, Value

# These talk to other devices, draw random numbers, call outside code, or exist to stop optimisation.
_NOT_FOLDED = tuple(
    "stablehlo." + name
    for name in """after_all all_ async_ collective_ composite create_token cross-replica custom_call infeed
    optimization_barrier outfeed partition_id recv reduce_scatter replica_id rng send""".split()  # noqa: SIM905
)


def _bitcast(op: Operation) -> Sequence[Value] | None:
    """The lowering crashes on complex types, and cannot change the width."""
    source, result = op.operands[0].type, op.results[0].type
    plain = source.shape == result.shape and "complex" not in f"{source}{result}"
    return None if plain else renamed(REGROUP_BITS)(op)


def _widening(name: str, elements: Sequence[str]) -> Mapping[str, str]:
    """The lowering rounds each step of this library function."""
    if name != "stablehlo.logistic":
        return {}
    return {"f16": "f64", "bf16": "f64", "f32": "f64"}


DIALECT = Dialect(
    name="stablehlo",
    constant="stablehlo.constant",
    folds=lambda name: not name.startswith(_NOT_FOLDED),
    widening=_widening,
    lowering=[
        "func.func(stablehlo-legalize-deprecated-ops)",
        rewriting({"stablehlo.bitcast_convert": _bitcast, **stablehlo_loops.RULES}),
        "stablehlo-legalize-to-linalg, stablehlo-convert-to-signless, reconcile-unrealized-casts, canonicalize",
    ],
)
