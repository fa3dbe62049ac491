"""Cases of TOSA's layout ops, lookups, shapes and control flow, with their values from NumPy."""

import math
import operator
from functools import partial

import numpy as np

from tests.references.tosa_cases import Draw, Shape, Tensor, array, between, dense, pick, region, shape_of, tensor


def _moved(a, data, *others, attributes=""):
    return Draw([a, *others], [Tensor(np.array(data, order="C"), a.element)], attributes)


def identity(rng, element):
    a = tensor(rng, shape_of(rng), element)
    return _moved(a, a.data)


def constant(rng, element):
    """An op's own constant, which its lowering gets to see."""
    a, value = tensor(rng, (1,), element), tensor(rng, (1,), element)._replace(is_inline=True)
    return _moved(a, np.concatenate([value.data, a.data]), Shape([1, 0]), value)._replace(name="tosa.pad")


def reshape(rng, element):
    sizes = shape_of(rng)
    first, second = ([int(size) for size in rng.permutation(sizes)] for _ in range(2))
    for shape in first, second:
        cut = between(rng, 0, len(shape))
        shape[cut : cut + 2] = pick(rng, [[math.prod(shape[cut : cut + 2])], shape[cut : cut + 2]])
    a = tensor(rng, tuple(first), element)
    asked = [-1, *second[1:]] if second and rng.random() < 0.2 else second
    return _moved(a, a.data.reshape(second), Shape(asked))


def transpose(rng, element):
    a = tensor(rng, shape_of(rng, 1, 5), element)
    order = rng.permutation(a.data.ndim)
    return _moved(a, a.data.transpose(order), attributes=array("perms", order, "i32"))


def reverse(rng, element):
    a = tensor(rng, shape_of(rng, 1), element)
    axis = between(rng, 0, a.data.ndim - 1)
    return _moved(a, np.flip(a.data, axis), attributes=f"axis = {axis} : i32")


def slice_(rng, element):
    a = tensor(rng, shape_of(rng, 1), element)
    starts = [between(rng, 0, size - 1) for size in a.data.shape]
    sizes = [between(rng, 1, size - start) for size, start in zip(a.data.shape, starts, strict=True)]
    part = a.data[tuple(slice(start, start + size) for start, size in zip(starts, sizes, strict=True))]
    return _moved(a, part, Shape(starts), Shape(sizes))


def tile(rng, element):
    a = tensor(rng, shape_of(rng, 1, 3), element)
    multiples = rng.integers(1, 4, a.data.ndim)
    return _moved(a, np.tile(a.data, multiples), Shape(multiples))


def concat(rng, element):
    shape = shape_of(rng, 1)
    axis = between(rng, 0, len(shape) - 1)
    parts = [tensor(rng, (*shape[:axis], between(rng, 1, 3), *shape[axis + 1 :]), element) for _ in range(3)]
    first, *others = (pick(rng, parts) for _ in range(between(rng, 1, 4)))
    joined = np.concatenate([part.data for part in (first, *others)], axis)
    return _moved(first, joined, *others, attributes=f"axis = {axis} : i32")


def pad(rng, element):
    a, value = tensor(rng, shape_of(rng, 1, 3), element), tensor(rng, (1,), element)
    widths = rng.integers(0, 3, (a.data.ndim, 2))
    padded = np.where(np.pad(np.ones(a.data.shape, bool), widths), np.pad(a.data, widths), value.data[0])
    return _moved(a, padded, Shape(widths.ravel()), value._replace(is_inline=rng.random() < 0.7))


def _spoiled(rng, indices, size):
    """Sometimes with an index out of range."""
    if rng.random() < 0.15:
        indices[0, -1] = pick(rng, [-1, size, 1 << 30])
    return Tensor(indices.astype("i4"), "i32") if rng.random() < 0.8 else Tensor(indices, "i64")


def gather(rng, element):
    a = tensor(rng, shape_of(rng, 3, 3), element)
    batch, size, _ = a.data.shape
    at = _spoiled(rng, rng.integers(0, size, (batch, between(rng, 1, 5))), size)
    rows = a.data[np.arange(batch)[:, None], at.data % size]
    return _moved(a, rows, at)._replace(is_defined=np.all(at.data % size == at.data))


def scatter(rng, element):
    a = tensor(rng, shape_of(rng, 3, 3), element)
    batch, size, channels = a.data.shape
    count, repeats = between(rng, 1, size), rng.random() < 0.15
    at = _spoiled(rng, np.array([rng.choice(size, count, repeats) for _ in range(batch)]), size)
    updates, result = (
        a if count == size and rng.random() < 0.5 else tensor(rng, (batch, count, channels), element),
        a.data.copy(),
    )
    result[np.arange(batch)[:, None], at.data % size] = updates.data
    is_defined = np.all(at.data % size == at.data) and all(len(set(row)) == count for row in at.data)
    return _moved(a, result, at, updates)._replace(is_defined=is_defined)


def _condition(rng):
    return tensor(rng, pick(rng, [(), (), (1,), (1, 1)]), "i1")


