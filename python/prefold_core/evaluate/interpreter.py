"""The vectorised engine: any structured op, known only by its maps and its body."""

from collections.abc import Sequence
from functools import cache
from math import prod
from typing import NamedTuple

from prefold_core.dialects.core import words
from prefold_core.errors import undefined
from prefold_core.evaluate.call import Call, Operand
from prefold_core.evaluate.computed import Computed, Feed, Nest
from prefold_core.evaluate.layouts import padded_shape, result_shape
from prefold_core.evaluate.loops import loop_sizes, over_loops
from prefold_core.ir.affine import AffineMap, Linear, affine_map, input_at
from prefold_core.ir.steps import INDEXING_MAPS, Instruction, Region, Step
from prefold_core.ir.types import Element, ValueType
from prefold_core.numerics import scalars
from prefold_core.numerics.body import DIM, EXTRACT, INDEX_OP, all_instructions, can_run, inputs_of
from prefold_core.numerics.lanes import INDEX, is_supported
from prefold_core.numerics.reduction import Reduction
from prefold_core.tensors import layout
from prefold_core.tensors.tensor import Shape, Tensor
from prefold_core.tensors.uninitialised import Uninitialised

# Past this many instructions on few lanes each, compiling is quicker than stepping.
_MOST_NARROW_STEPS, _WIDE_LANES = 20_000, 4096
_COUNTING = words("index_cast sitofp uitofp extsi extui trunci extf truncf addi muli addf mulf", "arith.")


class _Structured(NamedTuple):
    body: Region
    loops: Shape
    operands: Sequence[tuple[Operand | None, AffineMap]]  # the inits last; the body's arguments match them
    results: Sequence[Element]


@cache
def _identity(rank: int) -> AffineMap:
    return affine_map(rank, tuple(input_at(axis, rank) for axis in range(rank)))


def _linalg(call: Call) -> _Structured:
    operands = list(zip(call.inputs, call.step.get(INDEXING_MAPS), strict=False))
    return _Structured(call.step.regions[0], loop_sizes(call), operands, [type.element for type in call.step.results])


def _elementwise(call: Call) -> _Structured:
    """A scalar op on scalars, or on every element of tensors or vectors."""
    inputs = list(map(call.operand, range(call.operand_count)))
    shapes = {operand.tensor.shape for operand in inputs} - {()} or {()}
    if len(shapes) > 1:
        raise undefined("its operands disagree on a size")
    (shape,) = shapes
    step = call.step._replace(results=tuple(ValueType(type.element, (), "scalar") for type in call.step.results))
    # An assert has no result, so its condition stands in for one.
    elements = [type.element for type in step.results] or [inputs[0].element]
    arguments = tuple(range(len(inputs) + len(elements)))
    results = tuple(range(len(arguments), len(arguments) + len(step.results)))
    body = Region(arguments, (Instruction(step, arguments[: len(inputs)], results),), results or (0,))
    identity, scalar = _identity(len(shape)), affine_map(len(shape))
    operands = [(operand, identity if operand.tensor.shape else scalar) for operand in inputs]
    return _Structured(body, shape, [*operands, *[(None, identity)] * len(elements)], elements)


def _generated(call: Call, shape: Shape) -> _Structured:
    """For a region whose arguments are an element's indices."""
    region, index = call.step.regions[0], (ValueType(INDEX, (), "scalar"),)
    indices = [
        Instruction(Step(INDEX_OP, (("dim", axis),), index), (), (v,)) for axis, v in enumerate(region.arguments)
    ]
    body = Region((), (*indices, *region.instructions), region.yields)
    return _Structured(body, shape, [(None, _identity(len(shape)))], [call.step.results[0].element])


def interpret(call: Call) -> list[Tensor] | None:
    name = call.step.name
    if name == "tensor.pad":
        shape, low = padded_shape(call)
        background = _results(call, _generated(call, shape))
        return background and [layout.pad(call.tensor(0), background[0], low)]
    if name == "tensor.generate":
        return _results(call, _generated(call, result_shape(call, 0)))
    if call.step.get(INDEXING_MAPS) and name.startswith("linalg.") and call.step.regions:
        return _results(call, _linalg(call))
    if not scalars.has_meaning(call.step):
        return None
    results = _results(call, _elementwise(call))
    return results and results[: len(call.step.results)]


def _written_loops(map: AffineMap, shape: Shape | None) -> list[int] | None:
    """The loop along each axis of a result, leaving out axes of one element. None if some elements are skipped."""
    loops = [loop for loop in map.dimensions if loop is not None]
    fixed = [axis for axis, loop in enumerate(map.dimensions) if loop is None]
    plain = all(map.results[a] == Linear(0, (0,) * map.inputs) and (shape is None or shape[a] == 1) for a in fixed)
    return loops if plain and len(set(loops)) == len(loops) else None


