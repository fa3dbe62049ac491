"""The ops that combine elements along an axis or over a window.

Their stock lowerings start extremes from finite numbers, add in narrow types, and let integer sums wrap.
"""

from collections.abc import Callable, Sequence
from functools import partial
from math import inf, nan, tau
from typing import NamedTuple

from prefold_core.dialects.tosa.elementwise import saturated, scaled
from prefold_core.dialects.tosa.modifiers import ignores_nan, integer, integers
from prefold_core.dialects.tosa.writer import (
    Access,
    Body,
    Size,
    Term,
    Writer,
    bits_of,
    element_of,
    integer_range,
    is_float,
    is_unsigned,
    loops,
)
from prefold_core.ir.bindings import Operation


def _accumulator(element: str) -> str:
    """Integers add up in 64 bits, so that narrowing the total finds an overflow."""
    if is_float(element):
        return "f64" if element == "f64" else "f32"
    return "ui64" if is_unsigned(element) else "i64"


def _sum(w: Writer, element: str, inputs: Sequence[Access], sizes: Sequence[Size], rank: int, term: Body) -> Term:
    """A sum in the accumulator of `element`. The first loops are the result's, and the rest run over the terms."""

    def add(*arguments: Term) -> Term:
        *factors, total = arguments
        value = term(*(w.convert(factor, total.element) for factor in factors))
        return w.arithmetic("add", total, value, wraps=bits_of(element) < 64)

    return w.generic(inputs, (w.full(0, _accumulator(element), sizes), loops(range(len(sizes)))), rank, add)


def _narrowed(w: Writer, total: Term, element: str) -> Term:
    if total.element == element:
        return total
    return w.map([total], element, lambda a: w.convert(a, element, wraps=False))


def _extreme(kind: str, op: Operation, element: str) -> tuple[str, float]:
    """The arith op for a `max` or a `min`, and the value that it leaves out."""
    if not is_float(element):
        return f"{kind}{'u' if is_unsigned(element) else 's'}i", integer_range(element)[kind == "min"]
    greatest = 448 if element == "f8E4M3FN" else inf  # that type has no infinity
    return (f"{kind}numf", nan) if ignores_nan(op) else (f"{kind}imumf", greatest if kind == "min" else -greatest)


def _along_axis(w: Writer, op: Operation, a: Term) -> tuple[Access, list[Size]]:
    """The access in which a last loop runs along the op's axis, and the sizes with that axis reduced to one."""
    axis, rank = op.attributes["axis"].value, len(a.sizes)
    sizes = [1 if position == axis else size for position, size in enumerate(w.sizes(a))]
    return (a, loops(rank if position == axis else position for position in range(rank))), sizes


def _reduce(w: Writer, op: Operation, a: Term, name: str, start: float, element: str) -> Term:
    access, sizes = _along_axis(w, op, a)
    init = w.full(start, element, sizes), loops(range(len(sizes)))
    return w.generic([access], init, len(sizes) + 1, lambda x, so_far: w.op(name, so_far, w.convert(x, element)))


def reduce_extreme(kind: str, w: Writer, op: Operation, a: Term) -> Term:
    return _reduce(w, op, a, *_extreme(kind, op, a.element), a.element)


def reduce_sum(w: Writer, op: Operation, a: Term) -> Term:
    access, sizes = _along_axis(w, op, a)
    return _narrowed(w, _sum(w, a.element, [access], sizes, len(sizes) + 1, lambda x: x), a.element)


def reduce_product(w: Writer, op: Operation, a: Term) -> Term:
    if is_float(a.element):
        return _narrowed(w, _reduce(w, op, a, "mulf", 1, _accumulator(a.element)), a.element)
    return _reduce(w, op, a, "muli", 1, a.element)


def argmax(w: Writer, op: Operation, a: Term) -> Term:
    """The first position of the maximum, which is a NaN where that wins."""
    axis, element, every = op.attributes["axis"].value, element_of(op.results[0]), loops(range(len(a.sizes)))
    last = integer_range(element)[1]

    def earliest(x: Term, most: Term, so_far: Term) -> Term:
        differs = w.compare("ne", x, most)
        if is_float(x.element):
            differs = w.op("andi", differs, w.op("ori", w.compare("eq", x, x), w.compare("eq", most, most)))
        return w.op("minsi", so_far, w.select(differs, last, w.convert(w.position(axis), element)))

    maxima = reduce_extreme("max", w, op, a), [*every[:axis], "0", *every[axis + 1 :]]
    sizes = [size for position, size in enumerate(w.sizes(a)) if position != axis]
    init = w.full(last, element, sizes), [*every[:axis], *every[axis + 1 :]]
    return w.generic([(a, every), maxima], init, len(every), earliest)


