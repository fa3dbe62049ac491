"""What the specification calls an error though MLIR's verifier accepts it, and what the corrections cannot take."""

from collections.abc import Collection

from prefold_core.dialects.table import Limit
from prefold_core.dialects.tosa.lookups import resize_axes
from prefold_core.dialects.tosa.modifiers import has_mode, integer, integers, known_integers
from prefold_core.dialects.tosa.reductions import pool_geometry
from prefold_core.dialects.tosa.writer import bits_of, element_of
from prefold_core.ir.bindings import Operation, Value


def _tensors(op: Operation) -> list[Value]:
    return [value for value in op.operands if hasattr(value.type, "element_type")]


def ranked(op: Operation) -> str | None:
    for value in _tensors(op):
        if not (str(value.type).startswith("tensor") and value.type.has_rank) or 0 in value.type.shape:
            return f"on {value.type}"
    for value in *_tensors(op), *op.results:
        if element_of(value).startswith("!"):  # such as a quantised type, in a region
            return f"on {value.type}"
    return None


def static(op: Operation) -> str | None:
    is_static = all(value.type.has_static_shape for value in _tensors(op))
    return ranked(op) if is_static else "on an operand of dynamic shape"


def signatures(positions: Collection[int], allowed: Collection[str]) -> Limit:
    """Each allowed signature lists the elements of these operands, and then the result's."""

    def limit(op: Operation) -> str | None:
        found = " ".join(map(element_of, [*(op.operands[position] for position in positions), op.results[0]]))
        return None if found in allowed else f"on the mix of types {found}"

    return limit


def one_type(op: Operation) -> str | None:
    """A comparison's result apart."""
    found = {element_of(value) for value in _tensors(op)} | {element_of(op.results[0])} - {"i1"}
    return f"on the mix of types {' '.join(sorted(found))}" if len(found) > 1 else None


def known(*positions: int) -> Limit:
    def limit(op: Operation) -> str | None:
        unknown = (position for position in positions if known_integers(op.operands[position]) is None)
        return next((f"with an operand {position} that is not a plain constant" for position in unknown), None)

    return limit


def zero_points(*positions: int) -> Limit:
    def limit(op: Operation) -> str | None:
        others = (op.operands[position] for position in positions if element_of(op.operands[position]) != "i8")
        return known(*positions)(op) or ("with a zero point that is not an i8" if any(map(integer, others)) else None)

    return limit


def defined_shape(op: Operation) -> str | None:
    return "with sizes that give no shape" if known_integers(op.results[0]) is None else None


def sizes_from(least: int) -> Limit:
    """A limit on the sizes of a padding or a tiling, in which the lowering would take -1 for a dynamic size."""

    def limit(op: Operation) -> str | None:
        return known(1)(op) or (
            f"with a size below {least}" if min([least, *integers(op.operands[1])]) < least else None
        )

    return limit


def product_shift(op: Operation) -> str | None:
    shift, most = integer(op.operands[2]), 63 if element_of(op.operands[0]) == element_of(op.results[0]) == "i32" else 0
    return None if 0 <= shift <= most else f"with a shift of {shift}"


def has_axis(op: Operation) -> str | None:
    return None if 0 <= op.attributes["axis"].value < op.operands[0].type.rank else "along an axis that it lacks"


def same_batch(op: Operation) -> str | None:
    a, b = (list(op.operands[position].type.shape) for position in (0, 1))
    return None if len(a) == len(b) == 3 and a[0] == b[0] else "with a batch that is broadcast"


def table_length(op: Operation) -> str | None:
    shape = list(op.operands[1].type.shape)
    return None if shape == [256 if element_of(op.operands[0]) == "i8" else 513] else f"with a table of shape {shape}"


def windows_meet_image(op: Operation) -> str | None:
    kernel, strides, pad = pool_geometry(op)
    is_valid = min(strides) > 0 and all(0 <= extra < kernel[side // 2] for side, extra in enumerate(pad))
    return None if is_valid else "with a window that may miss the image"


def resize_range(op: Operation) -> str | None:
    for size, unit, step, offset, border in resize_axes(op):
        has_scale = 0 < unit <= 2048 and 0 < step < 16 * unit
        if not (has_scale and -unit <= offset < 16 * unit and -16 * unit <= border < unit and size < 16384):
            return "with a scale, an offset or a border out of range"
    source, result = element_of(op.operands[0]), element_of(op.results[0])
    blended = {"i8": "i32", "i16": "i48"}.get(source, source if source[0] in "fb" else None)
    return None if result == (blended if has_mode(op, "mode", "BILINEAR") else source) else f"from {source} to {result}"


def rescale_modes(op: Operation) -> str | None:
    source, multiplier, result = map(element_of, (op.operands[0], op.operands[1], op.results[0]))
    sides = [(source, op.attributes["input_unsigned"].value, 3), (result, op.attributes["output_unsigned"].value, 4)]
    for element, is_unsigned, position in sides:
        if element[0] == "u" and not is_unsigned:
            return f"on {element} that its attributes call signed"
        bits, zero_point = bits_of(element), integer(op.operands[position])
        if zero_point and bits != 8 and (bits, is_unsigned, zero_point) != (16, True, -32768):
            return f"with a zero point on {element}"
    unsigned_sides = sum(is_unsigned for _, is_unsigned, _ in sides)
    if result == "i48" or unsigned_sides > (max(bits_of(source), bits_of(result)) <= 16):
        return f"from {source} to {result} with these signs"
    if multiplier != ("i32" if op.attributes["scale32"].value else "i16") or (multiplier, source) == ("i32", "i48"):
        return f"on {source} with a multiplier of {multiplier}"
    if multiplier == "i16" and has_mode(op, "rounding_mode", "DOUBLE_ROUND"):
        return "that rounds twice with a multiplier of i16"
    channels = list(op.operands[0].type.shape[-1:]) if op.attributes["per_channel"].value else [1]
    is_matched = all(list(op.operands[position].type.shape) == channels for position in (1, 2))
    return None if is_matched else "with scales that do not match its channels"
