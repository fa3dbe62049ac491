"""The ops that read or write at computed positions, where their stock lowerings skip a check or round early."""

from functools import reduce

from prefold_core.dialects.tosa.modifiers import has_mode, integers
from prefold_core.dialects.tosa.writer import Term, Writer, element_of, is_float, loops
from prefold_core.ir.bindings import Operation


def table(w: Writer, op: Operation, a: Term, entries: Term) -> Term:
    def look_up(x: Term) -> Term:
        return w.extract(entries, w.op("addi", w.convert(x, "i32"), 128))

    def interpolate(x: Term) -> Term:
        position = w.op("addi", w.convert(x, "i32"), 32768)
        index = w.op("shrsi", position, 7)
        base, following = (w.convert(w.extract(entries, at), "i32") for at in (index, w.op("addi", index, 1)))
        slope = w.op("subi", following, base)
        w.require_within(slope, -32768, 32767, "neighbours in a table whose difference fits in 16 bits")
        return w.op("addi", w.op("muli", base, 128), w.op("muli", slope, w.op("andi", position, 127)))

    return w.map([a], element_of(op.results[0]), look_up if a.element == "i8" else interpolate)


def scatter(w: Writer, op: Operation, values: Term, indices: Term, updates: Term) -> Term:
    """No index may repeat. So if each update's number is scattered too, each must then be found at its index."""

    def scattered(into: Term, rows: Term) -> Term:
        text = f'"tosa.scatter"({into}, {indices}, {rows}) : ({into.type}, {indices.type}, {rows.type}) ->'
        return w.emit(text, into.element, into.shape)

    def check(index: Term) -> Term:
        writer = w.extract(writers, w.position(0), index, 0)
        w.require(w.compare("eq", w.convert(writer, "index"), w.position(1)), "scatter indices that do not repeat")
        return index

    numbers = w.generate([], "i32", [*indices.static_sizes, 1], lambda: w.convert(w.position(1), "i32"))
    writers = scattered(w.full(0, "i32", [*values.static_sizes[:2], 1]), numbers)
    indices = w.generate([(indices, loops([0, 1]))], indices.element, indices.static_sizes, check)
    return scattered(values, updates)


def resize_axes(op: Operation) -> list[tuple[int, int, int, int, int]]:
    """For the height and the width: the size, the scale's numerator and denominator, the offset and the border."""
    scale, offsets, borders = map(integers, list(op.operands)[1:])
    return list(zip(op.operands[0].type.shape[1:3], scale[::2], scale[1::2], offsets, borders, strict=True))


def resize(w: Writer, op: Operation, image: Term, *shapes: Term) -> Term:
    axes, element = resize_axes(op), element_of(op.results[0])
    wide = element if element == "f64" or not is_float(element) else "f32"

    def neighbours(axis: int) -> tuple[Term, Term, Term, int]:
        """The positions on both sides, how far past the first the sample lies, and how far past it the second."""
        size, unit, step, offset, _ = axes[axis - 1]
        # One unit is added so that the division never meets a negative number.
        place = w.op("addi", w.op("muli", w.convert(w.position(axis), "i64"), step), offset + unit)
        after = w.op("divsi", place, unit)
        return (
            w.op("maxsi", w.op("subi", after, 1), 0),
            w.op("minsi", after, size - 1),
            w.op("remsi", place, unit),
            unit,
        )

    def nearest(axis: int) -> Term:
        before, after, distance, unit = neighbours(axis)
        return w.select(w.compare("ge", w.op("muli", distance, 2), unit), after, before)

    def weighted(axis: int) -> list[tuple[Term, Term]]:
        before, after, distance, unit = neighbours(axis)
        weight, whole = w.convert(distance, wide), w.scalar(unit, wide)
        if is_float(wide):
            weight, whole = w.op("divf", weight, whole), w.scalar(1, wide)
        return [(before, w.arithmetic("sub", whole, weight)), (after, weight)]

    def pixel(y: Term, x: Term) -> Term:
        return w.extract(image, w.position(0), y, x, w.position(3))

    def sample() -> Term:
        if not has_mode(op, "mode", "BILINEAR"):
            return pixel(nearest(1), nearest(2))
        rows, columns = weighted(1), weighted(2)
        terms = [
            w.arithmetic("mul", w.arithmetic("mul", w.convert(pixel(y, x), wide), by_row), by_column)
            for y, by_row in rows
            for x, by_column in columns
        ]
        return w.convert(reduce(lambda a, b: w.arithmetic("add", a, b), terms), element)

    batch, *_, channels = image.static_sizes
    sizes = [((size - 1) * unit - offset + border) // step + 1 for size, unit, step, offset, border in axes]
    return w.generate([], element, [batch, *sizes, channels], sample)