def _results(call: Call, op: _Structured) -> list[Tensor] | None:
    inits = op.operands[len(op.operands) - len(op.results) :]
    written = [_written_loops(map, init and init.tensor.shape) for init, map in inits]
    kept = written[0] or []
    shapes = [tuple(1 if loop is None else op.loops[loop] for loop in map.dimensions) for _, map in inits]
    reduced = [loop for loop in range(len(op.loops)) if loop not in kept]
    if any(loops is None or set(loops) != set(kept) for loops in written) or not _can_run(call, op):
        call.ledger.charge(prod(op.loops))
        return None
    if 0 in op.loops:
        return [
            init.tensor if init else Uninitialised(shape, element.dtype)
            for (init, _), shape, element in zip(inits, shapes, op.results, strict=True)
        ]

    nest = _nest(call, op, reduced, kept)
    call.ledger.charge(prod(nest.sizes))
    trips, lanes = prod(nest.sizes[: nest.reduced]), prod(nest.sizes[nest.reduced :])
    if nest.reduction and lanes < _WIDE_LANES and trips * nest.reduction.instructions_per_trip > _MOST_NARROW_STEPS:
        return None

    names = [step.name for step, _, _ in all_instructions(op.body.instructions)]
    counts = names.count(INDEX_OP) == 1 and _COUNTING.issuperset(set(names) - {INDEX_OP}) and _is_uniform(nest)
    results = []
    for position, (element, loops, shape) in enumerate(zip(op.results, written, shapes, strict=True)):
        tensor: Tensor = Computed(nest, position, element, counts and not reduced)
        if position == 0 and "cf.assert" in names:
            # Its users may read only a part, but every assert must hold.
            tensor = layout.spilled(tensor)
            call.ledger.require(tensor)
        if tensor.size < prod(shape):
            tensor = layout.broadcast(layout.element(tensor), shape)
        else:
            tensor = layout.reshape(layout.transpose(tensor, list(map(kept.index, loops or []))), shape)
        results.append(tensor)
    return results


def _can_run(call: Call, op: _Structured) -> bool:
    instructions = all_instructions(op.body.instructions)
    scaled = (i.operands[1] for i in instructions if i.step.name.startswith("arith.scaling_"))
    elements = {
        value: operand.element for value, (operand, _) in zip(op.body.arguments, op.operands, strict=False) if operand
    }
    elements |= {-n: call.operand(-n).element for n in range(1, call.captures + 1)}
    if not (can_run(op.body) and all(map(is_supported, [*elements.values(), *op.results]))):
        return False
    # Any other scale would be rounded first, in a way that MLIR leaves open.
    elements |= {
        value: type.element for i in instructions for value, type in zip(i.results, i.step.results, strict=True)
    }
    return all(elements[value].name == "f8E8M0FNU" for value in scaled)


def _is_uniform(nest: Nest) -> bool:
    return all(feed.tensor.is_splat or feed.tensor.size == 1 for feed in nest.feeds.values())


def _nest(call: Call, op: _Structured, reduced: list[int], kept: list[int]) -> Nest:
    body, order = op.body, reduced + kept
    instructions = all_instructions(body.instructions)
    used = set(body.yields).union(*map(inputs_of, body.instructions))
    indexed = {operands[0] for step, operands, _ in instructions if step.name in (EXTRACT, DIM)}
    tables = {value: layout.addressable(call.tensor(value)) for value in indexed}

    # An op whose region has no arguments for its inits never reads them.
    arguments = [*body.arguments, *range(1 << 32, (1 << 32) + len(op.operands) - len(body.arguments))]
    carried = arguments[len(op.operands) - len(op.results) :]
    sources = {value: (call.operand(value), affine_map(len(order))) for value in sorted(used - indexed) if value < 0}
    sources |= {
        v: (operand, map) for v, (operand, map) in zip(arguments, op.operands, strict=True) if operand and v in used
    }
    feeds = {value: _feed(operand, map, op.loops, order) for value, (operand, map) in sources.items()}

    sizes = tuple(op.loops[loop] for loop in order)
    reduction = Reduction(body, carried, len(reduced)) if reduced else None
    nest = Nest(
        body, sizes, tuple(map(order.index, range(len(order)))), feeds, tables, reduction, carried, len(reduced), {}
    )
    if _is_uniform(nest) and all(step.name != INDEX_OP for step, _, _ in instructions):
        return nest._replace(sizes=sizes[: len(reduced)] + (1,) * len(kept))  # splats give a splat
    return nest


def _feed(operand: Operand, map: AffineMap, loops: Shape, order: list[int]) -> Feed:
    tensor = layout.lightened(operand.tensor)
    rows = [result for result in map.results if isinstance(result, Linear)]
    if len(rows) < len(map.results):
        return Feed(layout.addressable(tensor), operand.element, map)
    varied = tuple(size if any(row.factors[loop] for row in rows) else 1 for loop, size in enumerate(loops))
    if prod(varied) < prod(loops):
        tensor = layout.reusable(tensor, prod(loops))
    visited = over_loops(tensor, map, varied)
    assert visited is not None
    visited = layout.transpose(visited, order)
    return Feed(layout.element(visited) if visited.is_splat else visited, operand.element)
