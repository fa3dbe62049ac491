"""Ops on sliding windows, built as the specification defines them: pad, take each window, and reduce it.

The stock lowering has a special case for each common form, and they differ in what they get wrong.
"""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from prefold_core.dialects.rewriting import create, inlined
from prefold_core.dialects.stablehlo.building import (
    Builder,
    array_of,
    element_of,
    listed,
    retyped,
    structure_of,
    tensor_of,
)
from prefold_core.dialects.stablehlo.loop_text import joined, names, region_call, returning
from prefold_core.dialects.stablehlo.reductions import promote_operands
from prefold_core.ir.bindings import Operation, Value, bindings_of
from prefold_core.ir.walking import attributes_of


class _Slide(NamedTuple):
    """How windows move along one axis."""

    windows: int
    size: int = 1
    stride: int = 1
    dilation: int = 1
    base_dilation: int = 1
    low: int = 0
    high: int = 0
    is_reversed: bool = False

    def position(self, window: str, offset: str) -> str:
        """An affine expression for an element's place in the padded operand."""
        offset = f"({self.size - 1} - {offset})" if self.is_reversed else offset
        return f"{window} * {self.stride} + {offset} * {self.dilation}"

    def padded(self, length: int) -> int:
        return self.low + max(0, (length - 1) * self.base_dilation + 1) + self.high


def _slides(op: Operation, counts: Sequence[int], sizes: Sequence[int], dilation: str, base: str) -> list[_Slide]:
    """`dilation` and `base` name the attributes that dilate the window and the operand."""
    ones, padding = [1] * len(counts), listed(op, "padding", [0, 0] * len(counts))
    steps = (listed(op, name, ones) for name in ("window_strides", dilation, base))
    reversals = map(bool, listed(op, "window_reversal", [0] * len(counts)))
    return list(map(_Slide, counts, sizes, *steps, padding[::2], padding[1::2], reversals))


def _padded(build: Builder, source: Value, padding: Value, slides: Sequence[_Slide]) -> Value:
    return build.make(
        "pad",
        tensor_of(map(_Slide.padded, slides, source.type.shape), element_of(source)),
        source,
        padding,
        edge_padding_low=array_of(slide.low for slide in slides),
        edge_padding_high=array_of(slide.high for slide in slides),
        interior_padding=array_of(slide.base_dilation - 1 for slide in slides),
    )


def _loop_nest(slides: Sequence[_Slide], operands: Sequence[str], inner: str) -> str:
    """The attributes of a `linalg.generic` whose loops choose a window, and then, as `inner` ones, a place in it."""
    windows, places = ([f"{name}{axis}" for axis in range(len(slides))] for name in "wp")
    indexed_by = {
        "position": list(map(_Slide.position, slides, windows, places)),
        "window": windows,
        "place": places,
        "both": windows + places,
    }
    maps = [f"affine_map<({', '.join(windows + places)}) -> ({', '.join(indexed_by[role])})>" for role in operands]
    kinds = ['"parallel"'] * len(slides) + [f'"{inner}"'] * len(slides)
    return f"{{indexing_maps = [{', '.join(maps)}], iterator_types = [{', '.join(kinds)}]}}"


def _windows(op: Operation, padded: Value, slides: Sequence[_Slide]) -> Value:
    """A layout with an axis for each of the operand's that chooses the window, and then those inside the window."""
    element = element_of(padded)
    type = tensor_of([slide.windows for slide in slides] + [slide.size for slide in slides], element)
    holder = bindings_of(op).ir.Module.parse(
        f"""func.func @windows(%padded: {padded.type}) -> {type} {{
          %room = tensor.empty() : {type}
          %windows = linalg.generic {_loop_nest(slides, ["position", "both"], "parallel")}
              ins(%padded : {padded.type}) outs(%room : {type}) {{
            ^element(%read: {element}, %unread: {element}): linalg.yield %read : {element}
          }} -> {type}
          return %windows : {type} }}"""
    )
    return inlined(holder.body.operations[0].regions[0].blocks[0], [padded])[0]


def reduce_window(op: Operation) -> Sequence[Value]:
    """One structured op, since compiled code would store all the windows: a cumulative sum's are as long as it is."""
    build, count, sizes = Builder(op), len(op.results), listed(op, "window_dimensions")
    promote_operands(op, range(count), range(count, 2 * count))
    slides = _slides(op, op.results[0].type.shape, sizes, "window_dilations", "base_dilations")
    for n, result in enumerate(op.results):
        op.operands[n] = _padded(build, op.operands[n], op.operands[count + n], slides)
        op.operands[count + n] = build.spread(op.operands[count + n], result)
    types, window = [value.type for value in op.operands], tensor_of(sizes, "i8")
    elements = list(map(element_of, op.results))
    cells = [tensor_of([], element) for element in elements]
    new, old = (", ".join(f"%{side}{n}: {element}" for n, element in enumerate(elements)) for side in ("new", "old"))
    wrapped = (
        f"%{s}_cell{n} = tensor.from_elements %{s}{n} : {cells[n]}" for s in ("old", "new") for n in range(count)
    )
    roles = ["position"] * count + ["place"] + ["window"] * count
    lines = [
        f"%window = arith.constant dense<0> : {window}",  # gives the inner loops their sizes
        f"%r:{count} = linalg.generic {_loop_nest(slides, roles, 'reduction')}",
        f"ins({names('', count)}, %window : {joined(types[:count])}, {window})",
        f"outs({', '.join(f'%{count + n}' for n in range(count))} : {joined(types[count:])}) {{",
        f"^element({new}, %unread: i8, {old}):",
        *wrapped,
        region_call(0, "next", f"{names('old_cell', count)}, {names('new_cell', count)}", joined(cells * 2), cells),
        *(f"%value{n} = tensor.extract %next#{n}[] : {cells[n]}" for n in range(count)),
        f"linalg.yield {names('value', count)} : {joined(elements)} }} -> ({joined(types[count:])})",
    ]
    return returning(op, "\n".join(lines))


