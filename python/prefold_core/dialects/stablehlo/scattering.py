"""`scatter` as loops."""

from prefold_core.dialects.stablehlo.building import structure_of
from prefold_core.dialects.stablehlo.indexing import with_signed_indices
from prefold_core.dialects.stablehlo.loop_text import (
    Indexing,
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
    indexing = Indexing(
        len(shape),
        updates.rank,
        window_axes=numbers.update_window_dims,
        collapsed=numbers.inserted_window_dims,
        batching=dict(zip(numbers.input_batching_dims, numbers.scatter_indices_batching_dims, strict=True)),
        started=numbers.scattered_dims_to_operand_dims,
        vector_axis=numbers.index_vector_dim,
    )
    lines = ["%in0 = arith.constant true"]
    for a, size in enumerate(shape):
        start = "%c0"
        if a in indexing.started:
            start = f"%start{a}"
            lines.append(indexing.read_start(a, f"%{count}", positions))
        lines += [
            f"%at{a} = arith.addi {start}, {indexing.offset(a)} : index",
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
