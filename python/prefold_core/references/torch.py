"""Eager PyTorch on the CPU. It interprets a function by calling the operator that each op is named after."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from importlib import import_module
from importlib.util import find_spec
from math import prod
from typing import Any

import numpy as np

from prefold_core.dialects.registry import as_builtin_type
from prefold_core.ir.bindings import Module, Operation, bindings_of
from prefold_core.ir.inline_data import read_inline
from prefold_core.ir.types import TypeReader, ValueType
from prefold_core.ir.walking import ops_inside
from prefold_core.numerics.arrays import numpy_dtype, to_numpy
from prefold_core.references.reference import NoAnswer, Reference
from prefold_core.tensors.tensor import Array

# Calls an operator on its arguments. It also gets the dtypes that the op declares for its tensor results.
_Call = Callable[[Any, Sequence[Any], Sequence[Any]], Sequence[Any]]

_CASTS = "torch.tensor_static_info_cast", "torch_c.from_builtin_tensor", "torch_c.to_builtin_tensor"
_NUMBERS = {"!torch.int": int, "!torch.float": float, "!torch.bool": bool}
# Eager rounds the numbers that these are given to the result's type, as it does their tensors.
_ROUNDING_NUMBERS = "add", "sub", "rsub", "pow", "remainder", "fmod"


def _torch() -> Any:
    return import_module("torch")


def as_tensor(array: Array) -> Any:
    """The array as a torch tensor. It goes by way of bytes, since torch does not know the types of ml_dtypes."""
    torch = _torch()
    tensor = torch.empty(array.shape, dtype=getattr(torch, array.dtype.name))
    tensor.view(-1).view(torch.uint8).numpy()[:] = np.frombuffer(array.tobytes(), np.uint8)
    return tensor


def _as_array(tensor: Any, type: ValueType) -> Array:
    torch = _torch()
    data = torch.empty(tensor.shape, dtype=tensor.dtype).copy_(tensor).view(-1).view(torch.uint8).numpy()
    return np.frombuffer(data.tobytes(), numpy_dtype(type.element)).reshape(tuple(tensor.shape))


def operator_of(name: str) -> Any:
    _, library, base, overload = [*name.split("."), "default"][:4]
    return reduce(getattr, (library, base, overload), _torch().ops)


def call(operator: Any, arguments: Sequence[Any], dtypes: Sequence[Any] = ()) -> Sequence[Any]:
    pairs = list(zip(operator._schema.arguments, arguments, strict=True))
    keywords = {formal.name: value for formal, value in pairs if formal.kwarg_only}
    results = operator(*(value for formal, value in pairs if not formal.kwarg_only), **keywords)
    return results if isinstance(results, tuple) else [results]


def _call_precisely(operator: Any, arguments: Sequence[Any], dtypes: Sequence[Any]) -> Sequence[Any]:
    """The conversions that are part of the op's meaning come first. All that follows is in f64."""
    torch, name = _torch(), operator._schema.name.partition("::")[2]
    if not dtypes or not all(dtype.is_floating_point for dtype in dtypes) or name == "view":
        return call(operator, arguments)
    named = dict(zip((formal.name for formal in operator._schema.arguments), arguments, strict=True))
    converts = torch.Tag.pointwise in operator.tags or name in _ROUNDING_NUMBERS or named.get("dtype") is not None
    first = torch.promote_types(dtypes[0], torch.float32) if name == "mean" else dtypes[0]

    def widened(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(widened, value))
        if isinstance(value, torch.Tensor) and (converts or value.is_floating_point()) and name != "where":
            wide = (value.to(first) if converts else value).double()
            # Gaps keep eager out of its vector loops, some of which mishandle infinities and huge quotients.
            return torch.stack([wide, wide], -1)[..., 0]
        if isinstance(value, int | float) and name in _ROUNDING_NUMBERS:
            return torch.tensor(value, dtype=torch.float64 if isinstance(value, float) else None).to(first).item()
        return value

    wide = [torch.float64 if key == "dtype" else widened(value) for key, value in named.items()]
    return [result.to(dtype) for result, dtype in zip(call(operator, wide), dtypes, strict=True)]