def _selected_places(op: Operation) -> Value:
    """For each window, the flat position of the element that `select` prefers, or -1 if all of it is padding."""
    ir, build, (operand, source, _) = bindings_of(op).ir, Builder(op), op.operands
    flat = build.make("iota", tensor_of([prod(operand.type.shape)], "i64"), iota_dimension="0 : i64")
    unused, nowhere = build.constant([], element_of(operand), 0), build.constant([], "i64", -1)
    operands = [operand, build.reshape(flat, operand.type.shape), unused, nowhere]
    types = [retyped(source, element_of(operand)), retyped(source, "i64")]
    reduction = build.with_region("reduce_window", types, operands, **attributes_of(op))
    block = ir.Block.create_at_start(reduction.regions[0], [unused.type, nowhere.type] * 2)
    with ir.InsertionPoint(block):
        best, best_place, other, other_place = block.arguments
        (is_preferred,) = inlined(op.regions[0].blocks[0], [best, other])
        is_preferred = build.apply("and", is_preferred, build.compare("NE", best_place, nowhere))
        stays = build.apply("or", is_preferred, build.compare("EQ", other_place, nowhere))
        chosen = [build.apply("select", stays, best, other), build.apply("select", stays, best_place, other_place)]
        create(op, "stablehlo.return", [], chosen)
    return reduction.results[1]


def select_and_scatter(op: Operation) -> Sequence[Value]:
    build, (operand, source, init), element = Builder(op), op.operands, element_of(op.results[0])
    flat = tensor_of([prod(operand.type.shape)], element)
    start = build.make("broadcast_in_dim", flat, build.convert(init, element), broadcast_dimensions=array_of([]))
    numbers = f"inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = {source.type.rank}"
    operands = [start, _selected_places(op), source]
    scatter = build.with_region("scatter", [flat], operands, scatter_dimension_numbers=f"#stablehlo.scatter<{numbers}>")
    op.regions[1].blocks[0].append_to(scatter.regions[0])
    return [build.reshape(scatter.results[0], operand.type.shape)]


def _split(build: Builder, value: Value, axis: int, groups: int) -> Value:
    """The axis becomes two, of which the first counts the groups."""
    shape = value.type.shape
    return build.reshape(value, [*shape[:axis], groups, shape[axis] // groups, *shape[axis + 1 :]])


def convolution(op: Operation) -> Sequence[Value]:
    """A `dot_general` of the windows with the kernel, whose batch axis counts the groups."""
    build, numbers, result = Builder(op), structure_of(op, "dimension_numbers", "ConvDimensionNumbers"), op.results[0]
    element, shape = element_of(result), result.type.shape
    if 0 in op.operands[1].type.shape:
        return [build.constant(shape, element, 0)]
    image_axes = [numbers.input_batch_dimension, *numbers.input_spatial_dimensions, numbers.input_feature_dimension]
    kernel_axes = [*numbers.kernel_spatial_dimensions, numbers.kernel_input_feature_dimension]
    image = build.convert(build.transpose(op.operands[0], image_axes), element)
    kernel = build.transpose(op.operands[1], [numbers.kernel_output_feature_dimension, *kernel_axes])

    (batch, *_, features), sizes = image.type.shape, kernel.type.shape[1:-1]
    counts = [shape[axis] for axis in numbers.output_spatial_dimensions]
    slides = [_Slide(batch), *_slides(op, counts, sizes, "rhs_dilation", "lhs_dilation"), _Slide(1, features)]
    windows = _windows(op, _padded(build, image, build.constant([], element, 0), slides), slides)

    batch_groups, feature_groups = (op.attributes[f"{kind}_group_count"].value for kind in ("batch", "feature"))
    groups, spatial = batch_groups * feature_groups, len(counts)
    windows = build.reshape(windows, [batch, *counts, *sizes, features])
    group_axis = 0 if batch_groups > 1 else 1 + 2 * spatial
    windows, kernel = _split(build, windows, group_axis, groups), _split(build, kernel, 0, groups)
    summed = [axis for axis in range(windows.type.rank) if axis != group_axis][1 + spatial :]
    dot = f"""#stablehlo.dot<lhs_batching_dimensions = [{group_axis}], rhs_batching_dimensions = [0],
        lhs_contracting_dimensions = {summed}, rhs_contracting_dimensions = {list(range(2, 3 + spatial))}>"""
    places, outputs = [batch // batch_groups, *counts], kernel.type.shape[1]
    type = tensor_of([groups, *places, outputs], element)
    sums = build.make("dot_general", type, windows, kernel, dot_dimension_numbers=dot)

    sums = build.transpose(sums, [*range(1, 2 + spatial), 0, 2 + spatial])
    axes = [numbers.output_batch_dimension, *numbers.output_spatial_dimensions, numbers.output_feature_dimension]
    return [build.transpose(build.reshape(sums, [*places, groups * outputs]), list(map(axes.index, range(len(axes)))))]
