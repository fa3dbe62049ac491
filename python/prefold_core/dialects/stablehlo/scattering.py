"""`scatter` as loops."""

from prefold_core.dialects.stablehlo.building import structure_of
from prefold_core.dialects.stablehlo.indexing import with_signed_indices
from prefold_core.dialects.stablehlo.loop_text import (
    carried,
    element_at,
    index_constants,
    joined,
    names,
    region_call,
    returning,
)
from prefold_core.dialects.stablehlo.reductions import promote_operands
from prefold_core.ir.bindings import Operation, Value


def _target(op: Operation) -> list[str]:
    """Lines that find where the update at %u0, %u1... goes, as %at0, %at1... The last %in says if that is inside."""
    count, numbers = len(op.results), structure_of(op, "scatter_dimension_numbers", "ScatterDimensionNumbers")
    shape, positions, updates = op.operands[0].type.shape, op.operands[count].type, op.operands[count + 1].type
    vector_axis, started = numbers.index_vector_dim, numbers.scattered_dims_to_operand_dims
    scattered = [f"%u{a}" for a in range(updates.rank) if a not in numbers.update_window_dims]
    batching = dict(zip(numbers.input_batching_dims, numbers.scatter_indices_batching_dims, strict=True))
    windowed = [a for a in range(len(shape)) if a not in numbers.inserted_window_dims and a not in batching]
    offsets = {a: f"%u{w}" for a, w in zip(windowed, numbers.update_window_dims, strict=True)}
    offsets |= {a: scattered[b - (b > vector_axis)] for a, b in batching.items()}
    lines = ["%in0 = arith.constant true"]
    for a, size in enumerate(shape):
        start = "%c0"
        if a in started:
            where, start = list(scattered), f"%start{a}"
            if vector_axis < positions.rank:
                where.insert(vector_axis, f"%c{started.index(a)}")
            lines += [
                f"%word{a} = tensor.extract %{count}[{', '.join(where)}] : {positions}",
                f"{start} = arith.index_cast %word{a} : {positions.element_type} to index",
            ]
        lines += [
            f"%at{a} = arith.addi {start}, {offsets.get(a, '%c0')} : index",
            f"%fits{a} = arith.cmpi ult, %at{a}, %c{size} : index",
            f"%in{a + 1} = arith.andi %in{a}, %fits{a} : i1",
        ]
    return lines


def scatter(op: Operation) -> list[Value]:
    """One update at a time, in row-major order. An update that falls outside is dropped."""
    count, types = len(op.results), op.results.types
    with_signed_indices(slice(count, count + 1))(op)
    promote_operands(op, range(count), range(count + 1, 2 * count + 1))
    updates = list(op.operands)[count + 1 :]
    shape, update_shape = types[0].shape, updates[0].type.shape
    target, source, depth = names("at", len(shape)), names("u", len(update_shape)), len(update_shape)

    def state(level: int) -> list[str]:
        return [f"%t{level}_{n}" if level else f"%{n}" for n in range(count)]

    reads = [element_at(f"old{n}", state(depth)[n], types[n], target) for n in range(count)]
    reads += [element_at(f"new{n}", f"%{count + 1 + n}", updates[n].type, source) for n in range(count)]
    cells = [f"tensor<{type.element_type}>" for type in types]
    writes = [
        f"""%value{n} = tensor.extract %combined#{n}[] : {cells[n]}
        %written{n} = tensor.insert %value{n} into {state(depth)[n]}[{target}] : {types[n]}"""
        for n in range(count)
    ]
    combine = region_call(0, "combined", f"{names('old', count)}, {names('new', count)}", joined(cells * 2), cells)
    body = "\n".join([
        *_target(op),
        f"%{'r' * (depth + 1)}:{count} = scf.if %in{len(shape)} -> ({joined(types)}) {{",
        *reads, combine, *writes,
        f"scf.yield {names('written', count)} : {joined(types)}",
        f"}} else {{ scf.yield {', '.join(state(depth))} : {joined(types)} }}",
    ])  # fmt: skip
    for a in reversed(range(depth)):
        body = f"""%{"r" * (a + 1)}:{count} = scf.for %u{a} = %c0 to %c{update_shape[a]} step %c1
            iter_args({carried(f"t{a + 1}_", state(a))}) -> ({joined(types)}) {{
          {body}
          scf.yield {names("r" * (a + 2), count, "#")} : {joined(types)} }}"""
    return returning(op, f"{index_constants([*shape, *update_shape, *range(len(shape))])}\n{body}")
