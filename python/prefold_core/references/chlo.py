"""CHLO by its definition: mathematical functions, and NumPy's broadcasting."""

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from prefold_core.ir.bindings import Module, Operation, bindings_of
from prefold_core.ir.types import Element, TypeReader
from prefold_core.ir.walking import ops_inside
from prefold_core.numerics.arrays import numpy_dtype
from prefold_core.references.reference import NoAnswer, Reference
from prefold_core.tensors.tensor import Array

_Function = Callable[..., Any]
_ORDERS: dict[str, _Function] = {name.upper(): getattr(operator, name) for name in ("eq", "ne", "ge", "gt", "le", "lt")}


def _each(function: _Function, *operands: Array) -> Array:
    """A function of Python's own numbers, on every element."""
    return np.asarray(np.frompyfunc(function, len(operands), 1)(*(a.astype(object) for a in operands)), object)


def _quotient(a: int, b: int) -> int:
    return math.trunc(Fraction(a, b))


def _integer_functions(bits: int) -> dict[str, _Function]:
    """Their results are taken modulo the type's range. The amount of a shift is unsigned."""
    modulus, half = 1 << bits, 1 << bits - 1
    return {
        "add": operator.add,
        "and": operator.and_,
        "divide": _quotient,
        "maximum": max,
        "minimum": min,
        "mulhi": lambda a, b: a * b >> bits,
        "multiply": operator.mul,
        "or": operator.or_,
        "power": lambda a, b: pow(a, b, modulus) if b >= 0 else _quotient(1, a) ** (2 + b % 2),
        "remainder": lambda a, b: a - b * _quotient(a, b),
        "shift_left": lambda a, b: a << min(b % modulus, bits),
        "shift_right_arithmetic": lambda a, b: (a + half) % modulus - half >> min(b % modulus, bits),
        "shift_right_logical": lambda a, b: a % modulus >> min(b % modulus, bits),
        "subtract": operator.sub,
        "xor": operator.xor,
    }


def _on_integers(name: str, operands: Sequence[Array], element: Element) -> Array:
    function = operator.or_ if (name, element.bits) == ("add", 1) else _integer_functions(element.bits)[name]
    least = 0 if element.signedness == "unsigned" or element.bits == 1 else -(1 << element.bits - 1)
    try:
        return _each(lambda *numbers: (function(*numbers) - least) % (1 << element.bits) + least, *operands)
    except ZeroDivisionError:
        raise NoAnswer("an integer is divided by zero") from None


def _maximum(a: Array, b: Array) -> Array:
    """NumPy's own does not order the zeros."""
    return np.where(a == b, np.where(np.signbit(a), b, a), np.maximum(a, b))


_REAL_FUNCTIONS: dict[str, _Function] = {
    **{name: getattr(np, f"arc{name[1:]}") for name in ("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh")},
    **{name: getattr(np, name) for name in ("add", "conj", "cosh", "divide", "multiply", "power", "sinh")},
    **{name: getattr(np, name) for name in ("square", "subtract", "tan")},
    "complex": lambda a, b: _each(complex, a, b),
    "erf": lambda a: _each(math.erf, a).astype(np.float64),
    "erfc": lambda a: _each(math.erfc, a).astype(np.float64),
    "is_inf": np.isinf,
    "is_neg_inf": np.isneginf,
    "is_pos_inf": np.isposinf,
    "maximum": _maximum,
    "minimum": lambda a, b: -_maximum(-a, -b),
    "remainder": np.fmod,
}


def _exactly(z: complex, w: complex, divide: bool) -> complex:
    """A product or a quotient with no rounding in between."""
    try:
        a, b, c, d = map(Fraction, (z.real, z.imag, w.real, w.imag))
        if divide:
            c, d = c / (c * c + d * d), -d / (c * c + d * d)
        return complex(a * c - b * d, a * d + b * c)
    except (ArithmeticError, ValueError):
        raise NoAnswer("mathematics does not say what a complex infinity gives") from None


def _product(z: Array, w: Array) -> Array:
    """Each real step is rounded, and none is fused."""
    parts = z.real * w.real - z.imag * w.imag, z.real * w.imag + z.imag * w.real
    return _each(complex, *map(np.asarray, parts))


def _in_order(order: _Function, z: Array, w: Array) -> Array:
    return np.asarray(np.where(z.real == w.real, order(z.imag, w.imag), order(z.real, w.real)))


