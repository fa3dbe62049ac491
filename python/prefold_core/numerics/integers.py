"""Ops on integers."""

from collections.abc import Callable

import numpy as np

from prefold_core.numerics.lanes import Lanes, Meaning, Op, flags, signed, wrapped
from prefold_core.tensors.tensor import Array

_Read = Callable[[Lanes], Array]
_Binary = Callable[[Array, Array], Array]


def unsigned(lanes: Lanes) -> Array:
    return lanes.bits


def _lowest(lanes: Lanes) -> Array:
    is_lowest: Array = lanes.bits == 1 << lanes.element.bits - 1
    return is_lowest


def _plain(function: _Binary, read: _Read = unsigned) -> Meaning:
    return lambda op, a, b: wrapped(function(read(a), read(b)), op.result)


def _high_product(a: Lanes, b: Lanes, read: _Read) -> Lanes:
    width = a.element.bits
    if width <= 32:
        wide = np.uint64 if read is unsigned else np.int64
        return wrapped(read(a).astype(wide) * read(b).astype(wide) >> width, a.element)
    x, y = (read(side).astype(np.uint64) for side in (a, b))
    low = (1 << 32) - 1
    middle = (x >> 32) * (y & low) + ((x & low) * (y & low) >> 32)
    top = (x >> 32) * (y >> 32) + (middle >> 32) + ((middle & low) + (x & low) * (y >> 32) >> 32)
    if read is signed:
        top = top - (x >> 63) * y - (y >> 63) * x
    return wrapped(top if width == 64 else top << 64 - width | x * y >> width, a.element)


def _sum_overflows(a: Lanes, b: Lanes, total: Lanes, read: _Read) -> Array:
    return (read(total) < read(a)) != (read(b) < 0)  # type: ignore[no-any-return]


def _product_overflows(a: Lanes, b: Lanes, product: Lanes, read: _Read) -> Array:
    sign_fill = wrapped(-(read(product) < 0).astype(np.int64), a.element)
    return _high_product(a, b, read).bits != sign_fill.bits  # type: ignore[no-any-return]


def _wrapping(function: _Binary, overflows: Callable[[Lanes, Lanes, Lanes, _Read], Array]) -> Meaning:
    def meaning(op: Op, a: Lanes, b: Lanes) -> Lanes:
        result = wrapped(function(a.bits, b.bits), op.result)
        for flag, read in ("nsw", signed), ("nuw", unsigned):
            if op.has_flag(flag):
                result = result.poisoned(overflows(a, b, result, read), "an integer overflows")
        return result

    return meaning


def _extended_product(read: _Read) -> Meaning:
    return lambda op, a, b: (wrapped(a.bits * b.bits, op.result), _high_product(a, b, read))


