"""The types that prefold can hold values of."""

from typing import NamedTuple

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
    def dtype(self) -> DType:
        return raw_dtype(-(-self.bits // 8) * (2 if self.is_complex else 1))

    @property
    def fills_its_bytes(self) -> bool:
        return self.bits % 8 == 0


class ValueType(NamedTuple):
    element: Element
    sizes: tuple[int | None, ...] | None  # None where it is dynamic; a scalar has ()
    is_tensor: bool = True

    @property
    def static_shape(self) -> Shape | None:
        return None if self.sizes is None or None in self.sizes else self.sizes  # type: ignore[return-value]

    def admits(self, shape: Shape) -> bool:
        return self.sizes is None or (
            len(shape) == len(self.sizes) and all(a in (None, b) for a, b in zip(self.sizes, shape, strict=True))
        )


class TypeReader:
    def __init__(self, bindings: Bindings) -> None:
        self._ir = bindings.ir
        self._known: dict[Type, ValueType | None] = {}

    def read(self, type: Type) -> ValueType | None:
        try:
            return self._known[type]
        except KeyError:
            return self._known.setdefault(type, self._decode(type))

    def _decode(self, type: Type) -> ValueType | None:
        ir = self._ir
        sizes: tuple[int | None, ...] | None
        if isinstance(type, ir.UnrankedTensorType):
            sizes = None
        elif not isinstance(type, ir.RankedTensorType):
            element = self._element(type)
            return element and ValueType(element, (), is_tensor=False)
        elif type.encoding is None and type.rank <= HIGHEST_RANK:
            sizes = tuple(None if size < 0 else size for size in type.shape)
        else:
            return None
        element = self._element(type.element_type)
        return element and ValueType(element, sizes)

    def _element(self, type: Type) -> Element | None:
        ir = self._ir
        part = type.element_type if isinstance(type, ir.ComplexType) else type
        if isinstance(part, ir.IndexType):
            return Element(str(type), 64)
        return (
            Element(str(type), part.width) if isinstance(part, ir.IntegerType | ir.FloatType) and part.width else None
        )
