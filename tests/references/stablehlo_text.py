"""Writes cases of StableHLO and CHLO, and draws their operands."""

from functools import partial
from typing import NamedTuple

import ml_dtypes
import numpy as np

from prefold_core.dialects.stablehlo.elements import COMPLEX, FLOATS, IEEE_FLOATS, INDEX, INTEGERS, SCALE
from tests.references.cases import Case, dtype_of, integer_range, random_data, tensor_type
from tests.references.harness import check_row

# What overflows these has no value.
FINITE_FLOATS = FLOATS - IEEE_FLOATS | SCALE


class Tensor(NamedTuple):
    data: np.ndarray
    element: str

    @property
    def type(self):
        return tensor_type(self.data.shape, self.element)


def pick(rng, choices):
    choices = sorted(choices) if isinstance(choices, set | frozenset | dict) else list(choices)
    return choices[rng.integers(len(choices))]


def chance(rng, probability=0.5):
    return bool(rng.random() < probability)


def number(rng, least, most):
    return int(rng.integers(least, most + 1))


def numbers(rng, count, least, most):
    return [number(rng, least, most) for _ in range(count)]


def some_axes(rng, rank, count=None):
    """In any order."""
    return rng.permutation(rank)[: number(rng, 0, rank) if count is None else count].tolist()


@np.errstate(all="ignore")
def tensor(values, element):
    return Tensor(np.asarray(values).astype(dtype_of(element)), element)


@np.errstate(all="ignore")
def draw(rng, shape, element, edges=True):
    """Now and then a splat."""
    if element in SCALE:
        return Tensor(np.asarray(rng.integers(0, 256, shape, np.uint8)).view(dtype_of(element)), element)
    data = random_data(rng, () if chance(rng, 0.1) else tuple(shape), element, edges)
    return Tensor(np.array(np.broadcast_to(data, shape), order="C"), element)


def draw_small(rng, shape, element):
    """Mostly zeros, and otherwise 1 or -1: sums of their products are exact, in any order and in nearly any type."""
    values = rng.choice([0, 0, 1, 1 if element[0] == "u" or element == "i1" else -1], shape)
    return tensor(np.ones(shape) if element in SCALE else values, element)


def draw_indices(rng, shape, size, element=None):
    """Around an axis of this size, or far outside it."""
    element = element or pick(rng, INTEGERS)
    least, most = integer_range(element)
    near = tensor(np.clip(rng.integers(-2, size + 2, shape), least, min(most, 99)), element)
    far = rng.random(shape) < pick(rng, [0, 0.3, 0.7])
    return Tensor(np.where(far, draw(rng, shape, element).data, near.data), element)


@np.errstate(all="ignore")
def widened(operand):
    return operand.data.astype(np.complex128 if operand.element in COMPLEX else np.float64)


@np.errstate(all="ignore")
def can_hold(element, values):
    """Whether each of these real numbers is sure to have a value in a type that has no infinity."""
    has_nan = element.startswith("f8")
    return (np.abs(values) <= float(ml_dtypes.finfo(dtype_of(element)).max)) | (np.isnan(values) & has_nan)


def array(values, element="i64"):
    listed = ", ".join(str(value).lower() for value in values)
    return f"array<{element}: {listed}>" if listed else f"array<{element}>"


def fields(kind, **values):
    return f"#stablehlo.{kind}<{', '.join(f'{name} = {value}' for name, value in values.items() if value != [])}>"


def literal(operand):
    """A dense attribute."""
    if operand.element == "i1" or not operand.data.size:
        return f"dense<{str(operand.data.tolist()).lower() if operand.data.size else ''}> : {operand.type}"
    if operand.element in INTEGERS:
        return f"dense<{operand.data.tolist()}> : {operand.type}"
    return f'dense<"0x{operand.data.tobytes().hex()}"> : {operand.type}'


def function(operands, results, body, **options):
    """The body sees the operands as %a0, %a1... and defines %r."""
    arguments = ", ".join(f"%a{n}: {operand.type}" for n, operand in enumerate(operands))
    returned, types = ", ".join(f"%r#{n}" for n in range(len(results))), ", ".join(results)
    text = f"func.func @main({arguments}) -> ({types}) {{\n{body}\nreturn {returned} : {types}\n}}"
    return Case(text, [operand.data for operand in operands], **options)


def one_op(name, operands, results, attributes=None, regions=(), **options):
    """An operand that is given twice is one value. An attribute of None is left out."""
    distinct = list({id(operand): operand for operand in operands}.values())
    uses = ", ".join(f"%a{list(map(id, distinct)).index(id(operand))}" for operand in operands)
    given = ", ".join(
        f"{key} = {str(value).lower() if isinstance(value, bool) else value}"
        for key, value in (attributes or {}).items()
        if value is not None
    )
    bodies = f"({', '.join(f'{{ {region} }}' for region in regions)})" if regions else ""
    signature = f"({', '.join(operand.type for operand in operands)}) -> ({', '.join(results)})"
    return function(
        distinct, results, f'%r:{len(results)} = "{name}"({uses}) {bodies} {{{given}}} : {signature}', **options
    )


def check_with(generator, row):
    """`index` is for sizes alone, and has a test of its own."""
    check_row(row._replace(types=row.types - INDEX), partial(generator, row))
