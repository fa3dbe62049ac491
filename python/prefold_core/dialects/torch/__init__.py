"""torch. An op's definition is eager PyTorch on the CPU.

torch-mlir's lowerings differ from it on unsigned and boolean types, infinities, empty tensors, promotion and much else,
and its folders do too. So each row's correction writes its op in the core language, as definitions.py explains, and
torch-mlir converts only the constants and the function's types.
"""

from prefold_core.dialects.core import words
from prefold_core.dialects.dialect import DIVIDE, MULTIPLY, SELECT, Dialect, OwnTypes
from prefold_core.dialects.table import Table
from prefold_core.dialects.torch import (  # noqa: F401 (they add the rows)
    arithmetic,
    assembly,
    comparisons,
    factories,
    functions,
    indexing,
    layouts,
    normalisations,
    numbers,
    ordering,
    products,
    reductions,
    windows,
)
from prefold_core.dialects.torch.definitions import ROWS
from prefold_core.dialects.torch.elements import VALUE_TENSOR
from prefold_core.dialects.torch.mutation import may_change
from prefold_core.dialects.torch.wrappers import unwrapped_name
from prefold_core.ir.bindings import Module, Operation
from prefold_core.ir.walking import all_ops
from prefold_core.tensors.tensor import Shape

BUILTIN_CASTS = "torch_c.from_builtin_tensor", "torch_c.to_builtin_tensor"
TABLE = Table(ROWS, unwrapped_name)


def _as_builtin(text: str) -> str | None:
    found = VALUE_TENSOR.fullmatch(text)
    return f"tensor<{''.join(f'{size}x' for size in found[1].split(',') if size)}{found[2]}>" if found else None


def _with_shape(text: str, shape: Shape) -> str:
    return VALUE_TENSOR.sub(rf"!torch.vtensor<[{','.join(map(str, shape))}],\2>", text)


def _drop_modifiers(module: Module) -> None:
    """The corrections have read the numbers and lists, and left them unused."""
    for op in reversed(all_ops(module.operation)):
        if op.name in TABLE and not any(True for result in op.results for _ in result.uses):
            op.erase()


def _may_change(op: Operation, position: int) -> bool:
    """An op with a row only reads, but a list that goes into another can be taken out again and changed."""
    return (op.name not in TABLE or op.name == "torch.prim.ListConstruct") and may_change(op, position)


DIALECT = Dialect(
    name="torch",
    constant="torch.vtensor.literal",
    table=TABLE,
    folds=TABLE.__contains__,
    may_change=_may_change,
    types=OwnTypes(_as_builtin, _with_shape, "torch.tensor_static_info_cast", *BUILTIN_CASTS),
    contractions={"torch.aten.addmm": (1, 2), **dict.fromkeys(words("mm bmm matmul linear", "torch.aten."), (0, 1))},
    arithmetic={
        "torch.aten.mul.Tensor": MULTIPLY,
        "torch.aten.div.Tensor": (DIVIDE[0], None),
        "torch.aten.where.self": SELECT,
    },
    lowering=[
        TABLE.correct,
        _drop_modifiers,
        "func.func(convert-torch-to-arith), torch-func-backend-type-conversion",
        "func.func(torch-finalizing-backend-type-conversion)",
    ],
)