def _product(w: Writer, op: Operation, a: Term, b: Term) -> Term:
    """The op's last two operands are the factors' zero points."""
    zero_points = map(integer, list(op.operands)[-2:])
    a, b = (w.op("subi", x, zero) if zero else x for x, zero in zip((a, b), zero_points, strict=True))
    return w.arithmetic("mul", a, b, wraps=element_of(op.operands[0]) != "i64")


def matmul(w: Writer, op: Operation, a: Term, b: Term, *zero_points: Term) -> Term:
    element, sizes = element_of(op.results[0]), [w.size(a, 0), w.size(a, 1), w.size(b, 2)]
    factors = [(a, loops([0, 1, 3])), (b, loops([0, 3, 2]))]
    return _narrowed(w, _sum(w, element, factors, sizes, 4, partial(_product, w, op)), element)


def pool_geometry(op: Operation) -> list[list[int]]:
    """The kernel, the strides and the padding. An adaptive pool takes them as shapes."""
    if op.name.endswith("_adaptive"):
        return list(map(integers, list(op.operands)[-3:]))
    return [list(op.attributes[name]) for name in ("kernel", "stride", "pad")]


class _Windows(NamedTuple):
    """They slide over an image's axes between its batch and its channels."""

    kernel: Sequence[int]
    strides: Sequence[int]
    pad: Sequence[int]  # before and after each axis
    dilations: Sequence[int] = (1, 1)

    def counts(self, image: Term) -> list[int]:
        """The batch, and how many windows lie along each axis."""
        batch, *sizes, _ = image.static_sizes
        spans = [(size - 1) * dilation + 1 for size, dilation in zip(self.kernel, self.dilations, strict=True)]
        padded = map(sum, zip(sizes, self.pad[::2], self.pad[1::2], strict=True))
        return [
            batch,
            *((size - span) // step + 1 for size, span, step in zip(padded, spans, self.strides, strict=True)),
        ]

    def place(self, w: Writer, first_loop: int, channel: str, image: Term, background: float) -> Access:
        """The padded image. The loops from `d1` choose a window, and those from `first_loop` the place in it."""
        padded = w.spread(image, background, [0, *self.pad[::2], 0], [0, *self.pad[1::2], 0], [1] * len(image.sizes))
        steps = enumerate(zip(self.strides, self.dilations, strict=True))
        indices = [f"d{axis + 1} * {stride} + d{first_loop + axis} * {dilation}" for axis, (stride, dilation) in steps]
        return padded, ["d0", *indices, channel]


def _pooled(w: Writer, op: Operation, image: Term, background: float) -> tuple[list[Access], list[int]]:
    """A pool's inputs and its result's sizes. The second input only gives the window's loops their lengths."""
    windows = _Windows(*pool_geometry(op))
    inputs = [windows.place(w, 4, "d3", image, background), (w.full(0, image.element, windows.kernel), loops([4, 5]))]
    return inputs, [*windows.counts(image), image.static_sizes[-1]]


def max_pool(w: Writer, op: Operation, image: Term, *shapes: Term) -> Term:
    name, start = _extreme("max", op, image.element)
    inputs, sizes = _pooled(w, op, image, start)
    init = w.full(start, image.element, sizes), loops(range(4))
    return w.generic(inputs, init, 6, lambda x, _, so_far: w.op(name, so_far, x))


def average_pool(w: Writer, op: Operation, image: Term, *modifiers: Term) -> Term:
    element = image.element

    def mean(total: Term, count: Term) -> Term:
        if is_float(element):
            return w.convert(w.op("divf", total, w.convert(count, total.element)), element)
        # An integer is multiplied by the reciprocal of the count, which has 31 bits.
        total = w.op("subi", total, w.op("muli", count, integer(op.operands[1])))
        total = w.convert(w.convert(total, "i32", wraps=False), "i64")
        bits = w.op("subi", w.scalar(64, "i64"), w.op("math.ctlz", w.op("subi", count, 1)))
        reciprocal = w.op("divsi", w.op("shli", w.scalar((1 << 30) + 1, "i64"), bits), count)
        quotient = scaled(w, total, reciprocal, w.op("addi", bits, 30))
        return saturated(w, w.op("addi", quotient, integer(op.operands[2])), element)

    ones = w.full(1, "i32", [1, *image.static_sizes[1:3], 1])  # the padding does not count
    sums = [_sum(w, "i32" if t is ones else element, *_pooled(w, op, t, 0), 6, lambda x, _: x) for t in (image, ones)]
    return w.map(sums, element, mean)


def _convolved(
    w: Writer, op: Operation, image: Term, place: Callable[[Term, int], Access], weights: Access, sizes: Sequence[int]
) -> Term:
    """`place` pads a tensor like the image with a value, and says how the loops read it."""
    element, padded = element_of(op.results[0]), place(image, integer(op.operands[3]))
    rank = len({*loops(range(len(sizes))), *weights[1]})
    if not is_float(element) or padded[0] is image:
        return _sum(w, element, [padded, weights], sizes, rank, partial(_product, w, op))

    def term(a: Term, b: Term, is_inside: Term) -> Term:
        """Zero times an infinite weight would be a NaN."""
        return w.select(w.compare("eq", is_inside, 0), 0, _product(w, op, a, b))

    mask, indices = place(w.full(1, "f32", [1, *image.static_sizes[1:-1], 1]), 0)
    return _sum(w, element, [padded, weights, (mask, ["0", *indices[1:-1], "0"])], sizes, rank, term)


def _biased(w: Writer, op: Operation, total: Term, bias: Term) -> Term:
    def add(a: Term, b: Term) -> Term:
        return w.convert(w.arithmetic("add", a, w.convert(b, a.element), wraps=False), element, wraps=False)

    element = element_of(op.results[0])
    return w.map([total, bias], element, add)


def _convolution_windows(op: Operation, kernel: Sequence[int]) -> _Windows:
    return _Windows(kernel, *(list(op.attributes[name]) for name in ("stride", "pad", "dilation")))


def convolution(w: Writer, op: Operation, image: Term, weights: Term, bias: Term, *zero_points: Term) -> Term:
    rank, (outputs, *kernel, _) = len(image.sizes), weights.static_sizes
    windows, weight_loops = _convolution_windows(op, kernel), loops(range(rank - 1, 2 * rank - 1))
    place = partial(windows.place, w, rank, weight_loops[-1])
    return _biased(
        w, op, _convolved(w, op, image, place, (weights, weight_loops), [*windows.counts(image), outputs]), bias
    )


def depthwise_convolution(w: Writer, op: Operation, image: Term, weights: Term, bias: Term, *zero_points: Term) -> Term:
    *kernel, channels, copies = weights.static_sizes
    windows = _convolution_windows(op, kernel)
    place, outer = partial(windows.place, w, 5, "d3"), windows.counts(image)
    total = _convolved(w, op, image, place, (weights, loops([5, 6, 3, 4])), [*outer, channels, copies])
    text = f"tensor.collapse_shape {total} [[0], [1], [2], [3, 4]] : {total.type} into"
    return _biased(w, op, w.emit(text, total.element, (*outer, channels * copies)), bias)


def transposed_convolution(w: Writer, op: Operation, image: Term, weights: Term, bias: Term, *zeros: Term) -> Term:
    """The kernel runs backward over the image, whose elements are spread apart by the strides."""
    (batch, *extents, _), (outputs, *kernel, _) = image.static_sizes, weights.static_sizes
    pad, strides = list(op.attributes["out_pad"]), list(op.attributes["stride"])
    low, high = ([size - 1 + extra for size, extra in zip(kernel, pad[side::2], strict=True)] for side in (0, 1))

    def place(tensor: Term, background: int) -> Access:
        spread = w.spread(tensor, background, [0, *low, 0], [0, *high, 0], [1, *strides, 1])
        return spread, ["d0", f"d1 + {kernel[0] - 1} - d4", f"d2 + {kernel[1] - 1} - d5", "d6"]

    counts = [(extents[n] - 1) * strides[n] + pad[2 * n] + pad[2 * n + 1] + kernel[n] for n in (0, 1)]
    total = _convolved(w, op, image, place, (weights, loops(range(3, 7))), [batch, *counts, outputs])
    return _biased(w, op, total, bias)


def fourier(w: Writer, op: Operation, *parts: Term) -> list[Term]:
    """The transform in f64, since the angles lose too much in f32. A real signal gets only half of its spectrum."""
    batch, height, width = parts[0].static_sizes
    turn = tau if "inverse" in op.attributes and op.attributes["inverse"].value else -tau

    def term(is_imaginary: bool, real: Term, imaginary: Term | None = None) -> Term:
        rows, columns = (w.op("muli", w.position(axis), w.position(axis + 2)) for axis in (1, 2))
        steps = w.op("remsi", w.op("addi", w.op("muli", rows, width), w.op("muli", columns, height)), height * width)
        angle = w.op("mulf", w.convert(w.convert(steps, "i64"), "f64"), turn / (height * width))
        cosine, sine = w.op("math.cos", angle), w.op("math.sin", angle)
        found = w.op("mulf", real, sine if is_imaginary else cosine)
        if imaginary is None:
            is_half_turn = w.compare("eq", w.op("remsi", w.op("muli", steps, 2), height * width), 0)
            return w.select(is_half_turn, 0, found) if is_imaginary else found  # that sine is exactly zero
        return w.op("addf", found, w.op("mulf", imaginary, cosine if is_imaginary else w.op("negf", sine)))

    inputs = [(part, loops([0, 3, 4])) for part in parts]
    sizes = [batch, height, width if len(parts) == 2 else width // 2 + 1]
    totals = (_sum(w, "f64", inputs, sizes, 5, partial(term, is_imaginary)) for is_imaginary in (False, True))
    return [_narrowed(w, total, parts[0].element) for total in totals]