def branch(rng, element):
    """One side reverses its argument, and the other has a constant."""
    condition, a = _condition(rng), tensor(rng, shape_of(rng, 1), element)
    constant, flipped = tensor(rng, a.data.shape, element), _moved(a, a.data[::-1], attributes="axis = 0 : i32")
    other = f"""{{ ^bb0(%x: {a.type}): %c = "tosa.const"() <{{values = {dense(constant)}}}> : () -> {a.type}
        tosa.yield %c : {a.type} }}"""
    regions = f"({region('tosa.reverse', flipped, 't')}, {other})"
    return Draw(
        [condition, a], flipped.results if condition.data.all() else [constant], name="tosa.cond_if", regions=regions
    )


def loop(rng, element):
    """Each trip swaps two tensors and reverses one."""
    count = Tensor(np.full(_condition(rng).data.shape, between(rng, 0, 5), "i4"), "i32")
    shape = shape_of(rng, 1)
    a, b = (tensor(rng, shape, element) for _ in range(2))
    c, t, answer = count.type, a.type, count.type.replace("i32", "i1")
    start = f'^bb0(%n: {c}, %x: {t}, %y: {t}): %one = "tosa.const"() <{{values = dense<1> : {c}}}> : () -> {c}'
    regions = f"""({{ {start}
        %go = "tosa.greater_equal"(%n, %one) : ({c}, {c}) -> {answer}
        tosa.yield %go : {answer}
      }}, {{ {start}
        %left = "tosa.sub"(%n, %one) : ({c}, {c}) -> {c}
        %back = "tosa.reverse"(%x) <{{axis = 0 : i32}}> : ({t}) -> {t}
        tosa.yield %left, %y, %back : {c}, {t}, {t}
      }})"""
    x, y = a.data, b.data
    for _ in range(count.data.item()):
        x, y = y, x[::-1]
    return Draw(
        [count, a, b],
        [Tensor(np.zeros_like(count.data), "i32"), Tensor(x, element), Tensor(y, element)],
        regions=regions,
    )


def _padded_by(rng, shape):
    """A shape shows in the padding that it gives."""
    a = tensor(rng, (2,) * (len(shape.sizes) // 2), "i32")
    padded = np.pad(a.data, np.reshape(shape.sizes, (-1, 2)))
    return _moved(a, padded, shape, Tensor(np.zeros(1, "i4"), "i32", True))._replace(name="tosa.pad")


def _sizes(rng, count, least=0):
    return Shape(rng.integers(least, 6, count).tolist())


def shape_arithmetic(name, function, least, rng, element):
    """`least` has each operand's least size."""
    count = pick(rng, [2, 4])
    operands = [_sizes(rng, count, size) for size in least]
    sizes = list(map(function, *(operand.sizes for operand in operands)))
    return _padded_by(rng, Shape(sizes, f"tosa.{name}", operands)) if min(sizes) >= 0 else None


def _joined(*parts):
    return Shape([size for part in parts for size in part.sizes], "tosa.concat_shape", parts)


def concat_shape(rng, element):
    first = between(rng, 1, 3)
    return _padded_by(rng, _joined(_sizes(rng, first), _sizes(rng, 4 - first)))


def dim(rng, element):
    a = tensor(rng, shape_of(rng, 1), element)
    axis = between(rng, 0, a.data.ndim - 1)
    return _padded_by(
        rng, _joined(Shape([a.data.shape[axis]], "tosa.dim", [a], f"axis = {axis} : i32"), _sizes(rng, 1))
    )


_SHAPE_ARITHMETIC = {
    "add_shape": (operator.add, [0, 0]),
    "div_ceil_shape": (lambda a, b: math.ceil(a / b), [0, 1]),
    "div_floor_shape": (lambda a, b: math.floor(a / b), [0, 1]),
    "exp2_shape": (lambda a: 2**a, [0]),
    "log2_ceil_shape": (lambda a: math.ceil(math.log2(a)), [1]),
    "log2_floor_shape": (lambda a: math.floor(math.log2(a)), [1]),
    "max_shape": (max, [0, 0]),
    "min_shape": (min, [0, 0]),
    "mod_shape": (operator.mod, [0, 1]),
    "mul_shape": (operator.mul, [0, 0]),
    "sub_shape": (operator.sub, [3, 0]),
}

GENERATORS = {
    **{name: partial(shape_arithmetic, name, *how) for name, how in _SHAPE_ARITHMETIC.items()},
    **dict.fromkeys(["cond_if", "yield"], branch),
    "const": constant,
    "concat": concat,
    "concat_shape": concat_shape,
    "const_shape": lambda rng, element: _padded_by(rng, _sizes(rng, 4)),
    "dim": dim,
    "gather": gather,
    "identity": identity,
    "pad": pad,
    "reshape": reshape,
    "reverse": reverse,
    "scatter": scatter,
    "slice": slice_,
    "tile": tile,
    "transpose": transpose,
    "while_loop": loop,
}
