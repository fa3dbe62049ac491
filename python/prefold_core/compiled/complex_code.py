"""Complex ops for compiled code."""

from collections.abc import Sequence

import prefold_kernels as kernels
from prefold_core.compiled.float_code import rounded, widened
from prefold_core.compiled.scalar_code import Code, Template, Term, scalar
from prefold_core.ir.steps import Step

_FUNCTIONS = kernels.complex_functions()
_OTHERS = ["add", "sub", "mul", "neg", "conj", "eq", "neq", "powi"]


def _parts(code: Code, z: Term) -> list[Term]:
    part = scalar(z.type).element.part.name
    return [code.emit(f"complex.{which} {z} : {z.type}", part) for which in ("re", "im")]


def _in_memory(code: Code, z: Term) -> Term:
    if z.type.startswith("complex"):
        parts = [widened(code, part, to_f64=True) for part in _parts(code, z)]
    else:
        parts = [code.cast("sitofp", z, "f64"), code.constant(0.0, "f64")]
    room = code.emit(f"llvm.alloca {code.constant(2, 'i64')} x f64 : (i64) -> !llvm.ptr", "!llvm.ptr")
    for position, part in enumerate(parts):
        code.lines.append(f"llvm.store {part}, {_slot(code, room, position)} : f64, !llvm.ptr")
    return room


def _slot(code: Code, room: Term, position: int) -> Term:
    return code.emit(f"llvm.getelementptr {room}[{position}] : (!llvm.ptr) -> !llvm.ptr, f64", "!llvm.ptr")


def _library(code: Code, name: str, part: str, operands: Sequence[Term]) -> list[Term]:
    z, w = _in_memory(code, operands[0]), _in_memory(code, operands[-1])
    code.call("prefold_complex", [code.constant(_FUNCTIONS.index(name), "i32"), z, w], [])
    loaded = (code.emit(f"llvm.load {_slot(code, z, position)} : !llvm.ptr -> f64", "f64") for position in (0, 1))
    return [rounded(code, value, part) for value in loaded]


def _result_parts(code: Code, name: str, part: str, operands: Sequence[Term]) -> list[Term]:
    if name in _FUNCTIONS or name == "powi":
        return _library(code, name.removesuffix("i") if name == "powi" else name, part, operands)
    (a, b), (c, d) = _parts(code, operands[0]), _parts(code, operands[-1])

    def real(name: str, *terms: Term) -> Term:
        return code.op(f"arith.{name}f", a.type, *terms)

    if name in ("add", "sub"):
        return [real(name, a, c), real(name, b, d)]
    if name == "mul":
        return [real("sub", real("mul", a, c), real("mul", b, d)), real("add", real("mul", a, d), real("mul", b, c))]
    if name in ("neg", "conj"):
        return [real("neg", a) if name == "neg" else a, real("neg", b)]
    equal = code.raw(
        "arith.andi", *(code.compare("oeq", widened(code, x), widened(code, y)) for x, y in ((a, c), (b, d)))
    )
    return [equal if name == "eq" else code.raw("arith.xori", equal, 1)]


def complex_template(step: Step) -> Template | None:
    name = step.name.removeprefix("complex.")

    def write(code: Code, *operands: Term) -> Sequence[Term]:
        element = step.results[0].element
        parts = _result_parts(code, name, element.part.name, operands)
        if not element.is_complex:
            return parts[:1]
        return [code.emit(f"complex.create {parts[0]}, {parts[1]} : {element.name}", element.name)]

    return write if name in _FUNCTIONS or name in _OTHERS else None