@contextmanager
def _default_dtype(declared: Sequence[Any]) -> Iterator[None]:
    """A module does not record the default that it was exported under, but a result's type shows it."""
    torch = _torch()
    before, floats = torch.get_default_dtype(), (torch.float16, torch.bfloat16, torch.float64)
    torch.set_default_dtype(declared[0] if declared and declared[0] in floats else torch.float32)
    try:
        yield
    finally:
        torch.set_default_dtype(before)


class _Interpreter:
    def __init__(self, module: Module, call: _Call) -> None:
        self._bindings, self._call = bindings_of(module), call
        self.types = TypeReader(self._bindings, as_builtin_type)
        self._functions = {op.attributes["sym_name"].value: op for op in ops_inside(module.operation)}

    def run(self, function: Operation, arguments: Sequence[Any]) -> list[Any]:
        values = dict(zip(function.regions[0].blocks[0].arguments, arguments, strict=True))
        *ops, terminator = ops_inside(function)
        for op in ops:
            values.update(zip(op.results, self._results(op, [values[value] for value in op.operands]), strict=True))
        return [values[value] for value in terminator.operands]

    def _results(self, op: Operation, operands: list[Any]) -> Sequence[Any]:
        torch, name = _torch(), op.name
        types = [type for type in map(self.types.read, op.results.types) if type]
        dtypes = [getattr(torch, numpy_dtype(type.element).name) for type in types]
        if name == "func.call":
            return self.run(self._functions[op.attributes["callee"].value], operands)
        if name in ("torch.vtensor.literal", "arith.constant"):
            return [self._constant(op, types[0])]
        if name == "torch.constant.device":
            return [torch.device("cpu")]
        if name.startswith("torch.constant."):
            return [None if name == "torch.constant.none" else op.attributes["value"].value]
        if name == "torch.prim.ListConstruct":
            return [operands]
        if name == "torch.prim.NumToTensor.Scalar":
            return [torch.scalar_tensor(operands[0], dtype=dtypes[0])]
        if name in _CASTS:
            return [operands[0].view(dtypes[0])]
        if not name.startswith("torch."):
            raise NoAnswer(f"'{name}' is not a torch op")
        with _default_dtype(dtypes):
            results = self._call(operator_of(name), operands, dtypes)
        if not types:
            return [_NUMBERS.get(str(op.results[0].type), lambda same: same)(results[0])]
        if [result.dtype for result in results] != dtypes:
            raise NoAnswer(f"eager gives '{name}' another type")
        return [result.contiguous() for result in results]  # a value has no strides that a view could object to

    def _constant(self, op: Operation, type: ValueType) -> Any:
        shape = type.static_shape or ()
        data = read_inline(self._bindings, op, "value", type.element, prod(shape))
        if data is None:
            raise NoAnswer("a constant is not inline")
        bits = np.resize(np.frombuffer(bytes(data), type.element.dtype), prod(shape)).reshape(shape)
        return as_tensor(to_numpy(bits, type.element))


def _evaluate(call: _Call, module: Module, operands: Sequence[Array]) -> Sequence[Array]:
    _torch().set_num_threads(1)
    interpreter, function = _Interpreter(module, call), ops_inside(module.operation)[0]
    try:
        with warnings.catch_warnings(action="ignore"):
            results = interpreter.run(function, list(map(as_tensor, operands)))
    except (AttributeError, IndexError, RuntimeError, TypeError, ValueError) as error:
        raise NoAnswer(f"eager refuses it: {str(error).strip()[:200]}") from None
    types = map(interpreter.types.read, function.attributes["function_type"].value.results)
    return [_as_array(result, type) for result, type in zip(results, types, strict=True) if type]


REFERENCE = Reference(
    name="eager PyTorch",
    is_installed=lambda: find_spec("torch") is not None,
    package="torch",
    most_steps=1 << 28,
    evaluate=partial(_evaluate, call),
    evaluate_precisely=partial(_evaluate, _call_precisely),
)
