"""Writes core ops as text, for the corrections that replace a TOSA op's lowering."""

import struct
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import NamedTuple

from prefold_core.dialects.rewriting import Rule, from_text
from prefold_core.ir.bindings import Operation, Type, Value


def is_float(element: str) -> bool:
    return element[0] in "fb"


def is_unsigned(element: str) -> bool:
    return element[0] == "u" or element == "i1"


def bits_of(element: str) -> int:
    return 64 if element == "index" else int(element.lstrip("ubif").partition("E")[0])


def integer_range(element: str) -> tuple[int, int]:
    values = 1 << bits_of(element)
    return (0, values - 1) if is_unsigned(element) else (-values // 2, values // 2 - 1)


def element_of(value: Value) -> str:
    return str(getattr(value.type, "element_type", value.type))


class Term(NamedTuple):
    """A value in the text. Its element may be unsigned, which chooses ops, but its type is always signless."""

    name: str
    element: str
    shape: tuple[int | None, ...] | None = None  # None for a scalar

    def __str__(self) -> str:
        return self.name

    @property
    def sizes(self) -> tuple[int | None, ...]:
        return self.shape or ()

    @property
    def static_sizes(self) -> list[int]:
        return [size for size in self.sizes if size is not None]

    @property
    def type(self) -> str:
        return self.type_with(self.element.removeprefix("u"))

    def type_with(self, element: str) -> str:
        sizes = "".join(f"{'?' if size is None else size}x" for size in self.sizes)
        return element if self.shape is None else f"tensor<{sizes}{element}>"


Scalar = Term | float
Size = Term | int
Body = Callable[..., Term]
# A tensor, and the affine expression of the loops `d0`, `d1`... that indexes each of its axes.
Access = tuple[Term, Sequence[str]]


def loops(axes: Iterable[int]) -> list[str]:
    return [f"d{axis}" for axis in axes]


def _joined(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


class Scalars:
    """Ops on scalars. A Python number stands for a constant of the first operand's type."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._numbers = count()

    def fresh(self, element: str, shape: tuple[int | None, ...] | None = None) -> Term:
        return Term(f"%v{next(self._numbers)}", element, shape)

    def emit(self, text: str, element: str, shape: tuple[int | None, ...] | None = None) -> Term:
        """The result's type ends the line."""
        result = self.fresh(element, shape)
        self.lines.append(f"{result} = {text} {result.type}")
        return result

    def scalar(self, value: Scalar, element: str) -> Term:
        if isinstance(value, Term):
            return value
        if is_float(element):
            return self.convert(self.emit(f"arith.constant 0x{struct.pack('>d', value).hex()} :", "f64"), element)
        return self.emit(f"arith.constant {value} :", element)

    def op(self, name: str, first: Term, *others: Scalar, flags: str = "") -> Term:
        """The name is an arith op's, unless it has a dialect."""
        operands = _joined([first, *(self.scalar(other, first.element) for other in others)])
        return self.emit(f"{name if '.' in name else f'arith.{name}'} {operands} {flags} :", first.element)

    def arithmetic(self, name: str, a: Term, b: Scalar, wraps: bool = True) -> Term:
        """An `add`, `sub` or `mul`. Unless it wraps, an integer overflow has no value."""
        if is_float(a.element):
            return self.op(name + "f", a, b)
        return self.op(name + "i", a, b, flags="" if wraps else _no_overflow(a.element))

    def compare(self, relation: str, a: Term, b: Scalar) -> Term:
        """Whether the relation holds. Only `ne` holds for a NaN."""
        if is_float(a.element):
            test = "cmpf une" if relation == "ne" else f"cmpf o{relation}"
        else:
            test = f"cmpi {'' if relation in ('eq', 'ne') else 'u' if is_unsigned(a.element) else 's'}{relation}"
        return self.emit(f"arith.{test}, {a}, {self.scalar(b, a.element)} :", a.element)._replace(element="i1")

    def is_nan(self, a: Term) -> Term:
        return self.compare("ne", a, a)

    def select(self, condition: Term, a: Scalar, b: Term) -> Term:
        return self.emit(f"arith.select {condition}, {self.scalar(a, b.element)}, {b} :", b.element)

    def clip(self, a: Term, least: Scalar, most: Scalar) -> Term:
        """A signed integer, clamped to these bounds."""
        return self.op("minsi", self.op("maxsi", a, least), most)

    def convert(self, a: Term, element: str, wraps: bool = True) -> Term:
        """Floats round to nearest, or toward zero if they become integers."""
        name, sign, wider = "", "u" if is_unsigned(a.element) else "s", bits_of(element) > bits_of(a.element)
        if a.type == element.removeprefix("u"):
            return a._replace(element=element)
        if "index" in (a.element, element):
            name = "index_cast"
        elif is_float(a.element) and is_float(element):
            if bits_of(element) == bits_of(a.element) or max(bits_of(element), bits_of(a.element)) <= 8:
                return self.convert(self.convert(a, "f32"), element)
            name = "extf" if wider else "truncf"
        elif is_float(a.element):
            name = "fptoui" if is_unsigned(element) else "fptosi"
        elif is_float(element):
            name = f"{sign}itofp"
        else:
            name = f"ext{sign}i" if wider else "trunci"
        flags = _no_overflow(element) if name == "trunci" and not wraps else ""
        return self.emit(f"arith.{name} {a} {flags} : {a.type} to", element)

    def require(self, condition: Term, what: str) -> None:
        self.lines.append(f'cf.assert {condition}, "TOSA requires {what}"')

    def require_within(self, a: Term, least: Scalar, most: Scalar, what: str) -> None:
        self.require(self.op("andi", self.compare("ge", a, least), self.compare("le", a, most)), what)


def _no_overflow(element: str) -> str:
    return "overflow<nuw>" if is_unsigned(element) else "overflow<nsw>"


class Writer(Scalars):
    """Ops on tensors too. A body is a function that writes scalar ops on its arguments."""

    def position(self, loop: int) -> Term:
        return self.emit(f"linalg.index {loop} :", "index")

    def size(self, tensor: Term, axis: int) -> Size:
        if (size := tensor.sizes[axis]) is not None:
            return size
        found = self.emit(f"tensor.dim {tensor}, {self.scalar(axis, 'index')} :", tensor.element, tensor.shape)
        return Term(found.name, "index")

    def sizes(self, tensor: Term) -> list[Size]:
        return [self.size(tensor, axis) for axis in range(len(tensor.sizes))]

    def extract(self, tensor: Term, *indices: Size) -> Term:
        at = _joined(self.convert(self.scalar(index, "index"), "index") for index in indices)
        return self.emit(f"tensor.extract {tensor}[{at}] :", tensor.element, tensor.shape)._replace(shape=None)

    def empty(self, element: str, sizes: Sequence[Size]) -> Term:
        dynamic = _joined(size for size in sizes if isinstance(size, Term))
        shape = tuple(None if isinstance(size, Term) else size for size in sizes)
        return self.emit(f"tensor.empty({dynamic}) :", element, shape)

    def full(self, value: float, element: str, sizes: Sequence[Size]) -> Term:
        scalar, empty = self.scalar(value, element), self.empty(element, sizes)
        text = f"linalg.fill ins({scalar} : {scalar.type}) outs({empty} : {empty.type}) ->"
        return self.emit(text, element, empty.shape)

    def spread(self, tensor: Term, value: float, low: Sequence[int], high: Sequence[int], steps: Sequence[int]) -> Term:
        """A static tensor with `value` around it, and between elements that are `steps` apart."""
        sizes = tensor.static_sizes
        whole = [a + (size - 1) * step + 1 + b for a, size, step, b in zip(low, sizes, steps, high, strict=True)]
        if whole == sizes and not any(low):
            return tensor
        background = self.full(value, tensor.element, whole)
        text = f"tensor.insert_slice {tensor} into {background}{list(low)} {sizes} {list(steps)} : {tensor.type} into"
        return self.emit(text, tensor.element, background.shape)

    def generic(self, inputs: Sequence[Access], init: Access, rank: int, body: Body) -> Term:
        """A nest of `rank` loops. The body gets an element of each input, and then the init's."""
        accesses, (start, written) = [*inputs, init], init
        names = loops(range(rank))
        maps = _joined(f"affine_map<({_joined(names)}) -> ({_joined(axes)})>" for _, axes in accesses)
        kinds = _joined('"parallel"' if name in written else '"reduction"' for name in names)
        ins = f"ins({_joined(t for t, _ in inputs)} : {_joined(t.type for t, _ in inputs)})" if inputs else ""
        result, arguments = self.fresh(start.element, start.shape), [self.fresh(t.element) for t, _ in accesses]
        self.lines.append(
            f"""{result} = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
            {ins} outs({start} : {start.type}) {{ ^bb0({_joined(f"{a}: {a.type}" for a in arguments)}):"""
        )
        value = body(*arguments)
        self.lines.append(f"linalg.yield {value} : {value.type} }} -> {result.type}")
        return result

    def generate(self, inputs: Sequence[Access], element: str, sizes: Sequence[Size], body: Body) -> Term:
        """A tensor with a loop along each axis. The body gets an element of each input."""
        init = self.empty(element, sizes), loops(range(len(sizes)))
        return self.generic(inputs, init, len(sizes), lambda *arguments: body(*arguments[:-1]))

    def map(self, tensors: Sequence[Term], element: str, body: Body) -> Term:
        """The body on each element. Axes of one element are broadcast, and lower ranks are aligned at the end."""
        if tensors[0].shape is None:
            return body(*tensors)
        rank = max(len(tensor.sizes) for tensor in tensors)
        aligned = [[1] * (rank - len(tensor.sizes)) + self.sizes(tensor) for tensor in tensors]
        sizes = [self._broadcast_size(along) for along in zip(*aligned, strict=True)]
        if len(tensors) > 1 and any(None in tensor.sizes for tensor in tensors):
            return self.generate([], element, sizes, lambda: body(*(self._broadcast(t, sizes) for t in tensors)))
        inputs = []
        for tensor, own in zip(tensors, aligned, strict=True):
            axes = range(rank - len(tensor.sizes), rank)
            inputs.append((tensor, [f"d{axis}" if own[axis] == sizes[axis] else "0" for axis in axes]))
        return self.generate(inputs, element, sizes, body)

    def _broadcast_size(self, sizes: Sequence[Size]) -> Size:
        found: Size = max((size for size in sizes if isinstance(size, int)), default=1)
        for size in sizes if found == 1 else ():
            if isinstance(size, Term):
                found = size if found == 1 else self.op("maxsi", size, found)
        return found

    def _broadcast(self, tensor: Term, sizes: Sequence[Size]) -> Term:
        """The element for this trip, where only the data say which axes repeat. Sizes that clash read out of range."""
        indices = []
        for axis, own in enumerate(self.sizes(tensor), len(sizes) - len(tensor.sizes)):
            size = self.scalar(own, "index")
            index = self.select(self.compare("eq", size, sizes[axis]), self.position(axis), size)
            indices.append(self.select(self.compare("eq", size, 1), 0, index))
        return self.extract(tensor, *indices)


def _term(name: str, type: Type) -> Term:
    if not hasattr(type, "element_type"):
        return Term(name, str(type))
    return Term(name, str(type.element_type), tuple(None if size < 0 else size for size in type.shape))


def written(definition: Callable[..., Term | Sequence[Term]]) -> Rule:
    """The correction that puts `definition(writer, op, *operands)` in an op's place."""

    def rule(op: Operation) -> Sequence[Value]:
        writer, operands, names = Writer(), [], []
        for position, value in enumerate(op.operands):
            operand = _term(f"%{position}", value.type)
            if operand.element[0] == "u":
                text = f"builtin.unrealized_conversion_cast {operand} : {value.type} to"
                operand = writer.emit(text, operand.element, operand.shape)
            operands.append(operand)
        found = definition(writer, op, *operands)
        for term, result in zip([found] if isinstance(found, Term) else found, op.results, strict=True):
            name, type = term.name, term.type
            casts = {"builtin.unrealized_conversion_cast": term.type_with(element_of(result))}
            for cast, target in (casts | {"tensor.cast": str(result.type)}).items():
                if target != type:
                    source, name = name, writer.fresh(term.element).name
                    writer.lines.append(f"{name} = {cast} {source} : {type} to {target}")
                    type = target
            names.append(name)
        return from_text(op, "\n".join([*writer.lines, f"func.return {_joined(names)} : {_joined(op.results.types)}"]))

    return rule
