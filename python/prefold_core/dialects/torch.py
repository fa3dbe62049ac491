"""torch. An op's definition is eager PyTorch on the CPU, from which many lowerings differ.

So only the ops that are tested against eager fold, after the corrections in torch_eager.py.
"""

from prefold_core.dialects import tm_tensor, torch_eager
from prefold_core.dialects.core import words
from prefold_core.dialects.dialect import DIVIDE, MULTIPLY, SELECT, Dialect, OwnTypes
from prefold_core.dialects.rewriting import rewriting
from prefold_core.tensors.tensor import Shape

# These make sizes, numbers and lists.
_PARAMETERS = ("torch.constant.", "torch.prim.ListConstruct", "torch.aten.size", "torch.aten.item", "torch.aten.Int.")
BUILTIN_CASTS = "torch_c.from_builtin_tensor", "torch_c.to_builtin_tensor"


def _folds(name: str) -> bool:
    return name.startswith(_PARAMETERS) or torch_eager.stem(name) in torch_eager.TESTED


def _as_builtin(text: str) -> str | None:
    found = torch_eager.VALUE_TENSOR.fullmatch(text)
    return f"tensor<{''.join(f'{size}x' for size in found[1].split(',') if size)}{found[2]}>" if found else None


def _with_shape(text: str, shape: Shape) -> str:
    return torch_eager.VALUE_TENSOR.sub(rf"!torch.vtensor<[{','.join(map(str, shape))}],\2>", text)


DIALECT = Dialect(
    name="torch",
    constant="torch.vtensor.literal",
    folds=_folds,
    types=OwnTypes(_as_builtin, _with_shape, "torch.tensor_static_info_cast", *BUILTIN_CASTS),
    contractions={"torch.aten.addmm": (1, 2), **dict.fromkeys(words("mm bmm matmul linear", "torch.aten."), (0, 1))},
    arithmetic={
        "torch.aten.mul.Tensor": MULTIPLY,
        "torch.aten.div.Tensor": (DIVIDE[0], None),
        "torch.aten.where.self": SELECT,
    },
    lowering=[
        rewriting({"torch": torch_eager.correct}),
        "func.func(torch-decompose-complex-ops), torch-backend-to-linalg-on-tensors-backend-pipeline",
        *tm_tensor.DIALECT.lowering,
    ],
)
