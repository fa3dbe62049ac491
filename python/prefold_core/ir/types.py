"""The types that prefold can hold values of."""

import re
from collections.abc import Callable
from functools import cache
from typing import Literal, NamedTuple

from prefold_core.ir.bindings import Bindings, Type
from prefold_core.tensors.tensor import DType, Shape, raw_dtype

HIGHEST_RANK = 32

# Strings and not enums, whose hashes are computed in Python: every step's hash includes those of its elements.
ElementKind = Literal["integer", "index", "float", "complex"]
Signedness = Literal["signless", "signed", "unsigned"]

_SIGN_PREFIXES: dict[Signedness, str] = {"signless": "", "signed": "s", "unsigned": "u"}


class Element(NamedTuple):
    """The type of a scalar, or of a tensor's elements. Its name determines all its other fields."""

    name: str  # as MLIR spells it
    bits: int  # of each part, if it is complex
    kind: ElementKind
    signedness: Signedness = "signless"  # only an integer has any other
    complex_part: "Element | None" = None
    stored_as: "Element | None" = None  # None if it is stored as itself
    expressed: "Element | None" = None  # the type of the numbers that quantised elements stand for
    packing: int = 1  # how many elements share one of the storage type

    def __repr__(self) -> str:
        """The spelling that the keys of packs digest. It is a stored format, so no field may be added to it."""
        return f"Element(name={self.name!r}, bits={self.bits})"

    @property
    def is_complex(self) -> bool:
        return self.kind == "complex"

    @property
    def is_float(self) -> bool:
        return self.kind == "float"

    @property
    def part(self) -> "Element":
        """The type of a complex number's two parts. Any other type is its own part."""
        return self.complex_part or self

    @property
    def storage(self) -> "Element":
        """The type whose bits hold these elements."""
        return self.stored_as or self

    @property
    def mantissa_bits(self) -> int:
        """The bits of a float's mantissa, without the implicit one. The bindings give them only in its name."""
        standard = {"f64": 52, "f32": 23, "f16": 10, "bf16": 7}
        return standard.get(self.name) or int(self.name.partition("M")[2][0])

    @property
    def dtype(self) -> DType:
        return raw_dtype(-(-self.bits // 8) * (2 if self.is_complex else 1))

    @property
    def fills_its_bytes(self) -> bool:
        return self.bits % 8 == 0


INDEX = Element("index", 64, "index")


def integer_element(bits: int, signedness: Signedness = "signless") -> Element:
    return Element(f"{_SIGN_PREFIXES[signedness]}i{bits}", bits, "integer", signedness)


def float_element(name: str, bits: int) -> Element:
    return Element(name, bits, "float")


def complex_element(part: Element) -> Element:
    return Element(f"complex<{part.name}>", part.bits, "complex", complex_part=part)


@cache
def element_named(name: str) -> Element:
    """The element for a name in code that prefold writes itself. A module's types go through `TypeReader`."""
    if name == INDEX.name:
        return INDEX
    if name.startswith("complex<"):
        return complex_element(element_named(name.removeprefix("complex<").removesuffix(">")))
    family, bits = re.split(r"(\d+)", name)[:2]
    for signedness, prefix in _SIGN_PREFIXES.items():
        if family == f"{prefix}i":
            return integer_element(int(bits), signedness)
    return float_element(name, int(bits))


class ValueType(NamedTuple):
    element: Element
    sizes: tuple[int | None, ...] | None  # None where it is dynamic; a scalar has ()
    kind: Literal["tensor", "vector", "scalar"] = "tensor"
    dialect: str = ""  # that defines the type, unless it is a builtin one

    def __str__(self) -> str:
        """The text of the builtin type with these elements and sizes."""
        sizes = "*x" if self.sizes is None else "".join(f"{'?' if size is None else size}x" for size in self.sizes)
        return self.element.name if self.kind == "scalar" else f"{self.kind}<{sizes}{self.element.name}>"

    @property
    def static_shape(self) -> Shape | None:
        return None if self.sizes is None or None in self.sizes else self.sizes  # type: ignore[return-value]

    def admits(self, shape: Shape) -> bool:
        return self.sizes is None or (
            len(shape) == len(self.sizes) and all(a in (None, b) for a, b in zip(self.sizes, shape, strict=True))
        )


class TypeReader:
    def __init__(self, bindings: Bindings, as_builtin: Callable[[str], str | None] = lambda text: None) -> None:
        """`as_builtin` spells a dialect's own tensor type as a builtin one."""
        self._ir, self._as_builtin = bindings.ir, as_builtin
        self._known: dict[Type, ValueType | None] = {}
        self._builtin: dict[ValueType, Type] = {}

    def read(self, type: Type) -> ValueType | None:
        try:
            return self._known[type]
        except KeyError:
            return self._known.setdefault(type, self._decode(type))

    def builtin(self, type: ValueType) -> Type:
        """The builtin type with these elements and sizes."""
        if type not in self._builtin:
            self._builtin[type] = self._ir.Type.parse(str(type))
        return self._builtin[type]

    def _decode(self, type: Type) -> ValueType | None:
        ir = self._ir
        sizes: tuple[int | None, ...] | None
        if isinstance(type, ir.UnrankedTensorType):
            sizes = None
        elif isinstance(type, ir.RankedTensorType | ir.VectorType):
            if type.rank > HIGHEST_RANK or (
                type.scalable if isinstance(type, ir.VectorType) else type.encoding is not None
            ):
                return None
            sizes = tuple(None if size < 0 else size for size in type.shape)
        elif element := self._element(type):
            return ValueType(element, (), "scalar")
        else:
            return self._foreign(type)
        element = self._element(type.element_type)
        return element and ValueType(element, sizes, "vector" if isinstance(type, ir.VectorType) else "tensor")

    def _foreign(self, type: Type) -> ValueType | None:
        try:
            text = str(type)
            builtin = self._as_builtin(text) if text.startswith("!") else None
            found = self.read(self._ir.Type.parse(builtin)) if builtin else None
        except (self._ir.MLIRError, RuntimeError, UnicodeDecodeError):
            return None
        return found and found._replace(dialect=text[1:].partition(".")[0])

    def _element(self, type: Type) -> Element | None:
        ir = self._ir
        if isinstance(type, ir.IntegerType):
            signedness: Signedness = "signed" if type.is_signed else "unsigned" if type.is_unsigned else "signless"
            return integer_element(type.width, signedness) if type.width else None
        if isinstance(type, ir.FloatType):
            return float_element(str(type), type.width)
        if isinstance(type, ir.ComplexType):
            part = self._element(type.element_type)
            return part and complex_element(part)
        return INDEX if isinstance(type, ir.IndexType) else None
