"""The casts between torch's tensors and builtin ones, through which torch programs read their globals."""

from prefold_core.dialects import torch
from prefold_core.dialects.dialect import Dialect

DIALECT = Dialect(name="torch_c", lowering=torch.DIALECT.lowering, folds=torch.BUILTIN_CASTS.__contains__)
