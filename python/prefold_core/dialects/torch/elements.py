"""torch's element types, and eager's rules for mixing two of them."""

import re

from prefold_core.dialects.core import words
from prefold_core.dialects.torch.code import Objection, current

VALUE_TENSOR = re.compile(r"!torch\.vtensor<\[([\d?,]*)\],(.+)>")

BOOL, LONG = "i1", "si64"
HALVES = words("f16 bf16")
FLOATS = HALVES | words("f32 f64")
INTEGERS = words("ui8 si8 si16 si32 si64")
NUMBERS = FLOATS | INTEGERS
BITS = INTEGERS | {BOOL}
STANDARD = NUMBERS | {BOOL}
# Eager moves and converts these, but has little arithmetic for them.
QUARTERS = words("f8E4M3FN f8E5M2 f8E4M3FNUZ f8E5M2FNUZ")
COMPLEX = words("complex<f32> complex<f64>")
STORED = STANDARD | QUARTERS | COMPLEX

# By their numbers in c10::ScalarType.
_CODED = {
    **dict(enumerate(["ui8", "si8", "si16", "si32", "si64", "f16", "f32", "f64"])),
    9: "complex<f32>",
    10: "complex<f64>",
    11: BOOL,
    15: "bf16",
    23: "f8E5M2",
    24: "f8E4M3FN",
    25: "f8E5M2FNUZ",
    26: "f8E4M3FNUZ",
}
LARGEST = {
    "f16": 65504.0,
    "bf16": (2 - 2**-7) * 2.0**127,
    "f32": (2 - 2**-23) * 2.0**127,
    "f64": float("inf"),
    "f8E4M3FN": 448.0,
    "f8E5M2": 57344.0,
    "f8E4M3FNUZ": 240.0,
    "f8E5M2FNUZ": 57344.0,
}


def element_for(dtype: int | None, default: str) -> str:
    """The type that a `dtype` operand asks for."""
    if dtype is None:
        return default
    if current().declared in COMPLEX and 9 <= int(dtype) <= 11:
        return current().declared  # torch-mlir's importer numbers the complex types one too high
    if int(dtype) not in _CODED:
        raise Objection(f"with the dtype {dtype}")
    return _CODED[dtype]


def default_float() -> str:
    """A module does not record the default dtype that it was exported under, but a result's type shows it."""
    return current().declared if current().declared in FLOATS else "f32"


def is_float(element: str) -> bool:
    return element in FLOATS or element in QUARTERS


def is_signed(element: str) -> bool:
    return element.startswith("si")


def bits_of(element: str) -> int:
    return int(re.findall(r"\d+", element)[0]) * (2 if element in COMPLEX else 1)


def signless(element: str) -> str:
    return element[1:] if element in INTEGERS else element


def integer_range(element: str) -> tuple[int, int]:
    bits = bits_of(element)
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if is_signed(element) else (0, (1 << bits) - 1)


def working(element: str) -> str:
    """The type in which eager does an op's arithmetic, before it rounds once."""
    return "f32" if element in HALVES else element


def precise(element: str) -> str:
    """The type in which to do what eager does in an order or by a formula that depends on the CPU."""
    return "f64" if is_float(element) else element


def category(element: str) -> int:
    """Booleans, then integers, then floats."""
    return 0 if element == BOOL else 1 if element in INTEGERS else 2


def promoted(a: str, b: str) -> str:
    if a == b:
        return a
    if not {a, b} <= STANDARD:
        raise Objection(f"on a mix of {a} and {b}")
    if {a, b} == HALVES:
        return "f32"
    if {a, b} == {"ui8", "si8"}:
        return "si16"
    return max(a, b, key=lambda element: (category(element), bits_of(element)))
