"""An op, with its regions, as plain data that can be compared and that the engines can read on any thread."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any, NamedTuple

from prefold_core.ir.affine import read_map
from prefold_core.ir.bindings import Attribute, Bindings, Operation, Value
from prefold_core.ir.types import TypeReader, ValueType
from prefold_core.ir.versions import indexing_maps
from prefold_core.ir.walking import attributes_of

DYNAMIC = -(1 << 63)
INDEXING_MAPS = "indexing_maps"


class Step(NamedTuple):
    name: str
    attributes: tuple[tuple[str, Hashable], ...]
    results: tuple[Any, ...]  # a ValueType, or the text of any other type
    regions: tuple["Region", ...] = ()

    def get(self, name: str, default: Any = None) -> Any:
        for key, value in self.attributes:
            if key == name:
                return value
        return default

    @property
    def flags(self) -> list[str]:
        """The promises whose breach makes an integer result poison."""
        overflow = self.get("overflowFlags", "")
        return [flag for flag in ("nsw", "nuw") if flag in overflow] + [
            k for k, _ in self.attributes if k in ("isExact", "nonNeg")
        ]


class Instruction(NamedTuple):
    """Values are numbered throughout the outermost op. What it captures counts down from -1."""

    step: Step
    operands: tuple[int, ...]
    results: tuple[int, ...]


class Region(NamedTuple):
    arguments: tuple[int, ...]
    instructions: tuple[Instruction, ...]  # without the terminator
    yields: tuple[int, ...]

    def uses(self, value: int) -> bool:
        return value in self.yields or any(
            value in operands or any(region.uses(value) for region in step.regions)
            for step, operands, _ in self.instructions
        )


class Rejected(Exception):
    """The op cannot be a step. Any arguments say why, and what to do about it."""


class Snapshot(NamedTuple):
    step: Step
    captures: list[Value]


class StepReader:
    def __init__(self, bindings: Bindings, types: TypeReader) -> None:
        self._ir, self._types = bindings.ir, types
        self._attributes: dict[Attribute, Hashable] = {}

    def read(self, op: Operation, admit: Callable[[Operation], bool] = lambda nested: True) -> Snapshot:
        """`admit` sees each nested op, and returns false for one whose results count as captured instead."""
        numbers: dict[Value, int] = {}
        captures: list[Value] = []

        def define(values: Any) -> tuple[int, ...]:
            return tuple(numbers.setdefault(value, len(numbers)) for value in values)

        def use(value: Value) -> int:
            if value not in numbers:
                captures.append(value)
                numbers[value] = -len(captures)
            return numbers[value]

        def region(blocks: Any) -> Region:
            if len(blocks) == 0:
                return Region((), (), ())
            if len(blocks) > 1:
                raise Rejected("a region has several blocks")
            arguments, ops = define(blocks[0].arguments), [view.operation for view in blocks[0].operations]
            body = [Instruction(step(o), tuple(map(use, o.operands)), define(o.results)) for o in ops if admit(o)]
            return Region(arguments, tuple(body[:-1]), body[-1].operands if body else ())

        def step(op: Operation) -> Step:
            results = tuple(self._types.read(type) or text_of(type) for type in op.results.types)
            return Step(op.name, self._read_attributes(op), results, tuple(region(r.blocks) for r in op.regions))

        return Snapshot(step(op), captures)

    def _read_attributes(self, op: Operation) -> tuple[tuple[str, Hashable], ...]:
        named = attributes_of(op)
        if op.name.startswith("linalg.") and (maps := indexing_maps(op)) is not None:
            named[INDEXING_MAPS] = maps
        # Names with a dot belong to other dialects, and do not change what the op computes.
        return tuple((name, self._decoded(value)) for name, value in sorted(named.items()) if "." not in name)

    def _decoded(self, attribute: Attribute) -> Hashable:
        try:
            return self._attributes[attribute]
        except KeyError:
            return self._attributes.setdefault(attribute, self._decode(attribute))

    def _decode(self, attribute: Attribute) -> Hashable:
        ir = self._ir
        if isinstance(attribute, ir.DenseI64ArrayAttr | ir.DenseI32ArrayAttr):
            return tuple(attribute)
        if isinstance(attribute, ir.ArrayAttr):
            with suppress(RuntimeError, TypeError):  # the bindings have no class for one of its elements
                return tuple(map(self._decoded, attribute))
        if isinstance(attribute, ir.AffineMapAttr):
            return read_map(attribute.value)
        if isinstance(attribute, ir.IntegerAttr) and self._is_word(attribute.type):
            return int(attribute.value)
        if isinstance(attribute, ir.FloatAttr):
            return str(attribute.value.hex())  # as numbers, -0.0 would equal 0.0
        return text_of(attribute)

    def _is_word(self, type: Any) -> bool:
        found: ValueType | None = self._types.read(type)
        return found is not None and found.element.bits <= 64


def text_of(printable: Any) -> str:
    try:
        return str(printable)
    except (RuntimeError, UnicodeDecodeError):
        raise Rejected("one of its attributes or types is not UTF-8") from None
