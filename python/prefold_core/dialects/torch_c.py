"""The casts between torch's tensors and builtin ones, through which torch programs read their globals."""

from prefold_core.dialects import torch
from prefold_core.dialects.dialect import Dialect
from prefold_core.dialects.table import Row, Table, rows
from prefold_core.dialects.torch.elements import INTEGERS, STORED, signless

TABLE = Table(rows(torch.BUILTIN_CASTS, Row("", STORED | set(map(signless, INTEGERS)))))
DIALECT = Dialect(name="torch_c", lowering=torch.DIALECT.lowering, table=TABLE, folds=TABLE.__contains__)
