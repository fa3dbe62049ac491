"""Writes, as MLIR functions, the scalar ops whose stock lowerings are inexact, or silent where there is no value.

Each function returns the op's results and then whether they are poison.
"""

import struct
from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple

from prefold_core.errors import Refusal, Unfoldable, undefined, unsupported
from prefold_core.ir.steps import Step
from prefold_core.ir.types import Element, ValueType, element_named

PREFIX = "prefold."
FUEL = "prefold_fuel"  # the steps that are left
FUEL_GLOBAL = f'memref.global "private" @{FUEL} : memref<i64> = dense<0>'
DECLARATIONS = """
func.func private @prefold_trap(i64)
func.func private @prefold_seed() -> i64
func.func private @prefold_narrow(i32, f64) -> i64
func.func private @prefold_widen(i32, i64) -> f64
func.func private @prefold_real(i32, i32, f64, f64, f64) -> f64
func.func private @prefold_complex(i32, !llvm.ptr, !llvm.ptr)
"""


class Term(NamedTuple):
    name: str
    type: str

    def __str__(self) -> str:
        return self.name


class Helper(NamedTuple):
    symbol: str
    results: tuple[str, ...]
    may_poison: bool


class Library:
    """The functions that one module calls, and the failures that they can trap with."""

    def __init__(self, templates: Callable[[Step, Sequence[Element]], "Template | None"]) -> None:
        self._templates = templates
        self._helpers: dict[object, Helper] = {}
        self.unparsed: list[str] = []
        self.parsed = [FUEL_GLOBAL]  # as declarations
        self.traps: list[Refusal] = []

    def function(self, key: object, arguments: Sequence[str], write: Callable[..., Sequence[Term]]) -> Helper:
        """`write` takes a Code and the arguments."""
        if key not in self._helpers:
            code = Code(self)
            terms = [Term(f"%a{position}", type) for position, type in enumerate(arguments)]
            results = write(code, *terms)
            symbol = f"{PREFIX}{len(self._helpers)}"
            self._helpers[key] = Helper(symbol, tuple(term.type for term in results), code.poison is not None)
            names, types = _listed([*results, code.poison or code.constant(0, "i1")])
            signature = ", ".join(f"{term}: {term.type}" for term in terms)
            body = "\n".join([*code.lines, f"func.return {names} : {types}"])
            self.unparsed.append(f"func.func private @{symbol}({signature}) -> ({types}) {{\n{body}\n}}")
        return self._helpers[key]

    def scalar_op(self, step: Step, operands: Sequence[ValueType]) -> Helper | None:
        """The function that computes the op exactly, or None if the op is right as MLIR lowers it."""
        template = self._templates(step, [type.element for type in operands])
        if template is None:
            return None
        if all(type.kind == "scalar" for type in step.results):
            return self.function((step, *operands), list(map(str, operands)), template)
        return self.function((step, *operands), list(map(str, operands)), lambda c, *a: _by_lane(c, step, operands, a))


Template = Callable[..., Sequence[Term]]


def _listed(terms: Sequence[Term]) -> tuple[str, str]:
    return ", ".join(term.name for term in terms), ", ".join(term.type for term in terms)


def scalar(type: str) -> ValueType:
    return ValueType(element_named(type), (), "scalar")


