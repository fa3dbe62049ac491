"""The direct path for small tensors: an elementwise op runs at once on whole arrays, and no lazy tensor is made.

It only ever gives what the interpreter would. At the first sign of an undefined value it gives up, and leaves it to
the lazy tensors to find out whether that is ever read.
"""

from collections.abc import Callable, Sequence
from math import prod

import numpy as np

from prefold_core.analysis.signatures import OutlinedSignature
from prefold_core.dialects import core
from prefold_core.errors import Unfoldable
from prefold_core.evaluate.call import Operand
from prefold_core.ir.affine import AffineMap
from prefold_core.ir.steps import INDEXING_MAPS, Step
from prefold_core.ir.types import ValueType
from prefold_core.numerics import scalars
from prefold_core.numerics.body import DIM, EXTRACT, INDEX_OP, Frame, all_instructions, can_run
from prefold_core.numerics.lanes import Lanes, Op, is_supported, load, stored
from prefold_core.tensors import layout
from prefold_core.tensors.stored import Stored, in_memory
from prefold_core.tensors.tensor import Shape, Tensor, contiguous, whole
from prefold_core.tensors.view import View

LARGEST_BYTES = 16 << 10
_RESHAPES = core.words("cast collapse_shape expand_shape", "tensor.")
_RESIGN = "builtin.unrealized_conversion_cast"

# Takes flat lanes, of which a splat has one, with None for what is never read. Gives None to give up.
Shortcut = Callable[[Sequence[Lanes | None]], Sequence[Lanes | None] | None]


def as_lanes(operand: Operand) -> Lanes | None:
    """None unless the tensor is small or a splat, and only has to be copied."""
    tensor, element = operand
    source = tensor.source if isinstance(tensor, View) else tensor
    if not (isinstance(source, Stored) and tensor.size and is_supported(element)):
        return None
    if tensor.is_splat:
        return load(tensor.read((range(1),) * len(tensor.shape)).reshape(1), element)
    return (
        load(contiguous(tensor.read(whole(tensor.shape))).ravel(), element) if tensor.nbytes <= LARGEST_BYTES else None
    )


def as_tensor(lanes: Lanes, shape: Shape) -> Tensor:
    flat = layout.from_array(stored(lanes))
    return layout.broadcast(layout.element(flat), shape) if flat.size == 1 else layout.reshape(flat, shape)


def shortcut_of_step(step: Step, captures: int) -> Shortcut | None:
    if not all(type.static_shape is not None and prod(type.static_shape) for type in step.results):
        return None
    if step.get(INDEXING_MAPS):
        return _structured(step, captures)
    return _elementwise(step) if scalars.has_meaning(step) and not step.name.startswith("arith.scaling") else None


def shortcut_of_outline(
    signature: OutlinedSignature,
    arguments: Sequence[ValueType],
    lines: Sequence[tuple[Step, Sequence[int], int]],
    returns: Sequence[int],
) -> Shortcut | None:
    """From the lines of its lowering, whose integers may be signless."""
    shortcuts = [(_of_line(step, captures), inputs) for step, inputs, captures in lines]
    if not all(shortcut for shortcut, _ in shortcuts):
        return None

    def run(operands: Sequence[Lanes | None]) -> Sequence[Lanes | None] | None:
        values = _retyped([operands[position] for position in signature.arguments], arguments)
        for shortcut, inputs in shortcuts:
            if (results := shortcut and shortcut([values[n] for n in inputs])) is None:
                return None
            values += results
        return _retyped([values[n] for n in returns], signature.step.results)

    return run


def _retyped(values: Sequence[Lanes | None], types: Sequence[ValueType]) -> list[Lanes | None]:
    return [each and Lanes(each.bits, type.element) for each, type in zip(values, types, strict=True)]


def _of_line(step: Step, captures: int) -> Shortcut | None:
    if step.name == core.EMPTY:
        return lambda operands: [None]
    element = step.results[0].element if step.results else None
    if element is None or not is_supported(element):
        return None
    if step.name == core.CONSTANT:
        data = in_memory(step.get(core.CONSTANT_DATA), element.dtype)
        constant = [as_lanes(Operand(data, element))]
        return lambda operands: constant
    if step.name in _RESHAPES:
        return lambda operands: operands[:1]
    if step.name == _RESIGN:
        return lambda operands: _retyped(operands, step.results)
    return shortcut_of_step(step, captures)


def _elementwise(step: Step) -> Shortcut:
    op = Op(step._replace(results=tuple(ValueType(type.element, (), "scalar") for type in step.results)))
    meaning = scalars.MEANINGS[step.name]

    def run(operands: Sequence[Lanes | None]) -> Sequence[Lanes] | None:
        if not all(operands):
            return None
        try:
            found = meaning(op, *operands)
        except Unfoldable:
            return None
        if isinstance(found, Lanes):
            return None if found.poison else (found,)
        return None if any(result.poison for result in found) else found

    return run


def _structured(step: Step, captures: int) -> Shortcut | None:
    """For a body that computes each element from those at the same place, or from splats."""
    maps: Sequence[AffineMap] = step.get(INDEXING_MAPS)
    body, first_init = step.regions[0], len(maps) - len(step.results)
    names = {instruction.step.name for instruction in all_instructions(body.instructions)}
    is_plain = names.isdisjoint([INDEX_OP, EXTRACT, DIM]) and not any(n.startswith("arith.scaling") for n in names)
    in_order = [_is_in_order(map) for map in maps]
    shapes = {type.static_shape for type in step.results}
    is_whole = all(map(core.writes_each_once, maps[first_init:], step.results)) and all(in_order[first_init:])
    if not (names and is_plain and is_whole and len(shapes) == 1 and can_run(body)):
        return None
    size = prod(step.results[0].static_shape)
    # Each value that the body reads, with its operand's position and the sizes that its lanes may have.
    sources = [
        (value, n, (1, size) if in_order[n] else (1,)) for n, value in enumerate(body.arguments) if body.uses(value)
    ]
    sources += [(-1 - n, len(maps) + n, (1,)) for n in range(captures)]

    def run(operands: Sequence[Lanes | None]) -> Sequence[Lanes] | None:
        values = {value: each for value, n, sizes in sources if (each := operands[n]) and each.bits.size in sizes}
        if len(values) < len(sources):
            return None
        try:
            Frame({}, np.arange, 1, values).run(body.instructions)
        except Unfoldable:
            return None
        results = [values[value] for value in body.yields]
        return None if any(result.poison for result in results) else results

    return run


def _is_in_order(map: AffineMap) -> bool:
    """Whether an operand with one element for each trip has them in the order of the trips."""
    loops = [loop for loop in map.dimensions if loop is not None]
    constants = (result for result, loop in zip(map.results, map.dimensions, strict=True) if loop is None)
    return loops == sorted(set(loops)) and all(result == (0, (0,) * map.inputs) for result in constants)
