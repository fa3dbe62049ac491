"""Operands for the torch ops that make, convert, rearrange and index tensors."""

from math import prod

from prefold_core.dialects.torch.elements import STORED, bits_of
from tests.references.torch_draws import CODES, Device, generates


def _conversion(d):
    """A tensor, and the type that it is to get. Either has the element type."""
    source, target = [d.element, d.some_element(0.9, STORED)][:: d.pick(1, -1)]
    return d.convertible(d.tensor(None, source), target), target


def _converting(rest):
    def generate(d):
        x, element = _conversion(d)
        return [x, *rest(d, element)]

    return generate


generates("to.dtype")(_converting(lambda d, e: [CODES[e], d.flag(), d.flag(), d.format()]))
generates("_to_copy")(_converting(lambda d, e: [*d.options(e), False, d.format()]))
generates("to.dtype_layout")(_converting(lambda d, e: [*d.options(e), False, d.flag(), d.format()]))
generates("to.device")(_converting(lambda d, e: [Device("cpu"), CODES[e], False, d.flag(), d.format()]))
generates("to.prim_Device")(_converting(lambda d, e: [Device("cpu"), d.maybe(CODES[e]), False, d.flag()]))
generates("to.other")(_converting(lambda d, e: [d.tensor(None, e), False, d.flag(), d.format()]))
generates("type_as")(_converting(lambda d, e: [d.tensor(None, e)]))
generates("convert_element_type", "torch.prims.")(_converting(lambda d, e: [CODES[e]]))


@generates("copy")
def _copy(d):
    source, element = _conversion(d)
    return [d.tensor((*d.shape(0, 1), *source.shape), element), source, False]


@generates("view.dtype")
def _reinterpret(d):
    return [d.tensor(), CODES[d.pick(*(e for e in CODES if bits_of(e) == bits_of(d.element) or d.chance(0.05)))]]


generates("alias detach lift_fresh_copy squeeze")(lambda d: [d.tensor()])
generates("view_of", "torch.prims.")(lambda d: [d.tensor()])
generates("t")(lambda d: [d.tensor(d.shape(0, 3))])
generates("clone")(lambda d: [d.tensor(), d.format()])
generates("contiguous")(lambda d: [d.tensor(), d.pick(0, 0, 0, 1, 2)])
generates("zeros ones")(lambda d: [list(d.shape()), *d.options()])
generates("new_zeros new_ones")(lambda d: [d.tensor(), list(d.shape()), *d.options(d.some_element())])
generates("zeros_like ones_like")(lambda d: [d.tensor(), *d.options(), d.format()])
generates("full")(lambda d: [list(d.shape()), d.number(), *d.options()])
generates("new_full")(lambda d: [d.tensor(), list(d.shape()), d.number(), *d.options()])
generates("full_like")(lambda d: [d.tensor(None, d.some_element()), d.number(), *d.options(), d.format()])
generates("scalar_tensor")(lambda d: [d.number(), *d.options()])
generates("fill.Scalar")(lambda d: [d.tensor(), d.number()])
generates("fill.Tensor")(lambda d: [d.tensor(), d.convertible(d.tensor((), d.some_element()), d.element)])
generates("eye")(lambda d: [d.integer(-1, 5), *d.options()])
generates("eye.m")(lambda d: [d.integer(0, 5), d.integer(-1, 5), *d.options()])


@generates("arange arange.start arange.start_step")
def _arange(d):
    start, step = (d.pick(0, 1, 2, -3, 250, *([0.1, -0.7, 2.5] if d.flag() else [])) for _ in range(2))
    length = d.pick(0, 1, 3, 7, 40, 300, -2)
    if d.name.endswith("step"):
        return [start, start + step * length + d.pick(0, 0, 1), step, *d.options()]
    return [*([start, start + length] if d.name.endswith("start") else [abs(start) + length]), *d.options()]


