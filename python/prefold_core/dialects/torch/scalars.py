"""Single numbers in the written code. Their operators write arith ops with the meaning that C++ gives them."""

import math
from collections.abc import Callable
from typing import NoReturn

import numpy as np

from prefold_core.dialects.torch.code import Objection, current, emit, write
from prefold_core.dialects.torch.elements import (
    BOOL,
    COMPLEX,
    LARGEST,
    LONG,
    QUARTERS,
    bits_of,
    integer_range,
    is_float,
    is_signed,
    signless,
)
from prefold_core.errors import OWN_ASSERT

_Operator = Callable[["Scalar", "Number"], "Scalar"]


def _arithmetic(on_floats: str, on_signed: str, on_unsigned: str = "", on_booleans: str = "") -> _Operator:
    def operator(a: "Scalar", b: "Number") -> "Scalar":
        on_integers = (a.element == BOOL and on_booleans) or (not is_signed(a.element) and on_unsigned) or on_signed
        return apply(f"arith.{on_floats if is_float(a.element) else on_integers}", a, b)

    return operator


def _comparison(on_floats: str, on_signed: str, on_unsigned: str) -> _Operator:
    def operator(a: "Scalar", b: "Number") -> "Scalar":
        name = f"f {on_floats}" if is_float(a.element) else f"i {on_signed if is_signed(a.element) else on_unsigned}"
        return Scalar(apply(f"arith.cmp{name},", a, b).name, BOOL)

    return operator


def _reflected(operator: _Operator) -> _Operator:
    return lambda a, b: operator(cast(b, a.element), a)


class Scalar:
    """A number that is known only when the code runs. An operator converts its other operand to this one's type."""

    def __init__(self, name: str, element: str) -> None:
        self.name, self.element, self.type = name, element, signless(element)

    def __index__(self) -> NoReturn:
        raise Objection("with a size or a number that is not a literal")

    __bool__ = __index__
    __add__ = __radd__ = _arithmetic("addf", "addi", on_booleans="ori")
    __mul__ = __rmul__ = _arithmetic("mulf", "muli", on_booleans="andi")
    __sub__ = _arithmetic("subf", "subi")
    __truediv__ = _arithmetic("divf", "divsi", "divui")  # integers round towards zero
    __floordiv__ = _arithmetic("", "floordivsi", "divui")
    __rsub__, __rtruediv__, __rfloordiv__ = _reflected(__sub__), _reflected(__truediv__), _reflected(__floordiv__)
    __and__ = __rand__ = _arithmetic("", "andi")
    __or__ = __ror__ = _arithmetic("", "ori")
    __xor__ = _arithmetic("", "xori")
    __eq__ = _comparison("oeq", "eq", "eq")  # type: ignore[assignment]
    __ne__ = _comparison("une", "ne", "ne")  # type: ignore[assignment]
    __lt__, __le__ = _comparison("olt", "slt", "ult"), _comparison("ole", "sle", "ule")
    __gt__, __ge__ = _comparison("ogt", "sgt", "ugt"), _comparison("oge", "sge", "uge")
    fmod = _arithmetic("remf", "remsi", "remui")
    maximum, minimum = _arithmetic("maximumf", "maxsi", "maxui"), _arithmetic("minimumf", "minsi", "minui")

    def __neg__(self) -> "Scalar":
        return apply("arith.negf", self) if is_float(self.element) else 0 - self

    def __invert__(self) -> "Scalar":
        return self ^ -1

    def __abs__(self) -> "Scalar":
        if is_float(self.element):
            return apply("math.absf", self)
        return self.maximum(-self) if is_signed(self.element) else self

    def __mod__(self, divisor: "Number") -> "Scalar":
        """The remainder has the divisor's sign, as in Python."""
        rest, divisor = self.fmod(divisor), cast(divisor, self.element)
        return select((rest != 0) & ((rest < 0) ^ (divisor < 0)), rest + divisor, rest)

    def __rmod__(self, dividend: "Number") -> "Scalar":
        return cast(dividend, self.element) % self

    def is_nan(self) -> "Scalar":
        return self != self


Number = int | float | Scalar
Size = int | Scalar


def apply(op: str, first: Scalar, *others: Number) -> Scalar:
    """An op whose operands and result all have one type."""
    names = ", ".join(cast(operand, first.element).name for operand in (first, *others))
    return Scalar(emit(f"{op} {names} : {first.type}"), first.element)


def select(condition: Scalar, yes: Number, no: Number) -> Scalar:
    element = element_of(yes if isinstance(yes, Scalar) else no)
    yes, no = cast(yes, element), cast(no, element)
    return Scalar(emit(f"arith.select {condition.name}, {yes.name}, {no.name} : {yes.type}"), element)


