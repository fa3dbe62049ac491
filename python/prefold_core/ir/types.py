"""The types that prefold can hold values of."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from prefold_core.ir.bindings import Bindings, Type
from prefold_core.tensors.tensor import DType, Shape, raw_dtype

HIGHEST_RANK = 32


class Element(NamedTuple):
    name: str  # as MLIR spells it
    bits: int  # of each part, if it is complex

    @property
    def is_complex(self) -> bool:
        return self.name.startswith("complex")

    @property
    def part(self) -> "Element":
        return Element(self.name[len("complex<") : -1], self.bits) if self.is_complex else self

    @property
    def is_float(self) -> bool:
        return self.name[0] in "fbt"

    @property
    def mantissa_bits(self) -> int:
        """Of a float, not counting the implicit one."""
        standard = {"f64": 52, "f32": 23, "f16": 10, "bf16": 7}
        return standard.get(self.name) or int(self.name.partition("M")[2][0])

    @property
    def dtype(self) -> DType:
        return raw_dtype(-(-self.bits // 8) * (2 if self.is_complex else 1))

    @property
    def fills_its_bytes(self) -> bool:
        return self.bits % 8 == 0


class ValueType(NamedTuple):
    element: Element
    sizes: tuple[int | None, ...] | None  # None where it is dynamic; a scalar has ()
    kind: Literal["tensor", "vector", "scalar"] = "tensor"
    dialect: str = ""  # that defines the type, unless it is a builtin one

    def __str__(self) -> str:
        """As a builtin type."""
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
        part = type.element_type if isinstance(type, ir.ComplexType) else type
        if isinstance(part, ir.IndexType):
            return Element(str(type), 64)
        return (
            Element(str(type), part.width) if isinstance(part, ir.IntegerType | ir.FloatType) and part.width else None
        )
