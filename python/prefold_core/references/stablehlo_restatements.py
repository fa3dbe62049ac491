"""Restates ops, by StableHLO's specification, in the forms on which its interpreter follows that."""

from collections.abc import Sequence
from typing import Any

from prefold_core.dialects.core import words
from prefold_core.dialects.rewriting import Rule, create, rewriting
from prefold_core.ir.bindings import Module, Operation, Value, bindings_of
from prefold_core.ir.walking import attributes_of


def _element(value: Value) -> str:
    return str(value.type.element_type)


def shaped(op: Operation, name: str, shape: Sequence[int], element: str, *operands: Value, **attributes: Any) -> Value:
    """The result of a new StableHLO op."""
    type = f"tensor<{''.join(f'{size}x' for size in shape)}{element}>"
    return create(op, f"stablehlo.{name}", [type], operands, **attributes)[0]


def _converted(op: Operation, value: Value, element: str) -> Value:
    return shaped(op, "convert", value.type.shape, element, value)


def _transposed(op: Operation, value: Value, order: Sequence[int]) -> Value:
    shape, permutation = [value.type.shape[axis] for axis in order], f"array<i64: {', '.join(map(str, order))}>"
    return shaped(op, "transpose", shape, _element(value), value, permutation=permutation)


def _dot(op: Operation) -> Sequence[Value]:
    """The interpreter has only the general form."""
    summed = f"lhs_contracting_dimensions = [{op.operands[0].type.rank - 1}], rhs_contracting_dimensions = [0]"
    numbers = f"#stablehlo.dot<{summed}>"
    return list(create(op, "stablehlo.dot_general", op.results.types, op.operands, dot_dimension_numbers=numbers))


def _convolution(op: Operation) -> Sequence[Value]:
    """The interpreter pads in the wrong type, and mixes up the axes in some of their orders."""
    numbers = bindings_of(op).module("_mlir_libs._stablehlo").ConvDimensionNumbers(op.attributes["dimension_numbers"])
    image = [numbers.input_batch_dimension, *numbers.input_spatial_dimensions, numbers.input_feature_dimension]
    features = [numbers.kernel_input_feature_dimension, numbers.kernel_output_feature_dimension]
    output = [numbers.output_batch_dimension, *numbers.output_spatial_dimensions, numbers.output_feature_dimension]
    orders, element = [image, [*numbers.kernel_spatial_dimensions, *features]], _element(op.results[0])
    operands = [_transposed(op, _converted(op, v, element), o) for v, o in zip(op.operands, orders, strict=True)]
    spatial = "".join(f"{axis}, " for axis in range(len(image) - 2))
    usual = {"dimension_numbers": f"#stablehlo.conv<[b, {spatial}f]x[{spatial}i, o]->[b, {spatial}f]>"}
    shape = [op.results[0].type.shape[axis] for axis in output]
    result = shaped(op, "convolution", shape, element, *operands, **attributes_of(op) | usual)
    return [_transposed(op, result, list(map(output.index, range(len(output)))))]


def _compare(op: Operation) -> Sequence[Value] | None:
    """The interpreter lacks the order of complex numbers: by the imaginary parts where the real ones are equal."""
    element, shape = _element(op.operands[0]), op.results[0].type.shape
    if not element.startswith("complex"):
        return None
    real, imag = ([shaped(op, part, shape, element[8:-1], side) for side in op.operands] for part in ("real", "imag"))
    ties = shaped(op, "compare", shape, "i1", *real, comparison_direction="#stablehlo<comparison_direction EQ>")
    orders = (shaped(op, "compare", shape, "i1", *parts, **attributes_of(op)) for parts in (imag, real))
    return [shaped(op, "select", shape, "i1", ties, *orders)]


def _in_f64(op: Operation) -> Sequence[Value]:
    """The interpreter rounds each step of `logistic`, and overflows when it rounds a tiny float to an integer."""
    wide = _converted(op, op.operands[0], "f64")
    return [_converted(op, create(op, op.name, [wide.type], [wide])[0], _element(op.results[0]))]


def _stable(op: Operation) -> None:
    """A stable order is one of those that any sort may give, and is the one that prefold gives."""
    op.attributes["is_stable"] = bindings_of(op).ir.BoolAttr.get(True)


def _promoted(op: Operation) -> None:
    """The interpreter does not convert operands to the wider types in which a region may compute."""
    for number, result in enumerate(op.results):
        for position in number, len(op.operands) - len(op.results) + number:
            op.operands[position] = _converted(op, op.operands[position], _element(result))


def _signed_indices(op: Operation) -> None:
    """The interpreter takes the top bit of an unsigned index for a sign."""
    first = {"stablehlo.scatter": len(op.results), "stablehlo.dynamic_update_slice": 2}.get(op.name, 1)
    for position in [first] if op.name == "stablehlo.scatter" else range(first, len(op.operands)):
        if _element(op.operands[position]).startswith("u"):
            wide = _converted(op, op.operands[position], "ui64")
            limit = shaped(op, "constant", wide.type.shape, "ui64", value=f"dense<{1 << 48}> : {wide.type}")
            op.operands[position] = _converted(op, shaped(op, "minimum", wide.type.shape, "ui64", wide, limit), "i64")


_RULES: list[tuple[str, Rule]] = [
    ("dot", _dot),
    ("convolution", _convolution),
    ("compare", _compare),
    ("ceil floor logistic round_nearest_afz round_nearest_even", _in_f64),
    ("sort", _stable),
    ("reduce reduce_window scatter", _promoted),
    ("dynamic_slice dynamic_update_slice gather scatter", _signed_indices),
]


def restate(module: Module) -> None:
    for names, rule in _RULES:
        rewriting(dict.fromkeys(words(names, "stablehlo."), rule))(module)
