"""Each row of tm_tensor's table against NumPy. The dialect has no reference of its own."""

import numpy as np
import pytest

from prefold_core.dialects.tm_tensor import TABLE
from tests.references.cases import Case, dtype_of, is_float, random_data, random_shape, tensor_type
from tests.references.harness import check_row


def function(inputs, outputs, op, body):
    """Inputs and outputs pair arrays with element types. The op's results have the outputs' types."""
    types = [tensor_type(data.shape, element) for data, element in (*inputs, *outputs)]
    names, split = [f"%t{n}" for n in range(len(types))], len(inputs)
    ins, outs = (f"{', '.join(names[part])} : {', '.join(types[part])}" for part in (slice(split), slice(split, None)))
    results = ", ".join(types[split:])
    return f"""func.func @main({", ".join(map(": ".join, zip(names, types, strict=True)))}) -> ({results}) {{
      %r:{len(outputs)} = tm_tensor.{op} {f"ins({ins})" * bool(inputs)} outs({outs}) {{ {body} }} -> {results}
      return {", ".join(f"%r#{n}" for n in range(len(outputs)))} : {results}
    }}"""


def case(inputs, outputs, op, body, expected, is_defined=True):
    operands = [data for data, _ in (*inputs, *outputs)]
    return Case(function(inputs, outputs, op, body), operands, expected, is_defined)


def combiner(rng, element):
    """A body of two arguments, and its meaning. A difference shows their order."""
    if element == "i1":
        name, meaning = [("arith.ori", np.logical_or), ("arith.xori", np.logical_xor)][rng.integers(2)]
    else:
        verb, meaning = [("add", np.add), ("sub", np.subtract)][rng.integers(2)]
        name = f"complex.{verb}" if "complex" in element else f"arith.{verb}{'f' if is_float(element) else 'i'}"
    arguments = f"^bb0(%a: {element}, %b: {element}):"
    if rng.random() < 0.2:
        return f"{arguments} tm_tensor.yield %a : {element}", lambda a, b: a
    return f"{arguments} %c = {name} %a, %b : {element}\ntm_tensor.yield %c : {element}", meaning


def scan(rng, element):
    shape, inclusive, (body, combine) = random_shape(rng, 1, 3), rng.random() < 0.6, combiner(rng, element)
    axis, data = int(rng.integers(len(shape))), random_data(rng, shape, element)
    init = random_data(rng, shape[:axis] + shape[axis + 1 :], element)
    result, total = np.empty_like(data), init
    terms = list(np.moveaxis(data, axis, 0))
    for position, term in enumerate(terms if inclusive else [init, *terms][:-1]):
        np.moveaxis(result, axis, 0)[position] = total = combine(total, term) if position else term
    outputs = [(random_data(rng, shape, element), element), (init, element)]
    op = f"scan dimension({axis}) inclusive({str(inclusive).lower()})"
    return case([(data, element)], outputs, op, body, [result, np.asarray(total)])


def scatter(rng, element):
    shape, (body, combine) = random_shape(rng, 1, 3, empty=False), combiner(rng, element)
    depth, count = int(rng.integers(1, len(shape) + 1)), int(rng.integers(0, 6))
    order = rng.permutation(depth)
    original, indices = random_data(rng, shape, element), rng.integers(0, shape[:depth], (count, depth)).astype("i4")
    updates, result = random_data(rng, (count, *shape[depth:]), element), original.copy()
    for index, update in zip(map(tuple, indices), updates, strict=True):
        result[index] = combine(update, result[index])
    is_unique = len(set(map(tuple, indices))) == count and rng.random() < 0.5
    is_defined = not count or rng.random() < 0.85
    if not is_defined:
        indices[-1, 0] = rng.choice([-1, shape[0]])
    op = (
        f"scatter {{dimension_map = array<i64: {', '.join(map(str, order))}>}} unique_indices({str(is_unique).lower()})"
    )
    return case([(updates, element), (indices[:, order], "i32")], [(original, element)], op, body, [result], is_defined)


def keys(rng, shape, element):
    """Without NaNs, which the comparisons leave unordered."""
    data = random_data(rng, shape, element)
    return np.where(data != data, np.ones((), data.dtype), data)


def ordering(data, element, axis, descends):
    """Stable in both directions."""
    values = data.astype("f8" if is_float(element) else object)
    return np.argsort(-values if descends else values, axis, kind="stable")


def comparison(element, relation):
    test = f"cmpf o{relation}" if is_float(element) else f"cmpi {'u' if element == 'i1' else 's'}{relation}"
    return f"%c = arith.{test}, %a, %b : {element}\ntm_tensor.yield %c : i1"


def sort(rng, element):
    shape, descends = random_shape(rng, 1, 3), rng.random() < 0.5
    axis, data, carried = int(rng.integers(len(shape))), keys(rng, shape, element), random_data(rng, shape, "i64")
    body = f"^bb0(%a: {element}, %b: {element}, %i: i64, %j: i64): {comparison(element, 'ge' if descends else 'le')}"
    expected = [np.take_along_axis(x, ordering(data, element, axis, descends), axis) for x in (data, carried)]
    return case([], [(data, element), (carried, "i64")], f"sort dimension({axis})", body, expected)


def topk(rng, element):
    """The outputs start with the worst value. Their indices are past the end, so that they lose every tie."""
    shape, descends = random_shape(rng, 1, 3, empty=False), rng.random() < 0.5
    axis, data = int(rng.integers(len(shape))), keys(rng, shape, element)
    best = ordering(data, element, axis, descends).take(range(rng.integers(1, shape[axis] + 1)), axis)
    worst = data.ravel()[ordering(data.ravel(), element, 0, descends)[-1]]
    outputs = [(np.full(best.shape, worst, dtype_of(element)), element), (np.full(best.shape, 99, "i4"), "i32")]
    inputs, offset = [(data, element)], rng.choice([0, 10])
    if offset:
        inputs.append(((np.indices(shape)[axis] + offset).astype("i4"), "i32"))
    body = f"^bb0(%a: {element}, %b: {element}): {comparison(element, 'gt' if descends else 'lt')}"
    expected = [np.take_along_axis(data, best, axis), (best + offset).astype("i4")]
    return case(inputs, outputs, f"topk dimension({axis})", body, expected)


GENERATORS = {"scan": scan, "scatter": scatter, "sort": sort, "topk": topk, "yield": scan}


@pytest.mark.parametrize("name", TABLE)
def test_against_numpy(name):
    check_row(TABLE[name], np.errstate(all="ignore")(GENERATORS[name.removeprefix("tm_tensor.")]))
