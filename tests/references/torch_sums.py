"""Operands for torch's reductions, orderings, normalisations, products and windows."""

import math

import numpy as np

from prefold_core.dialects.torch.elements import HALVES
from tests.references.torch_draws import generates


def _data(d, least=0):
    """Now and then one axis is long enough for eager's vector loops."""
    return d.summable((*d.shape(max(least - 1, 0), 1), d.pick(33, 70, 300)) if d.chance(0.15) else d.shape(least))


def _reducing(rest):
    def generate(d):
        x = _data(d)
        return [x, *rest(d, x.ndim)]

    return generate


def _spreading(rest):
    """The variance of equal f64 numbers is only rounding noise in eager, unless their sum is exact."""

    def generate(d):
        x, *others = _reducing(rest)(d)
        return [np.asarray(x.astype("f4").astype(x.dtype)), *others]

    return generate


def _with_dtype(rest):
    def generate(d):
        x, dtype = d.with_dtype(_data(d))
        return [x, *rest(d, x.ndim), dtype]

    return generate


def _order(d):
    return d.pick(0, 1, 2, 2, 2.0, 3, -1, -2, 0.5, 2.5, math.inf, -math.inf)


generates("all any max min")(lambda d: [d.tensor()])
generates("trace")(lambda d: [d.summable(d.shape(2, 2))])
generates("sum mean prod")(_with_dtype(lambda d, rank: []))
generates("sum.dim_IntList mean.dim")(_with_dtype(lambda d, rank: [d.maybe(d.dims(rank)), d.flag()]))
generates("prod.dim_int")(_with_dtype(lambda d, rank: [d.dim(rank), d.flag()]))
generates("cumsum softmax.int log_softmax.int")(_with_dtype(lambda d, rank: [d.dim(rank)]))
generates("_softmax _log_softmax")(_reducing(lambda d, rank: [d.dim(rank), d.chance(0.05)]))
generates("amax amin")(_reducing(lambda d, rank: [d.dims(rank), d.flag()]))
generates("any.dims")(_reducing(lambda d, rank: [d.maybe(d.dims(rank)), d.flag()]))
generates("all.dim any.dim max.dim min.dim")(_reducing(lambda d, rank: [d.dim(rank), d.flag()]))
generates("argmax argmin")(_reducing(lambda d, rank: [d.maybe(d.dim(rank)), d.flag()]))
generates("count_nonzero")(_reducing(lambda d, rank: [d.maybe(d.dim(rank))]))
generates("count_nonzero.dim_IntList")(_reducing(lambda d, rank: [d.dims(rank)]))
generates("var std")(_spreading(lambda d, rank: [d.flag()]))
generates("var.dim std.dim")(_spreading(lambda d, rank: [d.maybe(d.dims(rank)), d.flag(), d.flag()]))
generates("var.correction std.correction")(
    _spreading(lambda d, rank: [d.maybe(d.dims(rank)), d.pick(None, 0, 1, 2, 7, 1.3, -5, 1000), d.flag()])
)
generates("norm.Scalar")(_reducing(lambda d, rank: [_order(d)]))
generates("norm.ScalarOpt_dim")(_reducing(lambda d, rank: [d.maybe(_order(d)), d.dims(rank), d.flag()]))
generates("linalg_vector_norm")(_with_dtype(lambda d, rank: [_order(d), d.maybe(d.dims(rank)), d.flag()]))


def _has_ties(x, dim, descending, count):
    """Among the first elements in sorted order."""
    if not -x.ndim <= dim < x.ndim:
        return False
    ordered = np.sort(np.moveaxis(x if x.dtype.kind in "iu" else x.astype("f8"), dim, 0), 0)
    first = ordered[:: -1 if descending else 1][:count]
    return ((first[1:] == first[:-1]) | (np.isnan(first[1:]) & np.isnan(first[:-1]))).any()


@generates("sort")
def _sort(d):
    x = d.tensor((2, d.pick(16, 17, 40)) if d.chance(0.3) else None)
    dim, descending = d.dim(x.ndim), d.flag()
    d.is_defined = not (_has_ties(x, dim, descending, None) and x.shape[dim] > 16)
    return [x, dim, descending]


@generates("topk")
def _topk(d):
    x, dim, size = d.along(1)
    count, largest = d.integer(0, size + d.chance(0.1)), d.flag()
    d.is_defined = not _has_ties(x, dim, largest, count + 1)
    return [x, count, dim, largest, d.chance(0.9)]


def _parameters(d, shape, count):
    element = "f32" if d.element in HALVES and d.chance(0.3) else d.some_element(0.03)
    return [d.summable(shape, element) for _ in range(count)]


@generates("layer_norm native_layer_norm")
def _layer_norm(d):
    x = _data(d, least=1)
    shape = x.shape[d.integer(0, x.ndim - 1) :]
    rest = [] if "native" in d.name else [d.flag()]
    return [x, list(shape), *map(d.maybe, _parameters(d, shape, 2)), d.pick(1e-5, 1e-12, 0.5), *rest]


