"""Integer ops for compiled code."""

from collections.abc import Sequence

from prefold_core.compiled.scalar_code import Code, Template, Term, scalar
from prefold_core.dialects.core import words
from prefold_core.ir.steps import Step

# MLIR lowers these as they are defined, unless they carry flags.
_PLAIN = words("absi ctlz cttz ctpop", "math.") | words(
    """addi subi muli andi ori xori maxsi maxui minsi minui cmpi extsi extui trunci index_cast index_castui
    addui_extended mulsi_extended mului_extended""",
    "arith.",
)
_SHIFTS = words("shli shrsi shrui", "arith.")
_DIVISIONS = words("divsi divui ceildivsi ceildivui floordivsi remsi remui", "arith.")


def is_plain(step: Step) -> bool:
    return step.name in _PLAIN and not step.flags


def _bits(term: Term) -> int:
    return scalar(term.type).element.bits


def _divide(code: Code, step: Step, a: Term, b: Term) -> Term:
    signed = step.name.endswith("si")
    code.trap_if(code.compare("eq", b, 0), "an integer is divided by zero")
    if signed:
        minus_one = code.compare("eq", b, -1)
        if step.name == "arith.remsi":
            return code.raw(step.name, a, code.select(minus_one, 1, b))
        lowest = code.compare("eq", a, -(1 << _bits(a) - 1))
        code.trap_if(code.raw("arith.andi", lowest, minus_one), "a signed division overflows")
    result = code.raw(step.name, a, b)
    if step.flags:
        code.poison_if(code.compare("ne", code.raw("arith.muli", result, b), a))
    return result


def _shift(code: Code, step: Step, a: Term, b: Term) -> Term:
    oversized = code.compare("ugt", b, _bits(a) - 1)
    code.poison_if(oversized)
    by = code.select(oversized, 0, b)
    result = code.raw(step.name, a, by)
    for flag in step.flags:
        undo = {"nsw": "arith.shrsi", "nuw": "arith.shrui", "isExact": "arith.shli"}[flag]
        code.poison_if(code.compare("ne", code.raw(undo, result, by), a))
    return result


def _promised(code: Code, step: Step, *operands: Term) -> Term:
    """An op with flags: poison if it differs from the same op in a type that cannot overflow."""
    type, wide = step.results[0].element.name, f"i{2 * _bits(operands[0]) + 2}"
    binary = len(operands) == 2
    result = code.raw(step.name, *operands) if binary else code.cast(step.name.partition(".")[2], operands[0], type)
    for flag in step.flags:
        if flag == "nonNeg":
            code.poison_if(code.compare("slt", operands[0], 0))
            continue
        widened = [code.resize(operand, wide, flag == "nsw") for operand in operands]
        exact = code.raw(step.name, *widened) if binary else widened[0]
        code.poison_if(code.compare("ne", exact, code.resize(result, wide, flag == "nsw")))
    return result


def _power(code: Code, base: Term, exponent: Term) -> Term:
    negative = code.compare("slt", exponent, 0)
    code.trap_if(code.raw("arith.andi", negative, code.compare("eq", base, 0)), "zero is raised to a negative power")
    result, square = code.constant(1, base.type), base
    for bit in range(_bits(base)):
        is_set = code.compare("ne", code.raw("arith.andi", code.raw("arith.shrui", exponent, bit), 1), 0)
        result = code.select(is_set, code.raw("arith.muli", result, square), result)
        square = code.raw("arith.muli", square, square)
    not_unit = code.raw("arith.andi", code.compare("ne", base, 1), code.compare("ne", base, -1))
    return code.select(code.raw("arith.andi", negative, not_unit), 0, result)


def integer_template(step: Step) -> Template | None:
    def write(code: Code, *operands: Term) -> Sequence[Term]:
        if step.name == "math.ipowi":
            return [_power(code, *operands)]
        if step.name in _PLAIN:
            return [_promised(code, step, *operands)]
        return [(_shift if step.name in _SHIFTS else _divide)(code, step, *operands)]

    return write if step.name in (*_PLAIN, *_SHIFTS, *_DIVISIONS, "math.ipowi") else None