def _regrouped(d, shape):
    sizes = [int(size) for size in d.rng.permutation([*shape, *[1] * d.integer(0, 1)])]
    if len(sizes) > 1 and d.flag():
        sizes[:2] = [prod(sizes[:2])]
    if sizes and d.flag():
        sizes[d.integer(0, len(sizes) - 1)] = d.pick(-1, -1, -1, -1, -1, 2, -2)
    return sizes


def _on_tensor(rest, least=0):
    def generate(d):
        x = d.tensor(d.shape(least))
        return [x, *rest(d, x)]

    return generate


def _on_axis(rest):
    def generate(d):
        x, dim, size = d.along(least=d.chance(0.9))
        return [x, dim, *rest(d, size)]

    return generate


def _larger(d, shape):
    return [*d.shape(0, 2), *(d.integer(0, 3) if size == 1 or d.chance(0.03) else size for size in shape)]


generates("view reshape _unsafe_view view_copy")(_on_tensor(lambda d, x: [_regrouped(d, x.shape)]))
generates("flatten.using_ints transpose.int movedim.int")(_on_tensor(lambda d, x: [d.dim(x.ndim), d.dim(x.ndim)]))
generates("unsqueeze")(_on_tensor(lambda d, x: [d.dim(x.ndim + 1)]))
generates("squeeze.dim")(_on_tensor(lambda d, x: [d.dim(x.ndim)]))
generates("squeeze", "torch.prims.")(
    _on_tensor(lambda d, x: [[axis for axis, size in enumerate(x.shape) if d.chance(0.8 if size == 1 else 0.05)]])
)
generates("permute permute_copy")(
    _on_tensor(lambda d, x: [[int(axis) - d.pick(0, x.ndim) for axis in d.rng.permutation(x.ndim)]])
)
generates("flip")(_on_tensor(lambda d, x: [d.dims(x.ndim)]))
generates("expand")(_on_tensor(lambda d, x: [[-1 if d.chance(0.15) else n for n in _larger(d, x.shape)], d.flag()]))
generates("broadcast_to")(_on_tensor(lambda d, x: [_larger(d, x.shape)]))
generates("expand_as")(_on_tensor(lambda d, x: [d.tensor(_larger(d, x.shape), d.some_element())]))
generates("repeat tile")(
    _on_tensor(lambda d, x: [[d.pick(1, 1, 1, 2, 2, 3, 0) for _ in range(x.ndim + d.pick(0, 0, 1, 2, -1))]])
)
generates("diagonal")(_on_tensor(lambda d, x: [d.integer(-4, 4), d.dim(x.ndim), d.dim(x.ndim)], least=2))
generates("tril triu")(_on_tensor(lambda d, x: [d.bound(4)], least=1))
generates("unflatten.int")(_on_axis(lambda d, size: [_regrouped(d, (2, 2) if size == 4 else (size, 1))]))
generates("select.int")(_on_axis(lambda d, size: [d.integer(-size, size)]))
generates("narrow")(_on_axis(lambda d, size: [d.integer(-size, size), d.integer(0, size // 2 + 1)]))
generates("narrow.Tensor")(_on_axis(lambda d, size: [d.indices((), size, True), d.integer(0, size // 2 + 1)]))
generates("unfold")(_on_axis(lambda d, size: [d.integer(0, size + d.chance(0.1)), d.pick(1, 2, 3, 99, 0)]))


def _span(d, size):
    return [d.maybe(d.bound(size)), d.maybe(d.bound(size)), d.pick(1, 1, 1, 1, 2, 2, 3, 2**40, -1)]


generates("slice.Tensor")(_on_axis(_span))
generates("pixel_shuffle")(lambda d: [d.tensor((*d.shape(0, 2), d.pick(4, 8, 9), *d.shape(2, 2))), d.pick(1, 2, 2, 3)])


def _resized(x, dim, *sizes):
    axis = dim % max(x.ndim, 1)
    return (*x.shape[:axis], *sizes, *x.shape[axis + 1 :])


def _part(d, shape):
    return d.convertible(d.tensor(d.shape() if d.chance(0.03) else shape, d.some_element(0.2)), d.element)


@generates("slice_scatter")
def _slice_scatter(d):
    x, dim, size = d.along(1)
    span = _span(d, size)
    return [x, _part(d, _resized(x, dim, len(range(size)[slice(*span)]))), dim, *span]


@generates("select_scatter")
def _select_scatter(d):
    x, dim, size = d.along(1)
    return [x, _part(d, _resized(x, dim)), dim, d.integer(-size, size)]


@generates("cat")
def _cat(d):
    x, dim, _ = d.along(1)
    shapes = [(0,) if d.chance(0.1) else _resized(x, dim, d.integer(0, 3)) for _ in range(d.integer(0, 2))]
    return [[*(d.tensor(shape, d.some_element()) for shape in shapes), *[x] * d.pick(1, 1, 2)], dim]


@generates("stack")
def _stack(d):
    x = d.tensor()
    return [[x, *(d.pick(x, d.tensor(x.shape, d.some_element())) for _ in range(d.integer(0, 2)))], d.dim(x.ndim + 1)]


@generates("roll")
def _roll(d):
    x = d.tensor()
    dims = [d.dim(x.ndim) for _ in range(d.integer(0, 3))]
    return [x, d.integers(max(len(dims), 1), -20, 20), dims]


generates("constant_pad_nd")(_on_tensor(lambda d, x: [d.integers(2 * d.integer(0, x.ndim), -2, 3), d.number()]))


@generates("pad")
def _pad(d):
    mode, axes = d.pick("constant", "reflect", "replicate", "circular"), d.integer(1, 3)
    value = d.maybe(float(d.number())) if mode == "constant" else d.pick(None, None, 0.0)
    return [d.tensor(d.shape(axes + 1, axes + 2)), d.integers(2 * axes, -d.chance(0.2), 2), mode, value]


generates("index_select")(_on_axis(lambda d, size: [d.indices(d.shape(0, 1), size)]))


@generates("embedding")
def _embedding(d):
    table = d.tensor(d.shape(2, 2))
    return [table, d.indices(d.shape(0, 2), len(table)), d.integer(-1, 1), d.flag(), False]


def _addressed(d):
    x, dim, size = d.along()
    shape = [d.integer(min(n, 1), n + d.chance(0.03)) for n in x.shape]
    if x.ndim:
        shape[dim % x.ndim] = d.integer(0, 6)
    return [x, dim, d.indices(shape, size)]


generates("gather")(lambda d: [*_addressed(d), False])
generates("scatter.value")(lambda d: [*_addressed(d), d.number()])


@generates("scatter.src scatter.reduce")
def _scatter(d):
    x, dim, index = _addressed(d)
    values = d.tensor([size + d.integer(0, 1) for size in index.shape], d.some_element(0.03))
    return [x, dim, index, values, *([d.pick("add", "multiply")] if "reduce" in d.name else [])]


def _selection(d):
    x, shape = d.tensor(d.shape(1)), d.shape(0, 2)
    indices = [d.indices(d.narrower(shape), size, negative=True) for size in x.shape[: d.integer(1, x.ndim)]]
    return x, indices if "twin" in d.name else [d.maybe(index) for index in indices[:-1]] + indices[-1:]


generates("index.Tensor index.Tensor_hacked_twin")(lambda d: [*_selection(d)])


@generates("index_put index_put.hacked_twin")
def _index_put(d):
    x, indices = _selection(d)
    if d.chance(0.2):
        return [x, [d.tensor(x.shape[: len(indices)], "i1")], d.tensor(d.pick((), (1,))), d.flag()]
    try:
        shape = x[tuple(slice(None) if index is None else index * 0 for index in indices)].shape
    except IndexError:
        shape = ()
    return [x, indices, d.tensor(d.narrower(shape)), d.flag()]