_COMPLEX_FUNCTIONS: dict[str, _Function] = {
    **{name: getattr(np, name) for name in ("add", "conj", "subtract")},
    "divide": lambda z, w: _each(lambda a, b: _exactly(a, b, divide=True), z, w),
    "maximum": lambda z, w: np.where(_in_order(operator.gt, z, w), z, w),
    "minimum": lambda z, w: np.where(_in_order(operator.lt, z, w), z, w),
    "multiply": _product,
    "square": lambda z: _each(lambda a: _exactly(a, a, divide=False), z),
}


def _ranks(values: Array, element: Element) -> Array:
    """Integers that are in the total order of the values."""
    if not element.is_float:
        return _each(int, values)
    sign = 1 << element.bits - 1
    return _each(lambda bits: -1 - (bits - sign) if bits & sign else bits, values.view(f"u{values.itemsize}"))


def _compare(op: Operation, a: Array, b: Array, element: Element) -> Array:
    def choice(name: str) -> str:
        return str(op.attributes[name]).split()[-1].rstrip(">") if name in op.attributes else ""

    order = _ORDERS[choice("comparison_direction")]
    if element.is_complex:
        return _in_order(order, a, b)
    if element.is_float and choice("compare_type") != "TOTALORDER":
        return np.asarray(order(a.astype(np.float64), b.astype(np.float64)))
    return np.asarray(order(_ranks(a, element), _ranks(b, element)))


def _top(values: Array, count: int, element: Element) -> list[Array]:
    """The largest values along the last axis, and their places. Of equal values, the earlier comes first."""
    places = np.argsort(-_ranks(values, element), axis=-1, kind="stable")[..., :count]
    return [np.take_along_axis(values, places, axis=-1), places]


def _ragged_dot(rows: Array, matrices: Array, sizes: Array, element: Element) -> Array:
    """Rows that lie beyond the groups give zeros. The terms are added in order, in the op's type."""
    if rows.ndim != 2 or min(sizes, default=0) < 0 or sum(sizes.tolist()) > len(rows):
        raise NoAnswer("the reference takes only groups of the rows of a matrix")
    result, groups = np.zeros((len(rows), matrices.shape[2]), rows.dtype), np.repeat(range(len(sizes)), sizes.tolist())
    for term in range(rows.shape[1]):
        result[: len(groups)] += rows[: len(groups), term, None] * matrices[groups, term]
    return result if element.is_float else _on_integers("or", [result, result], element)


def _results(op: Operation, operands: Sequence[Array], element: Element) -> list[Array]:
    """`element` is that of the first operand."""
    if op.name == "chlo.ragged_dot":
        return [_ragged_dot(operands[0], operands[1], operands[2], element)]
    name, operands = op.name.removeprefix("chlo.").removeprefix("broadcast_"), np.broadcast_arrays(*operands)
    if name == "top_k":
        return _top(operands[0], op.attributes["k"].value, element)
    if name == "compare":
        return [_compare(op, operands[0], operands[1], element)]
    if name == "select":
        return [np.where(operands[0], operands[1], operands[2])]
    if name == "next_after":
        return [np.where(operands[0] == operands[1], operands[1], np.nextafter(*operands))]
    if element.is_complex and name in _COMPLEX_FUNCTIONS:
        return [_COMPLEX_FUNCTIONS[name](*operands)]
    if element.is_float and name in _REAL_FUNCTIONS:
        return [_REAL_FUNCTIONS[name](*(operand.astype(np.float64) for operand in operands))]
    if not (element.is_complex or element.is_float) and name in _integer_functions(element.bits):
        return [_on_integers(name, operands, element)]
    raise NoAnswer(f"the reference lacks '{op.name}' on {element.name}")


@np.errstate(all="ignore")
def _evaluate(module: Module, operands: Sequence[Array]) -> list[Array]:
    function, types = ops_inside(module.operation)[0], TypeReader(bindings_of(module))
    arrays = dict(zip(function.regions[0].blocks[0].arguments, operands, strict=True))
    op, *others = ops_inside(function)
    if len(others) != 1 or list(others[0].operands) != list(op.results) or not op.name.startswith("chlo."):
        raise NoAnswer("the reference takes one CHLO op at a time")
    elements = [type.element for value in (*op.operands, *op.results) if (type := types.read(value.type))]
    if not len(op.operands) or len(elements) < len(op.operands) + len(op.results):
        raise NoAnswer(f"the reference lacks '{op.name}' on these types")
    results = _results(op, [arrays[value] for value in op.operands], elements[0])
    dtypes = map(numpy_dtype, elements[len(op.operands) :])
    return [np.asarray(result).astype(dtype) for result, dtype in zip(results, dtypes, strict=True)]


REFERENCE = Reference(
    name="CHLO's definition in NumPy",
    is_installed=lambda: True,
    package="numpy",
    most_steps=1 << 21,  # an element takes up to a few microseconds
    evaluate=_evaluate,
)
