"""Integer ops on both engines, against Python's own integers."""

import itertools
import operator
from fractions import Fraction
from math import ceil, floor, trunc

import numpy as np
import pytest

from tests.support.folding import fold
from tests.support.ops import bits_of, elementwise_module, item_size, run_ops


def as_signed(value, bits):
    return value - (value >> bits - 1 << bits)


def power(base, exponent, bits):
    if exponent >= 0:
        return pow(base, exponent, 1 << bits)
    return None if base == 0 else base ** (exponent % 2) if abs(base) == 1 else 0


def definitions(bits):
    """For each op: whether it reads its operands as signed, and its value, which is None where it has none."""
    low, high = -(1 << bits - 1), 1 << bits - 1

    def quotient(rounding):
        return lambda a, b: None if b == 0 or (a, b) == (low, -1) else rounding(Fraction(a, b))

    def within(start, stop, function):
        return lambda a, b: value if (value := function(a, b)) is not None and start <= value < stop else None

    def shift(function):
        return lambda a, b: function(a, b) if 0 <= b < bits else None

    arithmetic = {"addi": operator.add, "subi": operator.sub, "muli": operator.mul, "shli": shift(operator.lshift)}
    return {
        **{f"arith.{name} %a, %b": (False, function) for name, function in arithmetic.items()},
        **{f"arith.{n} %a, %b overflow<nsw>": (True, within(low, high, f)) for n, f in arithmetic.items()},
        **{f"arith.{n} %a, %b overflow<nuw>": (False, within(0, 2 * high, f)) for n, f in arithmetic.items()},
        "arith.andi %a, %b": (False, operator.and_),
        "arith.ori %a, %b": (False, operator.or_),
        "arith.xori %a, %b": (False, operator.xor),
        "arith.maxsi %a, %b": (True, max),
        "arith.minsi %a, %b": (True, min),
        "arith.maxui %a, %b": (False, max),
        "arith.minui %a, %b": (False, min),
        "arith.divsi %a, %b": (True, quotient(trunc)),
        "arith.divsi %a, %b exact": (True, quotient(lambda q: int(q) if q.denominator == 1 else None)),
        "arith.floordivsi %a, %b": (True, quotient(floor)),
        "arith.ceildivsi %a, %b": (True, quotient(ceil)),
        "arith.divui %a, %b": (False, quotient(floor)),
        "arith.ceildivui %a, %b": (False, quotient(ceil)),
        "arith.remsi %a, %b": (True, lambda a, b: a - b * trunc(Fraction(a, b)) if b else None),
        "arith.remui %a, %b": (False, lambda a, b: a % b if b else None),
        "arith.shrsi %a, %b": (True, shift(operator.rshift)),
        "arith.shrui %a, %b": (False, shift(operator.rshift)),
        "math.ipowi %a, %b": (True, lambda a, b: power(a, b, bits)),
        "%low, %r = arith.mulsi_extended %a, %b": (True, lambda a, b: a * b >> bits),
        "%low, %r = arith.mului_extended %a, %b": (False, lambda a, b: a * b >> bits),
    }


def samples(bits):
    if bits <= 8:
        return list(range(1 << bits))
    edges = [0, 1, 2, 3, bits - 1, bits, 1 << bits // 2, (1 << bits - 1) - 1, 1 << bits - 1]
    random = [int(n) for n in np.random.default_rng(bits).integers(0, 1 << bits, 12, np.uint64)]
    return [sign * value % (1 << bits) for value in edges + random for sign in (1, -1)]


def column(element, values):
    return element, np.array(values, f"u{item_size(element)}")


@pytest.mark.parametrize("element", ["i4", "i8", "i13", "i32", "i64"])
@pytest.mark.parametrize("op", definitions(8))
def test_binary_ops(tmp_path, element, op):
    bits = bits_of(element)
    signed, function = definitions(bits)[op]
    pairs = list(itertools.product(samples(bits), repeat=2))
    values = [function(*(as_signed(x, bits) if signed else x for x in pair)) for pair in pairs]
    ops = [(element, f"{'' if '%r' in op else '%r = '}{op} : {element}")]

    defined = [pair for pair, value in zip(pairs, values, strict=True) if value is not None]
    (result,) = run_ops(tmp_path, [column(element, side) for side in zip(*defined, strict=True)], ops)
    assert result.tolist() == [value % (1 << bits) for value in values if value is not None]

    undefined = [pair for pair, value in zip(pairs, values, strict=True) if value is None]
    for pair in undefined[:: max(1, len(undefined) // 3)] + undefined[-1:]:
        inputs = [column(element, [good, bad]) for good, bad in zip(defined[0], pair, strict=True)]
        assert fold(tmp_path, elementwise_module(inputs, ops)).reasons == ["undefined"], pair


@pytest.mark.parametrize("element", ["i1", "i4", "i8", "i16", "i64"])
def test_every_input_of_unary_ops_and_casts(tmp_path, element):
    bits = bits_of(element)
    values = list(range(1 << bits)) if bits <= 16 else samples(bits)
    cases = {
        (element, f"math.absi %a : {element}"): lambda x: abs(as_signed(x, bits)),
        (element, f"math.ctlz %a : {element}"): lambda x: bits - x.bit_length(),
        (element, f"math.cttz %a : {element}"): lambda x: (x & -x).bit_length() - 1 if x else bits,
        (element, f"math.ctpop %a : {element}"): int.bit_count,
        ("index", f"arith.index_cast %a : {element} to index"): lambda x: as_signed(x, bits),
        ("index", f"arith.index_castui %a : {element} to index"): int,
    }
    for other in "i3", "i8", "i32":
        if bits_of(other) > bits:
            cases[other, f"arith.extsi %a : {element} to {other}"] = lambda x: as_signed(x, bits)
        if bits_of(other) != bits:
            cases[other, f"arith.{'extui' if bits_of(other) > bits else 'trunci'} %a : {element} to {other}"] = int
    results = run_ops(tmp_path, [column(element, values)], [(type, f"%r = {text}") for type, text in cases])
    for ((type, text), function), result in zip(cases.items(), results, strict=True):
        assert result.tolist() == [function(value) % (1 << bits_of(type)) for value in values], text


def test_comparisons(tmp_path):
    pairs = list(itertools.product(range(16), repeat=2))
    predicates = ["eq", "ne", *(sign + order for sign in "su" for order in ("lt", "le", "gt", "ge"))]
    ops = [("i1", f"%r = arith.cmpi {predicate}, %a, %b : i4") for predicate in predicates]
    results = run_ops(tmp_path, [column("i4", side) for side in zip(*pairs, strict=True)], ops)
    for predicate, result in zip(predicates, results, strict=True):
        read = (lambda x: as_signed(x, 4)) if predicate[0] == "s" else int
        assert result.tolist() == [getattr(operator, predicate[-2:])(read(a), read(b)) for a, b in pairs]
