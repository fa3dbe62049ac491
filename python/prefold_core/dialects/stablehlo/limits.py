"""What rows refuse beyond types and attributes."""

import re
from collections.abc import Iterable

from prefold_core.dialects.stablehlo.building import bits_of, element_of, listed
from prefold_core.dialects.stablehlo.elements import BOOLEAN, COMPLEX, FLOATS, INTEGERS, SCALE, TOTALLY_ORDERED
from prefold_core.ir.bindings import Operation, Value
from prefold_core.ir.walking import parent_of, terminator_of

_KINDS = [BOOLEAN | INTEGERS, FLOATS | SCALE, COMPLEX]


def static_shapes(op: Operation) -> str | None:
    is_static = all(value.type.has_static_shape for value in (*op.operands, *op.results))
    return None if is_static else "with a dynamic shape"


def static_result(op: Operation) -> str | None:
    return None if op.results[0].type.has_static_shape else "with a result of dynamic shape"


def static_reversal(op: Operation) -> str | None:
    types = op.operands[0].type, op.results[0].type
    is_dynamic = any(type.is_dynamic_dim(axis) for type in types for axis in listed(op, "dimensions"))
    return "along an axis of dynamic size" if is_dynamic else None


def static_cropping(op: Operation) -> str | None:
    crops = min([0, *listed(op, "edge_padding_low"), *listed(op, "edge_padding_high")]) < 0
    return "with negative padding of a dynamic shape" if crops and static_shapes(op) else None


def axes_unless_static(op: Operation) -> str | None:
    return None if listed(op, "dimensions") or not static_shapes(op) else "over no axes of a dynamic shape"


def same_types_throughout(op: Operation) -> str | None:
    """StableHLO lets a shape be static on one side of a region's border and dynamic on the other. `scf` does not."""
    blocks = [region.blocks[0] for region in op.regions]
    passed: list[Iterable[Value]] = [terminator_of(block).operands for block in blocks]
    if op.name == "stablehlo.while":
        passed = [op.operands, *(block.arguments for block in blocks), passed[1]]
    agree = all([value.type for value in values] == list(op.results.types) for values in passed)
    return None if agree else "with other types in its regions than in its results"


def has_elements(op: Operation) -> str | None:
    return "on an empty tensor" if 0 in op.operands[0].type.shape else None


def factors_fit_result(op: Operation) -> str | None:
    """The specification does not say where a float product would become an integer, or a complex one real."""
    result = element_of(op.results[0])
    if result in SCALE:
        return f"with a result of {result}"

    def kind(element: str) -> int:
        return next((number for number, elements in enumerate(_KINDS) if element in elements), len(_KINDS))

    others = [element for element in map(element_of, op.operands) if kind(element) > kind(result)]
    return f"from {others[0]} to {result}" if others else None


def whole_bytes(op: Operation) -> str | None:
    """Bits are regrouped a byte at a time, and not by compiled code."""
    narrow, wide = sorted(bits_of(value) for value in (op.operands[0], op.results[0]))
    if narrow == wide:
        return None
    if parent_of(op).name != "func.func":
        return "between widths inside a region"
    return f"between {narrow} and {wide} bits" if wide % 8 else static_shapes(op)


def ordered_by_bits(op: Operation) -> str | None:
    """The total order needs a sign bit that is nothing else."""
    is_total = "compare_type" in op.attributes and "TOTALORDER" in str(op.attributes["compare_type"])
    element = element_of(op.operands[0])
    return f"in total order on {element}" if is_total and element not in TOTALLY_ORDERED else None


def plain_einsum(op: Operation) -> str | None:
    found = re.fullmatch(r"([a-zA-Z]*)(?:,([a-zA-Z]*))?->([a-zA-Z]*)", op.attributes["einsum_config"].value)
    if not found or any(len(set(labels)) < len(labels) for labels in found.groups("")):
        return "with an ellipsis, a repeated label or an implicit result"
    return None
