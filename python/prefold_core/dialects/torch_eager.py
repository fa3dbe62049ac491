"""Rewrites a torch op so that its lowering computes what eager PyTorch does."""

import re
import struct
from collections.abc import Mapping, Sequence

import numpy as np

import prefold_kernels as kernels
from prefold_core.dialects.core import words
from prefold_core.dialects.rewriting import create
from prefold_core.errors import OWN_ASSERT, unsupported
from prefold_core.ir.bindings import Operation, Type, Value

VALUE_TENSOR = re.compile(r"!torch\.vtensor<\[([\d?,]*)\],(.+)>")
_SCALAR_TYPES = {
    "ui8": 0,
    "si8": 1,
    "si16": 2,
    "si32": 3,
    "si64": 4,
    "f16": 5,
    "f32": 6,
    "f64": 7,
    "i1": 11,
    "bf16": 15,
}
_HALVES, _SMALL_INTEGERS = ("f16", "bf16"), ("ui8", "si8", "si16")

# Eager does these in the type itself. It does all others on f16 and bf16 in f32, and rounds once.
_MOVES = words(
    """NumToTensor _to_copy _unsafe_view alias broadcast_to cat clone constant_pad_nd contiguous convert_element_type
    detach diagonal embedding expand expand_as eye fill flatten flip full full_like gather index index_put index_select
    masked_fill movedim nan_to_num narrow new_ones new_zeros ones ones_like pad permute pixel_shuffle repeat reshape
    roll scalar_tensor scatter select select_scatter slice slice_scatter squeeze stack t tensor_static_info_cast tile
    to transpose tril triu type_as unflatten unfold unsqueeze view where zeros zeros_like arange"""
)
_COMPARISONS = words("eq ne gt ge lt le")
# Eager casts every operand of these to their common type first, Python numbers too.
_PROMOTING = _COMPARISONS | words(
    "add sub rsub floor_divide fmod remainder maximum minimum fmax fmin clamp clamp_min clamp_max atan2"
)
# The same, except that a last operand with no dimensions stays as precise as it is.
_SCALING = words("mul div pow")
# Eager keeps the error of these small, by summing in stages or in f64. Their lowerings round at every step.
_IN_F64 = words(
    """_log_softmax _softmax cumsum elu gelu layer_norm linalg_vector_norm log_softmax mean mish native_layer_norm norm
    sigmoid silu softmax softplus std sum trace var"""
)
# Their lowerings mishandle NaN, so they fold only where there is none.
_NAN_SHY = words("argmax argmin clamp clamp_max clamp_min hardtanh max maximum min minimum relu6 sort topk")
# Their lowerings are right only for integers.
_INTEGERS_ONLY = words("floor_divide fmod prod")
TESTED = (
    _MOVES | _PROMOTING | _SCALING | _IN_F64 | _NAN_SHY | _INTEGERS_ONLY
    | words(
        """__or__ abs acos acosh addcmul addmm all amax amin any asin asinh atan atanh avg_pool2d batch_norm
        bitwise_and bitwise_not bitwise_or bitwise_xor bmm ceil conv2d convolution cos cosh count_nonzero dot einsum erf
        exp exp2 expm1 floor frac hardsigmoid hardswish isinf isnan leaky_relu lerp linear log log10 log1p log2
        logical_and logical_not logical_or matmul max_pool2d mm mv neg outer reciprocal relu round rsqrt sin sinh sqrt
        square tan tanh trunc"""
    )
)  # fmt: skip


def stem(name: str) -> str:
    """`torch.aten.add.Tensor` gives `add`."""
    return re.sub(r"^torch\.(aten\.|prims?\.)?", "", name).partition(".")[0]


def _element(type: Type) -> str:
    found = VALUE_TENSOR.fullmatch(str(type))
    return found[2] if found else ""


def _retyped(type: Type, element: str) -> str:
    return VALUE_TENSOR.sub(rf"!torch.vtensor<[\1],{element}>", str(type))


def _has_dimensions(value: Value) -> bool:
    return "<[]," not in str(value.type)


def _constant(op: Operation, kind: str, **attributes: str) -> Value:
    return create(op, f"torch.constant.{kind}", [f"!torch.{kind}"], [], **attributes)[0]


def _cast(op: Operation, value: Value, element: str) -> Value:
    if _element(value.type) in (element, ""):
        return value
    code, no = _constant(op, "int", value=str(_SCALAR_TYPES[element])), _constant(op, "bool", value="false")
    operands = [value, code, no, no, _constant(op, "none")]
    return create(op, "torch.aten.to.dtype", [_retyped(value.type, element)], operands)[0]


def _cast_number(op: Operation, value: Value, element: str) -> Value:
    if str(value.type) not in ("!torch.float", "!torch.int") or element in ("f64", "si64", "i1"):
        return value
    source = value.owner.operation
    if not source.name.startswith("torch.constant."):
        raise unsupported(f"eager rounds a number that '{op.name}' is given, and it is not a literal")
    number = source.attributes["value"].value
    if "f" not in element:
        wrapped = np.array(int(number)).astype(f"{'u' if element[0] == 'u' else 'i'}{int(element[2:]) // 8}")
        return _constant(op, "int", value=str(wrapped))
    with np.errstate(over="ignore"):
        single, half = np.array([number], np.float32), np.empty(1, np.uint16)
    if element in _HALVES:
        kernels.narrow_floats(element, single, half)
        kernels.widen_floats(element, half, single)
    return _constant(op, "float", value=f"0x{struct.pack('>d', single[0]).hex()} : f64")


