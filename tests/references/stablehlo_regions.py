"""Cases of the StableHLO ops that have regions."""

import numpy as np

from prefold_core.dialects.stablehlo.elements import (
    ALL,
    BOOLEAN,
    INTEGERS,
    SCALE,
    TOTALLY_ORDERED,
    UNSIGNED,
)
from tests.references.cases import random_shape, tensor_type
from tests.references.stablehlo_contractions import draw_windows
from tests.references.stablehlo_elementwise import total_order_ranks
from tests.references.stablehlo_layouts import draw_indexing
from tests.references.stablehlo_text import (
    FINITE_FLOATS,
    array,
    chance,
    draw,
    draw_indices,
    draw_small,
    fields,
    function,
    literal,
    number,
    one_op,
    pick,
    some_axes,
    tensor,
)

_PROMOTIONS = [("i8", "i32"), ("ui8", "ui32"), ("ui16", "i64"), ("i4", "ui8"), ("bf16", "f32"), ("f8E4M3FN", "f16")]
_SCATTER_FIELDS = """update_window_dims inserted_window_dims input_batching_dims scatter_indices_batching_dims
    scatter_dims_to_operand_dims index_vector_dim""".split()


def _step(rng, element, shape, result, left, right):
    """Ops that combine two values, and always have a result. Not all are commutative, so that the order shows."""
    type, flags = tensor_type(shape, element), tensor_type(shape, "i1")
    names = ["maximum", "minimum", "choose", "clamp"]
    if element not in FINITE_FLOATS:
        names += ["add", "add", "add", "multiply", "xor" if element in BOOLEAN else "subtract", "constant"]
    if element in INTEGERS:
        names += ["and", "or", "shift_right_logical", *["power"] * (element in UNSIGNED)]
    name = pick(rng, names)
    if name == "choose":
        direction = pick(rng, ["GT", "LE"])
        return f"""{result}_p = stablehlo.compare {direction}, {left}, {right} : ({type}, {type}) -> {flags}
            {result} = stablehlo.select {result}_p, {left}, {right} : {flags}, {type}"""
    if name not in ("constant", "clamp"):
        return f"{result} = stablehlo.{name} {left}, {right} : {type}"
    constant = f"{result}_c = stablehlo.constant {literal(draw(rng, shape, element))}"
    if name == "clamp":
        return f"{constant}\n{result} = stablehlo.clamp {left}, {right}, {result}_c : {type}"
    return f"""{constant}\n{result}_m = stablehlo.multiply {left}, {result}_c : {type}
        {result} = stablehlo.add {result}_m, {right} : {type}"""


def _returning(values, types):
    return f"stablehlo.return {', '.join(values)} : {', '.join(types)}"


def _combiner(rng, elements):
    types = [tensor_type((), element) for element in elements]
    arguments = ", ".join(f"%{side}{n}: {type}" for side in "xy" for n, type in enumerate(types))
    steps = [_step(rng, element, (), f"%z{n}", f"%x{n}", f"%y{n}") for n, element in enumerate(elements)]
    return "\n".join([f"^bb0({arguments}):", *steps, _returning([f"%z{n}" for n in range(len(types))], types)])


def _elements(rng, element):
    """Of the operands, and the wider ones in which the region may compute."""
    pairs = [(element, element), *pick(rng, [[], [], [(pick(rng, ALL - SCALE),) * 2], [pick(rng, _PROMOTIONS)]])]
    return [given for given, _ in pairs], [computed for _, computed in pairs]


def reduce(row, rng, element):
    shape, (given, computed) = random_shape(rng, most_rank=3), _elements(rng, element)
    if row.name.endswith("window"):
        sizes, result, attributes = draw_windows(rng, shape, "window_dilations", "base_dilations")
        attributes["window_dimensions"] = array(sizes)
    else:
        axes = some_axes(rng, len(shape))
        result, attributes = [size for a, size in enumerate(shape) if a not in axes], {"dimensions": array(axes)}
    operands = [draw(rng, sizes, element) for sizes in (shape, ()) for element in given]
    types = [tensor_type(result, element) for element in computed]
    return one_op(row.name, operands, types, attributes, [_combiner(rng, computed)])


def scatter(row, rng, element):
    (operand, indices, numbers, _, shape), (given, computed) = draw_indexing(rng, element), _elements(rng, element)
    operands = [operand, *(draw(rng, operand.data.shape, other) for other in given[1:]), indices]
    attributes = {
        "scatter_dimension_numbers": fields("scatter", **dict(zip(_SCATTER_FIELDS, numbers.values(), strict=True))),
        **{name: pick(rng, [None, indices.data.size == 1]) for name in ("indices_are_sorted", "unique_indices")},
    }
    operands += [draw(rng, shape, element) for element in given]
    types = [tensor_type(operand.data.shape, element) for element in computed]
    return one_op(row.name, operands, types, attributes, [_combiner(rng, computed)])