@generates("batch_norm")
def _batch_norm(d):
    x = d.summable(d.shape(2))
    weight, bias, mean, variance = _parameters(d, x.shape[1:2], 4)
    variance = variance if d.chance(0.2) else np.abs(variance)
    return [x, d.maybe(weight), d.maybe(bias), mean, variance, d.chance(0.05), 0.1, d.pick(1e-5, 0.5, 0.0), d.flag()]


def _factors(d, *shapes):
    return [d.summable(d.shape() if d.chance(0.02) else shape, d.some_element(0.02)) for shape in shapes]


def _sizes(d):
    """A batch, rows, depth and columns."""
    batch, rows, depth, columns = d.shape(4, 4)
    return batch, rows, 70 if d.chance(0.1) else depth, columns


def _product(shapes):
    return lambda d: _factors(d, *shapes(*_sizes(d)))


generates("dot")(_product(lambda b, m, k, n: [(k,), (k,)]))
generates("mv")(_product(lambda b, m, k, n: [(m, k), (k,)]))
generates("mm")(_product(lambda b, m, k, n: [(m, k), (k, n)]))
generates("bmm")(_product(lambda b, m, k, n: [(b, m, k), (b, k, n)]))
generates("outer")(lambda d: [d.tensor(d.shape(1, 1)), d.tensor(d.shape(1, 1), d.some_element())])


@generates("matmul")
def _matmul(d):
    (_, m, k, n), batch = _sizes(d), d.shape(0, 2)
    return _factors(d, *((k,) if d.chance(0.25) else (*d.narrower(batch), *own) for own in ((m, k), (k, n))))


@generates("addmm")
def _addmm(d):
    _, m, k, n = _sizes(d)
    return [*_factors(d, d.narrower((m, n)), (m, k), (k, n)), d.factor(), d.factor()]


@generates("linear")
def _linear(d):
    _, _, k, n = _sizes(d)
    x, weight, bias = _factors(d, (*d.shape(0, 3), k), (k,) if d.chance(0.15) else (n, k), d.narrower((n,)))
    return [x, weight, d.maybe(bias)]


@generates("einsum")
def _einsum(d):
    sizes = dict(zip("abcD", d.shape(4, 4), strict=True))
    terms = ["".join(d.pick(*sizes) for _ in range(d.integer(0, 3))) for _ in range(d.pick(1, 2, 2, 2))]
    batch, dots = (d.shape(0, 2), "...") if d.chance(0.3) else ((), "")
    kept = [label for label in d.rng.permutation(sorted(set("".join(terms)))) if d.chance(0.7)]
    output = "" if d.chance(0.3) else f" -> {d.pick(dots, dots, '')}{''.join(kept)}"
    operands = _factors(d, *((*batch[d.integer(0, 1) :], *map(sizes.get, term)) for term in terms))
    return [",".join(dots + term for term in terms) + output, operands, None]


def _convolved(d, axes, transposed):
    """An input, a weight, a bias and the number of groups."""
    groups, inputs, outputs = d.integers(3, 1, 3)
    channels = (groups * inputs, outputs) if transposed else (groups * outputs, inputs)
    shapes = (d.pick(1, 1, 2, 0), groups * inputs, *d.integers(axes, 2, 6)), (*channels, *d.integers(axes, 1, 3))
    x, weight, bias = _factors(d, *shapes, (groups * outputs,))
    if d.element in HALVES | {"f32"}:
        weight[~np.isfinite(weight)] = 2
    if d.element in HALVES and d.chance(0.9):
        x[~np.isfinite(x)] = 2
    d.is_defined = d.element not in HALVES or np.isfinite(x).all()
    return [x, weight, d.maybe(bias)], groups


def _per_axis(d, axes, least, most):
    return d.integers(1 if d.chance(0.15) else axes, least, d.pick(least, most, most))


@generates("convolution")
def _convolution(d):
    axes, transposed = d.pick(1, 2, 2, 3), d.chance(0.35)
    tensors, groups = _convolved(d, axes, transposed)
    windows = [_per_axis(d, axes, *span) for span in ((1, 3), (0, 2), (1, 2))]
    return [*tensors, *windows, transposed, _per_axis(d, axes, 0, 1), groups]


@generates("conv2d conv2d.padding")
def _conv2d(d):
    (x, *others), groups = _convolved(d, 2, False)
    padding = d.pick("same", "valid") if "padding" in d.name else _per_axis(d, 2, 0, 2)
    x = x[0] if x.ndim == 4 and len(x) and d.chance(0.2) else x
    return [x, *others, _per_axis(d, 2, 1, d.pick(1, 3)), padding, _per_axis(d, 2, 1, 2), groups]


@generates("max_pool2d avg_pool2d")
def _pool(d):
    x = d.summable((*d.shape(1, 2), *d.integers(2, 1, 8)))
    windows = [d.integers(d.pick(1, 2, 2), 1, 4), [] if d.chance(0.2) else _per_axis(d, 2, 1, 3), _per_axis(d, 2, 0, 1)]
    if "max" in d.name:
        return [x, *windows, _per_axis(d, 2, 1, 2), d.flag()]
    return [x, *windows, d.flag(), d.flag(), d.pick(None, None, None, 3, 0)]