class Code:
    def __init__(self, library: Library) -> None:
        self.library = library
        self.lines: list[str] = []
        self.poison: Term | None = None

    def emit(self, text: str, type: str) -> Term:
        term = Term(f"%v{len(self.lines)}", type)
        self.lines.append(f"{term} = {text}")
        return term

    def constant(self, value: int | float, type: str) -> Term:
        if type == "i1":
            return self.emit(f"arith.constant {'true' if value else 'false'}", type)
        if type in ("f32", "f64"):
            bits = struct.pack(">f" if type == "f32" else ">d", value).hex()
            return self.emit(f"arith.constant 0x{bits} : {type}", type)
        return self.emit(f"arith.constant {value} : {type}", type)

    def raw(self, name: str, *operands: Term | int | float) -> Term:
        """An op as MLIR lowers it. Numbers take the first operand's type."""
        assert isinstance(operands[0], Term)
        type = operands[0].type
        names = ", ".join(str(o if isinstance(o, Term) else self.constant(o, type)) for o in operands)
        return self.emit(f"{name} {names} : {type}", "i1" if name.startswith("arith.cmp") else type)

    def compare(self, predicate: str, a: Term, b: Term | int | float) -> Term:
        return self.raw(f"arith.cmp{'f' if a.type[0] == 'f' else 'i'} {predicate},", a, b)

    def select(self, condition: Term, yes: Term | int | float, no: Term) -> Term:
        yes = yes if isinstance(yes, Term) else self.constant(yes, no.type)
        return self.emit(f"arith.select {condition}, {yes}, {no} : {no.type}", no.type)

    def cast(self, name: str, value: Term, type: str) -> Term:
        return value if value.type == type else self.emit(f"arith.{name} {value} : {value.type} to {type}", type)

    def resize(self, value: Term, type: str, signed: bool) -> Term:
        if "index" in (value.type, type):
            return self.cast("index_cast" if signed else "index_castui", value, type)
        grows = scalar(type).element.bits > scalar(value.type).element.bits
        return self.cast(("extsi" if signed else "extui") if grows else "trunci", value, type)

    def call(self, symbol: str, arguments: Sequence[Term], results: Sequence[str]) -> list[Term]:
        names, types = _listed(arguments)
        terms = [Term(f"%v{len(self.lines)}_{position}", type) for position, type in enumerate(results)]
        target = f"{_listed(terms)[0]} = " if terms else ""
        self.lines.append(f"{target}func.call @{symbol}({names}) : ({types}) -> ({', '.join(results)})")
        return terms

    def exact(self, step: Step, *operands: Term) -> list[Term]:
        """An op as it is defined."""
        helper = self.library.scalar_op(step, [scalar(operand.type) for operand in operands])
        if helper is None:
            return [self.raw(step.name, *operands)]
        *results, poison = self.call(helper.symbol, operands, [*helper.results, "i1"])
        if helper.may_poison:
            self.poison_if(poison)
        return results

    def op(self, name: str, result: str, *operands: Term) -> Term:
        return self.exact(Step(name, (), (scalar(result),)), *operands)[0]

    def poison_if(self, condition: Term) -> None:
        self.poison = self.raw("arith.ori", self.poison, condition) if self.poison else condition

    def trap_if(self, condition: Term, failure: Unfoldable | str) -> None:
        self.library.traps.append((undefined(failure) if isinstance(failure, str) else failure).refusal)
        number = self.constant(len(self.library.traps) - 1, "i64")
        self.lines.append(f"scf.if {condition} {{ func.call @prefold_trap({number}) : (i64) -> () }}")


def lanes_of(code: Code, vector: Term, type: ValueType) -> list[Term]:
    """A vector's elements, in row-major order."""
    count = prod(type.static_shape or ())
    terms = [Term(f"%v{len(code.lines)}_{lane}", type.element.name) for lane in range(count)]
    code.lines.append(f"{_listed(terms)[0]} = vector.to_elements {vector} : {type}")
    return terms


def _by_lane(code: Code, step: Step, types: Sequence[ValueType], operands: Sequence[Term]) -> list[Term]:
    if any(type.kind != "vector" for type in types):
        raise unsupported(f"'{step.name}' mixes vectors with other types")
    one = step._replace(results=tuple(scalar(type.element.name) for type in step.results))
    lanes = [code.exact(one, *lane) for lane in zip(*map(lanes_of, [code] * len(types), operands, types), strict=True)]
    return [
        code.emit(f"vector.from_elements {_listed(column)[0]} : {type}", str(type))
        for column, type in zip(zip(*lanes, strict=True), step.results, strict=True)
    ]
