"""StableHLO's own interpreter, which the default bindings have."""

from collections.abc import Sequence
from importlib.util import find_spec
from math import prod
from typing import Any

import numpy as np

from prefold_core.dialects.core import words
from prefold_core.dialects.rewriting import create
from prefold_core.ir.bindings import DEFAULT_NAMESPACE, Module, Operation, Value, bindings_of
from prefold_core.ir.inline_data import read_inline, write_inline
from prefold_core.ir.types import Element, TypeReader
from prefold_core.ir.walking import all_ops, defining_op, ops_inside, parent_of, terminator_of
from prefold_core.numerics.arrays import from_numpy, to_numpy
from prefold_core.references.reference import NoAnswer, Reference
from prefold_core.references.stablehlo_restatements import restate, shaped
from prefold_core.tensors.tensor import Array

_PREFIX = "stablehlo."
_FUNCTION_OPS = words("func.call func.func func.return")
_LACKING = words("broadcast einsum real_dynamic_slice set_dimension_size torch_index_select unary_einsum", _PREFIX)
_SUMMING = words("convolution dot dot_general", _PREFIX)
# On complex numbers it computes these by formulas that cancel, and can lose every digit.
_CANCELLING = words("exponential_minus_one log_plus_one logistic power", _PREFIX)


def _element(op: Operation, value: Value) -> Element:
    type = TypeReader(bindings_of(op)).read(value.type)
    if type is None or type.static_shape is None:
        raise NoAnswer(f"the interpreter lacks values of type {value.type}")
    return type.element


def _has_nan(array: Array) -> bool:
    return bool(np.any(array != array))


def _require_strict_order(sort: Operation, operands: Sequence[Array]) -> None:
    """Otherwise the result depends on the algorithm."""
    directions = (str(op.attributes["comparison_direction"]) for op in all_ops(sort) if op.name == "stablehlo.compare")
    if any(map(_has_nan, operands)) or any(direction.endswith(("GE>", "LE>")) for direction in directions):
        raise NoAnswer("the comparator of a sort may not be a strict order")


def _require_neutral_start(op: Operation, operands: Sequence[Array]) -> None:
    """The interpreter applies the initial value once more for every window, which the specification allows."""
    is_sum = [nested.name for nested in ops_inside(op)][-2] in ("stablehlo.add", "stablehlo.or")
    parent = parent_of(op)
    arguments = list(parent.regions[0].blocks[0].arguments) if parent.name == "func.func" else []
    is_zero = op.operands[2] in arguments and not any(operands[arguments.index(op.operands[2])].tobytes())
    if not (is_sum and is_zero):
        raise NoAnswer("the initial value of a select_and_scatter may not be neutral")


def _require_answer(module: Module, operands: Sequence[Array]) -> None:
    ops = [op for op in all_ops(module.operation)[1:] if op.name not in _FUNCTION_OPS]
    for op in ops:
        if op.name in _LACKING or not op.name.startswith(_PREFIX):
            raise NoAnswer(f"the interpreter lacks '{op.name}'")
        elements = [
            _element(op, value) for value in (*op.operands, *op.results) if not str(value.type).startswith("tuple")
        ]
        if "compare_type" in op.attributes and "TOTALORDER" in str(op.attributes["compare_type"]):
            raise NoAnswer("the interpreter ignores the total order")
        if op.name in _CANCELLING and elements[0].is_complex:
            raise NoAnswer(f"the interpreter only approximates '{op.name}' on complex numbers")
        if op.name in _SUMMING and any(0 in value.type.shape for value in (*op.operands, *op.results)):
            raise NoAnswer(f"the interpreter aborts on '{op.name}' with empty tensors")
        if op.name == "stablehlo.sort":
            _require_strict_order(op, operands)
        if op.name == "stablehlo.select_and_scatter":
            _require_neutral_start(op, operands)


def _close_over(function: Operation, operands: Sequence[Array]) -> list[Element]:
    """Make the arguments constants, and return complex results by parts: Python cannot hold complex attributes."""
    bindings, block = bindings_of(function), function.regions[0].blocks[0]
    with bindings.ir.InsertionPoint.at_block_begin(block):
        for argument, operand in zip(block.arguments, operands, strict=True):
            (constant,), element = (
                create(function, "stablehlo.constant", [argument.type], []),
                _element(function, argument),
            )
            bits = np.array(from_numpy(operand, element), order="C")
            write_inline(bindings, defining_op(constant), "value", argument.type, element, bits)
            argument.replace_all_uses_with(constant)
    for position in reversed(range(len(operands))):
        block.erase_argument(position)
    terminator = terminator_of(block)
    returned: list[Value] = []
    elements = [_element(function, value) for value in terminator.operands]
    with bindings.ir.InsertionPoint(terminator):
        for value, element in zip(terminator.operands, elements, strict=True):
            parts = (shaped(function, part, value.type.shape, element.part.name, value) for part in ("real", "imag"))
            returned += parts if element.is_complex else [value]
        create(function, "func.return", [], returned)
    terminator.erase()
    signature = bindings.ir.FunctionType.get([], [value.type for value in returned])
    function.attributes["function_type"] = bindings.ir.TypeAttr.get(signature)
    return elements


def _array(holder: Operation, attribute: Any, element: Element) -> Array:
    shape, holder.attributes["value"] = attribute.type.shape, attribute
    data = read_inline(bindings_of(holder), holder, "value", element, prod(shape))
    return to_numpy(np.resize(np.frombuffer(bytes(data or b""), element.dtype), shape), element)


def _evaluate(module: Module, operands: Sequence[Array]) -> list[Array]:
    bindings, (function, *callees) = bindings_of(module), ops_inside(module.operation)
    _require_answer(module, operands)
    if any(callee.attributes["sym_name"].value == "main" for callee in callees):
        raise NoAnswer("the interpreter would start at a callee named main")
    function.attributes["sym_name"] = bindings.ir.StringAttr.get("main")
    elements = _close_over(function, operands)
    restate(module)
    try:
        attributes = iter(bindings.module("_mlir_libs._stablehlo").eval_module(module, []))
    except ValueError as error:
        raise NoAnswer(f"the interpreter failed: {error}") from None
    results = []
    for element in elements:
        result = _array(function, next(attributes), element.part)
        if element.is_complex:
            pairs = np.stack([result, _array(function, next(attributes), element.part)], axis=-1)
            result = pairs.view(f"c{2 * pairs.itemsize}")[..., 0]
        results.append(result)
    return results


REFERENCE = Reference(
    name="StableHLO's interpreter",
    is_installed=lambda: find_spec(DEFAULT_NAMESPACE) is not None,
    package="torch-mlir",
    most_steps=1 << 21,  # a step takes it about a microsecond
    evaluate=_evaluate,
)