def _common_element(op: Operation, name: str) -> str:
    if name not in _COMPARISONS:
        return _element(op.results[0].type)
    a, b = op.operands
    first, second = _element(a.type), _element(b.type)
    if second in ("", first) or ("f" in first and _has_dimensions(a) and not _has_dimensions(b)):
        return "f32" if str(b.type) == "!torch.float" and "f" not in first else first
    if {first, second} <= {"si32", "si64"} or {first, second} == {"f32", "f64"}:
        return max(first, second)
    raise unsupported(f"'{op.name}' compares {first} with {second}, which its lowering promotes wrongly")


def _promoted(op: Operation, name: str) -> list[Value]:
    operands = list(op.operands)
    if name in _PROMOTING | _SCALING:
        element = _common_element(op, name)
        for position, value in enumerate(operands):
            is_scalar = not (_element(value.type) and _has_dimensions(value))
            if not (name in _SCALING and position and is_scalar and element in _HALVES):
                operands[position] = _cast_number(op, _cast(op, value, element), element)
    return operands


def _require_no_nan(op: Operation, value: Value) -> None:
    (flags,) = create(op, "torch.aten.isnan", [_retyped(value.type, "i1")], [value])
    (found,) = create(op, "torch.aten.any", ["!torch.vtensor<[],i1>"], [flags])
    (clean,) = create(op, "torch.aten.logical_not", [found.type], [found])
    (clean,) = create(op, "torch.aten.Bool.Tensor", ["!torch.bool"], [clean])
    create(op, "torch.runtime.assert", [], [clean], message=f'"{OWN_ASSERT}the lowering of {op.name} mishandles NaN"')


def _wider_types(name: str) -> Mapping[str, str]:
    """Lowerings also take ui8 for signed, and crash on si8."""
    floats = dict.fromkeys([*_HALVES, "f32"], "f64") if name in _IN_F64 else dict.fromkeys(_HALVES, "f32")
    return floats | dict.fromkeys(_SMALL_INTEGERS, "si64")


def _refuse_inexact(op: Operation, name: str) -> None:
    result, kinds = _element(op.results[0].type), [str(value.type) for value in op.operands]
    rounding_division = name == "div" and "!torch.str" in kinds
    if (name in _INTEGERS_ONLY or rounding_division) and "f" in result:
        raise unsupported(f"the lowering of '{op.name}' differs from eager on floats")
    if name == "arange" and result in _HALVES and "!torch.float" in kinds:
        raise unsupported(f"eager rounds the steps of '{op.name}' in its own way")
    if name == "gelu" and op.operands[1].owner.operation.attributes["value"].value != "none":
        raise unsupported("the lowering of gelu's tanh form has short constants")


def _rebuilt(op: Operation, name: str, types: list[str], operands: list[Value]) -> list[Value]:
    """Negation and floor division lower through f64, which loses the low bits of integers."""

    def aten(name: str, *operands: Value) -> list[Value]:
        return list(create(op, f"torch.aten.{name}", types, operands))

    if _element(types[0]) not in ("si32", "si64"):
        return list(create(op, op.name, types, operands))
    if name == "neg":
        return aten("mul.Scalar", operands[0], _constant(op, "int", value="-1"))
    if name == "floor_divide" or (name == "div" and operands[2].owner.operation.attributes["value"].value == "floor"):
        a, b = operands[:2]
        kind = "Tensor" if _element(b.type) else "Scalar"
        (multiple,) = aten("sub.Tensor", a, *aten(f"remainder.{kind}", a, b), _constant(op, "int", value="1"))
        return aten(f"div.{kind}_mode", multiple, b, _constant(op, "str", value='"trunc"'))
    return list(create(op, op.name, types, operands))


def correct(op: Operation) -> Sequence[Value] | None:
    name = stem(op.name)
    if name not in TESTED or not all(map(_element, op.results.types)):
        return None
    _refuse_inexact(op, name)
    if name in _MOVES:
        return None
    if unknown := {_element(value.type) for value in (*op.operands, *op.results)} - {"", *_SCALAR_TYPES}:
        raise unsupported(f"'{op.name}' is not tested against eager on {min(unknown)}")
    wider = _wider_types(name)
    operands = [
        _cast(op, value, wider.get(_element(value.type), _element(value.type))) for value in _promoted(op, name)
    ]
    if name in _NAN_SHY or (name in _COMPARISONS and op.operands[0] == op.operands[1]):
        for value in operands:
            if "f" in _element(value.type):
                _require_no_nan(op, value)
    types = [_retyped(type, wider.get(_element(type), _element(type))) for type in op.results.types]
    results = _rebuilt(op, name, types, operands)
    return [_cast(op, value, _element(type)) for value, type in zip(results, op.results.types, strict=True)]
