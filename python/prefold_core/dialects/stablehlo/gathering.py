"""`gather` as a generated tensor. The stock lowering reads out of bounds on some forms with batching dimensions."""

from prefold_core.dialects.rewriting import from_text
from prefold_core.dialects.stablehlo.building import listed, structure_of
from prefold_core.dialects.stablehlo.indexing import with_signed_indices
from prefold_core.dialects.stablehlo.loop_text import Indexing, index_block, index_constants, names
from prefold_core.ir.bindings import Operation, Value


def gather(op: Operation) -> list[Value]:
    """A slice that would reach outside is moved back inside."""
    with_signed_indices(slice(1, 2))(op)
    numbers, sizes = structure_of(op, "dimension_numbers", "GatherDimensionNumbers"), listed(op, "slice_sizes")
    source, positions, result = op.operands[0].type, op.operands[1].type, op.results[0].type
    indexing = Indexing(
        source.rank,
        result.rank,
        window_axes=numbers.offset_dims,
        collapsed=numbers.collapsed_slice_dims,
        batching=dict(zip(numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True)),
        started=numbers.start_index_map,
        vector_axis=numbers.index_vector_dim,
    )
    before, inside = [index_constants([*sizes, *range(max(source.rank, positions.rank))])], []
    for a, size in enumerate(sizes):
        start = "%c0"
        if a in indexing.started:
            start = f"%inside{a}"
            before += [
                f"%size{a} = tensor.dim %0, %c{a} : {source}",
                f"%last{a} = arith.subi %size{a}, %c{size} : index",
            ]
            inside += [
                indexing.read_start(a, "%1", positions),
                f"%positive{a} = arith.maxsi %start{a}, %c0 : index",
                f"{start} = arith.minsi %positive{a}, %last{a} : index",
            ]
        inside.append(f"%at{a} = arith.addi {start}, {indexing.offset(a)} : index")

    lengths = {axis: f"%c{sizes[a]}" for a, axis in indexing.windows.items()}
    for number, axis in enumerate(indexing.batch_axes):
        lengths[axis] = f"%length{axis}"
        before.append(f"%length{axis} = tensor.dim %1, %c{number + (number >= indexing.vector_axis)} : {positions}")
    dynamic = ", ".join(lengths[axis] for axis, size in enumerate(result.shape) if size < 0)
    lines = [
        *before,
        f"%r = tensor.generate {dynamic} {{ {index_block('u', result.rank)}",
        *inside,
        f"%value = tensor.extract %0[{names('at', source.rank)}] : {source}",
        f"tensor.yield %value : {result.element_type} }} : {result}",
        f"func.return %r : {result}",
    ]
    return from_text(op, "\n".join(lines))