def _extended_sum(op: Op, a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    total = wrapped(a.bits + b.bits, op.result)
    return total, flags(total.bits < a.bits)


def _division(read: _Read, result: _Binary) -> Meaning:
    """`result` gets the quotient rounded down, and the remainder that goes with it."""

    def meaning(op: Op, a: Lanes, b: Lanes) -> Lanes:
        op.require_defined(b)
        op.forbid(b.bits == 0, "an integer is divided by zero")
        if read is signed:
            op.forbid(_lowest(a) & (signed(b) == -1), "a signed division overflows")
        quotient, remainder = np.divmod(read(a), read(b))
        value = wrapped(result(quotient, remainder), op.result)
        return value.poisoned(remainder != 0, "an exact division has a remainder") if op.has_flag("isExact") else value

    return meaning


def _floor(quotient: Array, remainder: Array) -> Array:
    return quotient


def _ceiling(quotient: Array, remainder: Array) -> Array:
    return quotient + (remainder != 0)  # type: ignore[no-any-return]


def _shift(function: _Binary, read: _Read) -> Meaning:
    def meaning(op: Op, a: Lanes, b: Lanes) -> Lanes:
        oversized = b.bits >= a.element.bits
        by = np.where(oversized, 0, b.bits)

        def shifted(function: _Binary, read: _Read, lanes: Lanes) -> Lanes:
            return wrapped(function(read(lanes), by.view(read(lanes).dtype)), op.result)

        result = shifted(function, read, a).poisoned(oversized, "a shift is as wide as its type")
        for flag, undo, undo_read in _UNDONE_SHIFTS:
            if op.has_flag(flag):
                result = result.poisoned(shifted(undo, undo_read, result).bits != a.bits, "a shift loses bits")
        return result

    return meaning


_UNDONE_SHIFTS: list[tuple[str, _Binary, _Read]] = [
    ("nsw", np.right_shift, signed),
    ("nuw", np.right_shift, unsigned),
    ("isExact", np.left_shift, unsigned),
]

_PREDICATES: list[tuple[_Binary, _Read]] = [
    (np.equal, unsigned),
    (np.not_equal, unsigned),
    *((order, read) for read in (signed, unsigned) for order in (np.less, np.less_equal, np.greater, np.greater_equal)),
]


def _compare(op: Op, a: Lanes, b: Lanes) -> Lanes:
    order, read = _PREDICATES[op.step.get("predicate")]
    return flags(order(read(a), read(b)))


def with_sign_promise(op: Op, source: Lanes, result: Lanes) -> Lanes:
    return result.poisoned(signed(source) < 0, "a value marked nneg is negative") if op.has_flag("nonNeg") else result


def _cast(read: _Read) -> Meaning:
    def meaning(op: Op, a: Lanes) -> Lanes:
        result = wrapped(read(a), op.result)
        for flag, check in ("nsw", signed), ("nuw", unsigned):
            if op.has_flag(flag):
                result = result.poisoned(check(result) != check(a), "a truncation loses bits")
        return with_sign_promise(op, a, result)

    return meaning


def _leading_zeros(op: Op, a: Lanes) -> Lanes:
    smeared = a.bits
    for by in 1, 2, 4, 8, 16, 32:
        smeared = smeared | smeared >> by
    return wrapped(a.element.bits - np.bitwise_count(smeared), op.result)


def _trailing_zeros(op: Op, a: Lanes) -> Lanes:
    return wrapped(np.bitwise_count(wrapped(~a.bits & a.bits - 1, op.result).bits), op.result)


def _power(op: Op, base: Lanes, exponent: Lanes) -> Lanes:
    negative = signed(exponent) < 0
    op.forbid(negative & (base.bits == 0), "zero is raised to a negative power")
    # The reciprocal of 1 or -1 is itself, and of anything else truncates to 0.
    vanishes = negative & (base.bits != 1) & (signed(base) != -1)
    return wrapped(np.where(vanishes, 0, np.power(base.bits, exponent.bits)), op.result)


def _truncating_division(quotient: Array, remainder: Array) -> Array:
    return quotient + ((quotient < 0) & (remainder != 0))  # type: ignore[no-any-return]


def _signed_remainder(op: Op, a: Lanes, b: Lanes) -> Lanes:
    op.require_defined(b)
    op.forbid(b.bits == 0, "an integer is divided by zero")
    return wrapped(np.fmod(signed(a), np.where(signed(b) == -1, 1, signed(b))), op.result)


MEANINGS: dict[str, Meaning] = {
    "arith.addi": _wrapping(np.add, _sum_overflows),
    "arith.addui_extended": _extended_sum,
    "arith.andi": _plain(np.bitwise_and),
    "arith.ceildivsi": _division(signed, _ceiling),
    "arith.ceildivui": _division(unsigned, _ceiling),
    "arith.cmpi": _compare,
    "arith.divsi": _division(signed, _truncating_division),
    "arith.divui": _division(unsigned, _floor),
    "arith.extsi": _cast(signed),
    "arith.extui": _cast(unsigned),
    "arith.floordivsi": _division(signed, _floor),
    "arith.index_cast": _cast(signed),
    "arith.index_castui": _cast(unsigned),
    "arith.maxsi": _plain(np.maximum, signed),
    "arith.maxui": _plain(np.maximum),
    "arith.minsi": _plain(np.minimum, signed),
    "arith.minui": _plain(np.minimum),
    "arith.muli": _wrapping(np.multiply, _product_overflows),
    "arith.mulsi_extended": _extended_product(signed),
    "arith.mului_extended": _extended_product(unsigned),
    "arith.ori": _plain(np.bitwise_or),
    "arith.remsi": _signed_remainder,
    "arith.remui": _division(unsigned, lambda quotient, remainder: remainder),
    "arith.shli": _shift(np.left_shift, unsigned),
    "arith.shrsi": _shift(np.right_shift, signed),
    "arith.shrui": _shift(np.right_shift, unsigned),
    "arith.subi": _wrapping(np.subtract, lambda a, b, difference, read: _sum_overflows(difference, b, a, read)),
    "arith.trunci": _cast(unsigned),
    "arith.xori": _plain(np.bitwise_xor),
    "math.absi": lambda op, a: wrapped(np.abs(signed(a)), op.result),
    "math.ctlz": _leading_zeros,
    "math.ctpop": lambda op, a: wrapped(np.bitwise_count(a.bits), op.result),
    "math.cttz": _trailing_zeros,
    "math.ipowi": _power,
}

# These can fail even without flags.
FALLIBLE = frozenset(name for name in MEANINGS if any(word in name for word in ("div", "rem", ".sh", "pow")))
