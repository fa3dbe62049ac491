"""Random operands for torch ops. Now and then they are ones that eager refuses."""

import math

import numpy as np

from prefold_core.dialects.torch.elements import FLOATS, INTEGERS, STANDARD
from tests.references.cases import dtype_of, integer_range, random_data, random_shape

CODES = {"ui8": 0, "si8": 1, "si16": 2, "si32": 3, "si64": 4, "f16": 5, "f32": 6, "f64": 7, "i1": 11, "bf16": 15}
CODES |= {"complex<f32>": 9, "complex<f64>": 10, "f8E5M2": 23, "f8E4M3FN": 24, "f8E5M2FNUZ": 25, "f8E4M3FNUZ": 26}
ELEMENTS = {dtype_of(element): element for element in CODES}

_USUAL = [0, 1, 2, 3, -1, -2, 5, 0.0, 1.0, 0.5, -0.5, 2.0, 0.1, -0.3, 2.5, -3.125]
_EXTREME = [-0.0, 127, 200, 257, -129, 70000, 2**24 + 1, 2**31, 2**53 + 1, 2**63 - 1, -(2**63)]
_EXTREME += [1e-8, 1e-42, 1e10, -1e39, 1e300, math.inf, -math.inf, math.nan]

# Each takes a Draw, and gives the op's operands: arrays, numbers, strings, None and lists.
GENERATORS = {}


def generates(names, prefix="torch.aten."):
    def add(generator):
        for name in names.split():
            assert GENERATORS.setdefault(prefix + name, generator) is generator
        return generator

    return add


class Device(str):
    pass


class Draw:
    def __init__(self, rng, element, name):
        self.rng, self.element, self.name = rng, element, name
        self.is_defined = True

    def chance(self, probability):
        return bool(self.rng.random() < probability)

    def flag(self):
        return self.chance(0.5)

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def maybe(self, value):
        return None if self.chance(0.3) else value

    def integer(self, least, most):
        return int(self.rng.integers(least, most + 1))

    def integers(self, count, least, most):
        return [self.integer(least, most) for _ in range(count)]

    def number(self, extreme=0.3):
        return self.pick(*(_EXTREME if self.chance(extreme) else _USUAL))

    def factor(self):
        """A modest number that suits the element type."""
        return self.pick(1, 1, 0, 2, 3, -1, *([0.1, -3.125, 0.0] if self.element in FLOATS else []))

    def shape(self, least=0, most=4, empty=True):
        return random_shape(self.rng, least, most, empty)

    def tensor(self, shape=None, element=None, edges=True):
        shape, element = self.shape() if shape is None else tuple(shape), element or self.element
        if self.chance(0.08):
            return np.full(shape, random_data(self.rng, (), element, edges))
        return np.asarray(random_data(self.rng, shape, element, edges))

    def summable(self, shape=None, element=None):
        """Without the largest and least f64 numbers, on which the order of a formula decides what overflows."""
        x = self.tensor(shape, element)
        if x.dtype == np.float64:
            x[np.isfinite(x) & (x != 0) & ((abs(x) > 1e100) | (abs(x) < 1e-100))] = 3
        return x

    def some_element(self, mixed=0.3, among=STANDARD):
        return self.pick(*sorted(among)) if self.chance(mixed) else self.element

    def narrower(self, shape):
        """A shape that broadcasts to this one."""
        if self.chance(0.03):
            return self.shape()
        if self.chance(0.4):
            return shape
        return tuple(1 if self.chance(0.3) else size for size in shape[self.integer(0, len(shape)) :])

    def partner(self, x, mixed=0.3):
        return x if self.chance(0.08) else self.tensor(self.narrower(x.shape), self.some_element(mixed))

    def pair(self):
        x = self.tensor()
        return [x, self.partner(x)][:: self.pick(1, -1)]

    def dim(self, rank):
        rank = max(rank, 1)
        return self.pick(rank, -rank - 1) if self.chance(0.03) else self.integer(-rank, rank - 1)

    def dims(self, rank):
        if self.chance(0.1):
            return [self.dim(rank) for _ in range(self.integer(0, 2))]
        return [int(axis) - self.pick(0, rank) for axis in self.rng.permutation(rank)[: self.integer(1, max(rank, 1))]]

    def along(self, least=0):
        """A tensor, one of its dimensions, and that one's size."""
        x = self.tensor(self.shape(least))
        dim = self.dim(x.ndim)
        return x, dim, x.shape[dim] if -x.ndim <= dim < x.ndim else 1

    def bound(self, size):
        return self.pick(2**63 - 1, -(2**63), 99) if self.chance(0.1) else self.integer(-size - 1, size + 1)

    def indices(self, shape, size, negative=False, wild=True):
        index = self.rng.integers(-size * negative, max(size, 1), shape).astype(self.pick("i8", "i8", "i4"))
        index = np.asarray(index)
        if wild and index.size and self.chance(0.06):
            index.flat[-1] = self.pick(size, -size * negative - 1)
        return index

    def convertible(self, x, element):
        """The array with only those values whose conversion to the type is defined."""
        if ELEMENTS[x.dtype] in INTEGERS | {"i1"} and not element.startswith("f8"):
            return x
        if element in INTEGERS or element.startswith("f8"):
            least, most = integer_range("si16" if element == "ui8" else element) if element in INTEGERS else (-200, 200)
            real = np.real(x).astype("f8")
            return np.where((real > least) & (real < most), x, np.ones((), x.dtype))
        return x

    def with_dtype(self, x):
        """A tensor and a dtype to compute it in, which is often None."""
        if self.chance(0.6):
            return x, None
        element = self.some_element(0.8)
        return self.convertible(x, element), CODES[element]

    def options(self, element=None):
        """A factory's dtype, layout, device and pinning."""
        dtype = CODES[element] if element else self.maybe(CODES[self.element])
        return [dtype, self.maybe(0), self.maybe(Device("cpu")), self.maybe(False)]

    def format(self):
        return self.pick(None, None, None, 0, 1, 2)
