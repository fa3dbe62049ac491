"""Ops on complex numbers. Sums and products round each real step, as MLIR defines them; the rest round once."""

from collections.abc import Callable

import numpy as np

import prefold_kernels as kernels
from prefold_core.numerics.floats import arithmetic, negated
from prefold_core.numerics.lanes import Lanes, Meaning, Op, container, flags, joined, real, rounded, signed, spread
from prefold_core.tensors.tensor import Array, contiguous


def _parts(z: Lanes) -> tuple[Lanes, Lanes]:
    part = z.element.part
    pairs = contiguous(z.bits)[..., None].view(container(part))
    return Lanes(pairs[..., 0], part), Lanes(pairs[..., 1], part)


def _create(op: Op, re: Lanes, im: Lanes) -> Lanes:
    pairs = contiguous(np.stack(np.broadcast_arrays(re.bits, im.bits), axis=-1))
    return Lanes(pairs.view(container(op.result))[..., 0], op.result, joined(re.poison, im.poison))


def _by_part(function: Callable[[Array, Array], Array]) -> Meaning:
    def meaning(op: Op, z: Lanes, w: Lanes) -> Lanes:
        return _create(
            op, *(arithmetic(function, op.result.part, *pair) for pair in zip(_parts(z), _parts(w), strict=True))
        )

    return meaning


def _multiply(op: Op, z: Lanes, w: Lanes) -> Lanes:
    (a, b), (c, d), part = _parts(z), _parts(w), op.result.part
    ac, bd, ad, bc = (arithmetic(np.multiply, part, *pair) for pair in ((a, c), (b, d), (a, d), (b, c)))
    return _create(op, arithmetic(np.subtract, part, ac, bd), arithmetic(np.add, part, ad, bc))


def _equal(z: Lanes, w: Lanes) -> Array:
    (a, b), (c, d) = map(real, _parts(z)), map(real, _parts(w))
    return (a == c) & (b == d)  # type: ignore[no-any-return]


def _wide(z: Lanes) -> Array:
    if not z.element.is_complex:
        return signed(z).astype(np.complex128)
    wide = np.empty(z.bits.shape, np.complex128)
    wide.real, wide.imag = map(real, _parts(z))
    return wide


def _library(name: str) -> Meaning:
    def meaning(op: Op, *operands: Lanes) -> Lanes:
        arguments = spread(*map(_wide, operands))
        result, part = np.empty_like(arguments[0]), op.result.part
        kernels.complex_function(name, arguments[0], arguments[-1], result)
        re = rounded(result.real, part)
        return _create(op, re, rounded(result.imag, part)) if op.result.is_complex else re

    return meaning


def _constant(op: Op) -> Lanes:
    part = op.result.part
    return _create(op, *(rounded(np.array([float.fromhex(text)]), part) for text in op.step.get("value")))


MEANINGS: dict[str, Meaning] = {
    **{f"complex.{name}": _library(name) for name in kernels.complex_functions()},
    "complex.add": _by_part(np.add),
    "complex.conj": lambda op, z: _create(op, _parts(z)[0], negated(_parts(z)[1])),
    "complex.constant": _constant,
    "complex.create": _create,
    "complex.eq": lambda op, z, w: flags(_equal(z, w)),
    "complex.im": lambda op, z: _parts(z)[1],
    "complex.mul": _multiply,
    "complex.neg": lambda op, z: _create(op, *map(negated, _parts(z))),
    "complex.neq": lambda op, z, w: flags(~_equal(z, w)),
    "complex.powi": _library("pow"),
    "complex.re": lambda op, z: _parts(z)[0],
    "complex.sub": _by_part(np.subtract),
}