def _comparator(elements, direction, kind=""):
    arguments = ", ".join(f"%{side}{n}: tensor<{element}>" for n, element in enumerate(elements) for side in "xy")
    key = tensor_type((), elements[0])
    return f"""^bb0({arguments}):
        %p = stablehlo.compare {direction}, %x0, %y0 {kind} : ({key}, {key}) -> tensor<i1>
        stablehlo.return %p : tensor<i1>"""


def select_and_scatter(row, rng, element):
    shape, type = random_shape(rng, most_rank=3), f"tensor<{element}>"
    sizes, counts, attributes = draw_windows(rng, shape)
    source = (draw_small if element in FINITE_FLOATS else draw)(rng, counts, element)
    if element in FINITE_FLOATS and np.prod(sizes) > 6:
        return None
    total = f"^bb0(%x: {type}, %y: {type}): %z = stablehlo.add %x, %y : {type}\nstablehlo.return %z : {type}"
    regions = [_comparator([element], pick(rng, ["GE", "LE", "GT"])), total]
    operands = [draw(rng, shape, element), source, tensor(0, element)]
    return one_op(row.name, operands, [operands[0].type], {"window_dimensions": array(sizes), **attributes}, regions)


def sort(row, rng, element):
    shape = list(random_shape(rng, 1, 3))
    axis, direction = number(rng, -len(shape), len(shape) - 1), pick(rng, ["LT", "GT"])
    shape[axis] = pick(rng, [shape[axis], 19])
    operands = [draw(rng, shape, each) for each in [element, pick(rng, ALL)][: number(rng, 1, 2)]]
    keys, kind, expected = operands[0], "", None
    if element in TOTALLY_ORDERED and chance(rng):
        ranks = total_order_ranks(keys)
        order = np.argsort(ranks if direction == "LT" else ~ranks, axis, kind="stable")
        kind, expected = ", TOTALORDER", [np.take_along_axis(operand.data, order, axis) for operand in operands]
    else:
        for operand in operands:
            operand.data[operand.data != operand.data] = 1
    attributes = {"dimension": None if axis == -1 else axis, "is_stable": pick(rng, [None, False, True])}
    regions = [_comparator([operand.element for operand in operands], direction, kind)]
    return one_op(row.name, operands, [operand.type for operand in operands], attributes, regions, expected=expected)


def map_(row, rng, element):
    shape = random_shape(rng)
    operands = [draw(rng, shape, element) for _ in range(2)]
    attributes = {"dimensions": array(range(len(shape)))}
    return one_op(row.name, operands, [operands[0].type], attributes, [_combiner(rng, [element])])


def branches(row, rng, element):
    shape, is_case = random_shape(rng, most_rank=2), row.name.endswith("case")
    chooser = draw_indices(rng, (), 2, "i32") if is_case else draw(rng, (), "i1")
    operands, type = [chooser, draw(rng, shape, element), draw(rng, shape, element)], tensor_type(shape, element)
    regions = ", ".join(
        f"{{ {_step(rng, element, shape, '%z', '%a1', '%a2')}\n{_returning(['%z', f'%a{1 + n % 2}'], [type] * 2)} }}"
        for n in range(number(rng, 1, 3) if is_case else 2)
    )
    return function(
        operands, [type] * 2, f'%r:2 = "{row.name}"(%a0) ({regions}) : ({chooser.type}) -> ({type}, {type})'
    )


def while_(row, rng, element):
    """The loop swaps two of its values, which a compiler must not do in place."""
    shape, counter = random_shape(rng, most_rank=2), pick(rng, ["i32", "i64", "ui8"])
    operands = [tensor(number(rng, 0, 4), counter), draw(rng, shape, element), draw(rng, shape, element)]
    types = [operand.type for operand in operands]
    body = f"""%r:3 = stablehlo.while(%i = %a0, %x = %a1, %y = %a2) : {", ".join(types)} cond {{
          %zero = stablehlo.constant dense<0> : {types[0]}
          %p = stablehlo.compare GT, %i, %zero : ({types[0]}, {types[0]}) -> tensor<i1>
          stablehlo.return %p : tensor<i1>
        }} do {{
          %one = stablehlo.constant dense<1> : {types[0]}
          %j = stablehlo.subtract %i, %one : {types[0]}
          {_step(rng, element, shape, "%z", "%x", pick(rng, ["%y", "%a1"]))}
          {_returning(["%j", "%y", pick(rng, ["%z", "%z", "%x"])], types)}
        }}"""
    return function(operands, types, body)


def return_(row, rng, element):
    return map_(row._replace(name="stablehlo.map"), rng, element)


GENERATORS = {
    **{g.__name__.rstrip("_"): g for g in (reduce, scatter, select_and_scatter, sort, map_, while_, return_)},
    "reduce_window": reduce,
    **dict.fromkeys(["if", "case"], branches),
}
