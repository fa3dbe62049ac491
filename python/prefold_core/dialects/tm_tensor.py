"""torch-mlir's scans, sorts and scatters. They lower to loops, and so are compiled."""

from prefold_core.dialects.dialect import Dialect
from prefold_core.ir.bindings import Module, bindings_of
from prefold_core.ir.walking import all_ops


def _to_loops(module: Module) -> None:
    """IREE's bindings lack these passes, and must still lower the torch ops that need none."""
    if any(op.name.startswith("tm_tensor.") for op in all_ops(module.operation)):
        bindings_of(module).run_passes("func.func(tm-tensor-bufferize, tm-tensor-to-loops)", module)


DIALECT = Dialect(
    name="tm_tensor",
    # The lowering of attention rounds its own way, in the narrow type.
    folds=lambda name: name != "tm_tensor.attention",
    lowering=[_to_loops],
)
