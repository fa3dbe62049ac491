"""CHLO, which lowers through StableHLO."""

from collections.abc import Sequence

from prefold_core.dialects import stablehlo
from prefold_core.dialects.core import words
from prefold_core.dialects.dialect import Dialect
from prefold_core.dialects.rewriting import Rule, renamed, rewriting
from prefold_core.errors import unsupported
from prefold_core.ir.bindings import Operation, Value

# Their lowerings are approximations. The first group has exact counterparts, and the second is kept.
_LIBRARY = words("acos acosh asin asinh atan atanh cosh erf erfc sinh tan")
_APPROXIMATED = words("bessel_i1e digamma erf_inv lgamma polygamma zeta broadcast_polygamma broadcast_zeta", "chlo.")


def _library(name: str) -> Rule:
    def rule(op: Operation) -> Sequence[Value] | None:
        if "complex" in str(op.results[0].type):
            raise unsupported(f"the lowering of '{op.name}' only approximates it for complex numbers")
        return renamed(f"math.{name}")(op)

    return rule


DIALECT = Dialect(
    name="chlo",
    constant="stablehlo.constant",
    folds=lambda name: name not in _APPROXIMATED,
    lowering=[
        rewriting({f"chlo.{name}": _library(name) for name in _LIBRARY}),
        "func.func(chlo-legalize-to-stablehlo, shape-legalize-to-stablehlo), canonicalize",
        *stablehlo.DIALECT.lowering,
    ],
)
