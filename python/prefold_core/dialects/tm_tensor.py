"""torch-mlir's scans, sorts and scatters. They lower to loops, and so are compiled."""

from prefold_core.dialects.dialect import Dialect

DIALECT = Dialect(
    name="tm_tensor",
    # The lowering of attention rounds its own way, in the narrow type.
    folds=lambda name: name != "tm_tensor.attention",
    lowering=["func.func(tm-tensor-bufferize, tm-tensor-to-loops)"],
)