def choose(condition: bool | Scalar, yes: Size, no: Size) -> Size:
    """A selection that writes nothing if the condition is known."""
    return select(condition, yes, no) if isinstance(condition, Scalar) else yes if condition else no


def require(condition: bool | Scalar, objection: str) -> None:
    """Refuse the case, at once or when the code runs, unless the condition holds."""
    if isinstance(condition, Scalar):
        write(f'cf.assert {condition.name}, "{OWN_ASSERT}a torch op is not admitted {objection}"')
    elif not condition:
        raise Objection(objection)


def is_literally(number: Number | None, value: float) -> bool:
    return not isinstance(number, Scalar) and number == value


def element_of(number: Number) -> str:
    if isinstance(number, Scalar):
        return number.element
    return BOOL if isinstance(number, bool) else LONG if isinstance(number, int) else "f64"


def as_index(size: Size) -> str:
    if isinstance(size, Scalar):
        return emit(f"arith.index_cast {cast(size, LONG).name} : i64 to index")
    return emit(f"arith.constant {size} : index")


def from_index(name: str) -> Scalar:
    return Scalar(emit(f"arith.index_cast {name} : index to i64"), LONG)


def cast(number: Number, element: str) -> Scalar:
    """Eager's conversion: integers wrap, and floats narrower than f32 are reached through f32."""
    if isinstance(number, Scalar) and number.element == element:
        return number
    if element in COMPLEX:
        return _as_complex(number, element)
    if not isinstance(number, Scalar):
        return _literal(number, element)
    source = number.element
    require(source not in COMPLEX, "from complex to real numbers")
    if "f32" not in (source, element) and any(is_float(e) and bits_of(e) < 32 for e in (source, element)):
        return cast(cast(number, "f32"), element)
    if element == BOOL:
        return number != 0
    if is_float(source) and element == "ui8":
        return cast(cast(number, LONG), element)
    if number.type == signless(element):
        return Scalar(number.name, element)
    return Scalar(
        emit(f"arith.{_cast_op(source, element)} {number.name} : {number.type} to {signless(element)}"), element
    )


def _cast_op(source: str, target: str) -> str:
    widens, sign = bits_of(target) > bits_of(source), "s" if is_signed(source) else "u"
    if is_float(source):
        return "fptosi" if not is_float(target) else "extf" if widens else "truncf"
    return f"{sign}itofp" if is_float(target) else f"ext{sign}i" if widens else "trunci"


def reinterpreted(number: Scalar, element: str) -> Scalar:
    """The same bits, as a type of the same width."""
    if number.type == signless(element):
        return Scalar(number.name, element)
    return Scalar(emit(f"arith.bitcast {number.name} : {number.type} to {signless(element)}"), element)


def _as_complex(number: Number, element: str) -> Scalar:
    parts = [number, 0]
    if isinstance(number, Scalar) and number.element in COMPLEX:
        parts = [Scalar(emit(f"complex.{p} {number.name} : {number.type}"), number.type[8:-1]) for p in ("re", "im")]
    real, imaginary = (cast(part, element[8:-1]).name for part in parts)
    return Scalar(emit(f"complex.create {real}, {imaginary} : {element}"), element)


def _literal(value: float, element: str) -> Scalar:
    if element == BOOL:
        text = "true" if value else "false"
    elif is_float(element):
        with np.errstate(over="ignore"):
            rounded = float(np.array(value).astype("f8" if element == "f64" else "f4"))
        text = str(current().ir.FloatAttr.get(current().ir.Type.parse(element), rounded))
    else:
        require(math.isfinite(value), f"with {value} among integers")
        text = f"{int(value) % (1 << bits_of(element))} : {signless(element)}"
    return Scalar(emit(f"arith.constant {text}"), element)


def magnitude(number: Number) -> float | Scalar:
    return abs(cast(number, "f64")) if isinstance(number, Scalar) else abs(number)


def fitted(number: Number, element: str) -> Scalar:
    """The conversion of a fill value, a bound or a factor, which eager refuses if it overflows."""
    objection = f"with a number that {element} cannot hold"
    if element in COMPLEX:
        fitted(number, element[8:-1])
    elif is_float(element):
        size = magnitude(number)
        fits = size <= LARGEST[element]
        require(fits if element in QUARTERS else fits | (size == math.inf) | (size != size), objection)
    elif BOOL not in (element, element_of(number)):
        least, most = integer_range(element)
        require((number >= least) & (number <= most), objection)
    return cast(number, element)
