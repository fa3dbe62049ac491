"""Loop nests in the written code: structured ops where the trips are independent, and scf.for where they are not."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from prefold_core.dialects.torch.code import current, emit, fresh_name, region, write
from prefold_core.dialects.torch.elements import signless
from prefold_core.dialects.torch.scalars import (
    Number,
    Scalar,
    Size,
    as_index,
    cast,
    choose,
    from_index,
    is_literally,
    reinterpreted,
    require,
)
from prefold_core.dialects.torch.tensors import Sizes, Tensor, blank, element_at, filled, is_empty

Body = Callable[..., Scalar]


class Read(NamedTuple):
    """An operand of a structured op. Each of its axes follows a loop, or an affine expression such as `2 * d0 + d1`."""

    tensor: Tensor
    axes: Sequence[int | str]


def whole(x: Tensor) -> Read:
    return Read(x, range(x.rank))


def position(loop: int) -> Scalar:
    """The current trip of a loop, inside a structured op's body."""
    return from_index(emit(f"linalg.index {loop} : index"))


def positions(rank: int) -> list[Scalar]:
    return [position(loop) for loop in range(rank)]


def mapped(shape: Sizes, reads: Sequence[Read], body: Body) -> Tensor:
    """The tensor whose elements the body makes from those that are read."""
    arguments = [Scalar(fresh_name(), read.tensor.element) for read in reads]
    with region() as lines:
        result = body(*arguments)
    init = Read(blank(shape, result.element), range(len(shape)))
    return _generic(shape, [*reads, init], [*arguments, Scalar(fresh_name(), result.element)], lines, result)


def reduced(loops: Sizes, kept: Sequence[int], reads: Sequence[Read], start: Scalar, body: Body) -> Tensor:
    """A reduction over the loops that are not kept. The body takes the value so far, then the elements read."""
    arguments, so_far = (
        [Scalar(fresh_name(), read.tensor.element) for read in reads],
        Scalar(fresh_name(), start.element),
    )
    with region() as lines:
        result = body(so_far, *arguments)
    init = Read(filled([loops[loop] for loop in kept], start), kept)
    return _generic(loops, [*reads, init], [*arguments, so_far], lines, result)


def _generic(loops: Sizes, reads: list[Read], arguments: list[Scalar], lines: list[str], result: Scalar) -> Tensor:
    *inputs, init = (read.tensor for read in reads)
    if is_empty(loops):
        return init
    names = ", ".join(f"d{loop}" for loop in range(len(loops)))
    expressions = (", ".join(a if isinstance(a, str) else f"d{a}" for a in read.axes) for read in reads)
    maps = ", ".join(f"affine_map<({names}) -> ({each})>" for each in expressions)
    kinds = ", ".join('"parallel"' if loop in reads[-1].axes else '"reduction"' for loop in range(len(loops)))
    ins = f"ins({', '.join(x.name for x in inputs)} : {', '.join(x.type for x in inputs)})" if inputs else ""
    header = f"^bb0({', '.join(f'{argument.name}: {argument.type}' for argument in arguments)}):"
    body = "\n".join([header, *lines, f"linalg.yield {result.name} : {result.type}"])
    name = emit(
        f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}} {ins} "
        f"outs({init.name} : {init.type}) {{ {body} }} -> {init.type}"
    )
    return Tensor(name, init.shape, init.element)


def moved(shape: Sizes, read: Read) -> Tensor:
    return mapped(shape, [read], lambda element: element)


def permuted(x: Tensor, order: Sequence[int]) -> Tensor:
    if list(order) == list(range(x.rank)):
        return x
    return moved([x.shape[axis] for axis in order], Read(x, [order.index(axis) for axis in range(x.rank)]))


def common_shape(shapes: Sequence[Sizes]) -> Sizes:
    """The shape to which these broadcast, if they do."""

    def common(sizes: list[Size]) -> Size:
        found: Size = 1
        for size in sizes:
            found = size if is_literally(found, 1) or size is found else choose(found == 1, size, found)
        return found

    rank = max(map(len, shapes), default=0)
    return [common([shape[axis] for shape in shapes if len(shape) >= -axis]) for axis in range(-rank, 0)]


def spread(x: Tensor, shape: Sizes) -> Read:
    """How loops of this shape read a tensor that broadcasts to it."""
    require(x.rank <= len(shape), "on operands whose ranks do not match")
    pairs = list(enumerate(zip(x.shape, shape[len(shape) - x.rank :], strict=True), len(shape) - x.rank))
    for _, (size, wanted) in pairs:
        require(size is wanted or (size == 1) | (size == wanted), "on operands whose sizes do not match")
    if any(isinstance(size, Scalar) and size is not wanted for _, (size, wanted) in pairs):
        # No map can say whether a dynamic size is repeated.
        return whole(mapped(shape, [], lambda: element_at(x, [choose(n == 1, 0, position(d)) for d, (n, _) in pairs])))
    return Read(x, ["0" if is_literally(n, 1) and not is_literally(wanted, 1) else loop for loop, (n, wanted) in pairs])


def expanded(x: Tensor, shape: Sizes) -> Tensor:
    read = spread(x, shape)
    return read.tensor if list(read.axes) == list(range(len(shape))) else moved(shape, read)


def each(body: Body, *operands: Tensor | Number) -> Tensor:
    """An elementwise op. The body gets an element of each tensor, and numbers as they are."""
    tensors = [operand for operand in operands if isinstance(operand, Tensor)]
    shape = common_shape([x.shape for x in tensors])

    def with_numbers(*elements: Scalar) -> Scalar:
        remaining = iter(elements)
        return body(*(next(remaining) if isinstance(operand, Tensor) else operand for operand in operands))

    return mapped(shape, [spread(x, shape) for x in tensors], with_numbers)


def converted(x: Tensor, element: str) -> Tensor:
    return x if x.element == element else each(lambda a: cast(a, element), x)


def with_bits_as(x: Tensor, element: str) -> Tensor:
    if signless(element) == signless(x.element):
        return Tensor(x.name, x.shape, element)
    return each(lambda a: reinterpreted(a, element), x)


def in_order(loops: Sizes, start: Tensor, trip: Callable[[Tensor, list[Scalar]], Tensor]) -> Tensor:
    """Change a tensor once for each index of the loops, in row-major order. Only the JIT runs this."""

    def nest(so_far: Tensor, indices: list[Scalar]) -> Tensor:
        if len(indices) == len(loops):
            return trip(so_far, indices)
        index, carried = fresh_name(), Tensor(fresh_name(), start.shape, start.element)
        with region() as lines:
            write(f"scf.yield {nest(carried, [*indices, from_index(index)]).name} : {start.type}")
        bounds = f"{as_index(0)} to {as_index(int(loops[len(indices)]))} step {as_index(1)}"
        header = f"scf.for {index} = {bounds} iter_args({carried.name} = {so_far.name}) -> {start.type}"
        return Tensor(emit("\n".join([header + " {", *lines, "}"])), start.shape, start.element)

    if is_empty(loops):
        return start
    current().needs_compiling = True
    return nest(start, [])
