"""torch. An op's definition is eager PyTorch on the CPU, not its lowering."""

import re
from collections.abc import Mapping, Sequence

from prefold_core.dialects import tm_tensor
from prefold_core.dialects.dialect import Dialect, OwnTypes
from prefold_core.tensors.tensor import Shape

_VALUE_TENSOR = re.compile(r"!torch\.vtensor<\[([\d?,]*)\],(.+)>")
_PURE = re.compile(r"torch\.(aten|prims|constant)\.|torch\.(prim\.(ListConstruct|NumToTensor)|tensor_static_info_cast)")
# Random, in place, or uninitialised.
_IMPURE = re.compile(r"rand|bernoulli|dropout|multinomial|uniform|normal|exponential|rrelu|poisson|empty|warn|_(\.|$)")


def _as_builtin(text: str) -> str | None:
    found = _VALUE_TENSOR.fullmatch(text)
    return f"tensor<{''.join(f'{size}x' for size in found[1].split(',') if size)}{found[2]}>" if found else None


def _with_shape(text: str, shape: Shape) -> str:
    return _VALUE_TENSOR.sub(rf"!torch.vtensor<[{','.join(map(str, shape))}],\2>", text)


def _widening(name: str, elements: Sequence[str]) -> Mapping[str, str]:
    return {"f16": "f32", "bf16": "f32"} if "sum" in name else {}


DIALECT = Dialect(
    name="torch",
    constant="torch.vtensor.literal",
    folds=lambda name: bool(_PURE.match(name)) and not _IMPURE.search(name),
    widening=_widening,
    types=OwnTypes(_as_builtin, _with_shape, "torch.tensor_static_info_cast"),
    lowering=[
        "func.func(torch-decompose-complex-ops), torch-backend-to-linalg-on-tensors-backend-pipeline",
        *tm_tensor.DIALECT.lowering,
    ],
)
