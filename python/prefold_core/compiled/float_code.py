"""Float ops for compiled code. LLVM computes only in f32 and f64; the kernels convert every other type."""

from collections.abc import Callable, Sequence
from math import inf, nan

import prefold_kernels as kernels
from prefold_core.compiled.scalar_code import Code, Template, Term, scalar
from prefold_core.dialects.core import words
from prefold_core.errors import unsupported
from prefold_core.ir.steps import Step
from prefold_core.numerics.floats import LOW_BITS, has_plain_sign
from prefold_core.numerics.lanes import COMPLETE_FLOATS

_FORMATS, _FUNCTIONS = kernels.float_formats(), kernels.real_functions()
_PREDICATES = "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true".split()
_NATIVE = words("addf subf mulf divf remf maximumf minimumf", "arith.")
_NATIVE |= words("ceil floor round roundeven trunc sqrt", "math.")


def _format(code: Code, type: str) -> Term:
    if type not in _FORMATS:
        raise unsupported(f"it computes in {type}")
    return code.constant(_FORMATS.index(type), "i32")


def _as_bits(code: Code, value: Term) -> Term:
    return code.cast("bitcast", value, f"i{scalar(value.type).element.bits}")


def widened(code: Code, value: Term, to_f64: bool = False) -> Term:
    if value.type in ("f32", "f64"):
        return code.cast("extf", value, "f64") if to_f64 else value
    bits = code.resize(_as_bits(code, value), "i64", signed=False)
    return code.call("prefold_widen", [_format(code, value.type), bits], ["f64"])[0]


def rounded(code: Code, value: Term, type: str) -> Term:
    if type in ("f32", "f64"):
        value = code.cast("truncf" if type == "f32" else "extf", value, type)
        # On the bits, because LLVM may take one NaN for another.
        canonical = _as_bits(code, code.constant(nan, type))
        return code.cast(
            "bitcast", code.select(code.compare("uno", value, value), canonical, _as_bits(code, value)), type
        )
    (bits,) = code.call("prefold_narrow", [_format(code, type), code.cast("extf", value, "f64")], ["i64"])
    if type not in COMPLETE_FLOATS:
        code.poison_if(code.compare("slt", bits, 0))
    return code.cast("bitcast", code.resize(bits, f"i{scalar(type).element.bits}", signed=False), type)


def _library(code: Code, name: str, type: str, *arguments: Term) -> Term:
    selectors = [code.constant(_FUNCTIONS.index(name), "i32"), code.constant(int(type != "f64"), "i32")]
    wide = [widened(code, argument, to_f64=True) for argument in arguments]
    return rounded(code, code.call("prefold_real", selectors + (wide * 3)[:3], ["f64"])[0], type)


def _ignoring_nan(code: Code, name: str, type: str, a: Term, b: Term) -> Term:
    a, b = widened(code, a), widened(code, b)
    sides = (code.select(code.compare("uno", x, x), other, x) for x, other in ((a, b), (b, a)))
    return rounded(code, code.raw(name, *sides), type)


def _sign_op(code: Code, name: str, type: str, *operands: Term) -> Term:
    element = scalar(type).element
    if not has_plain_sign(element):
        return rounded(code, code.raw(name, *(widened(code, operand) for operand in operands)), type)
    bits, sign = _as_bits(code, operands[0]), 1 << element.bits - 1
    if name == "arith.negf":
        return code.cast("bitcast", code.raw("arith.xori", bits, sign), type)
    bits = code.raw("arith.andi", bits, sign - 1)
    if name == "math.copysign":
        bits = code.raw("arith.ori", bits, code.raw("arith.andi", _as_bits(code, operands[1]), sign))
    return code.cast("bitcast", bits, type)


def _to_integer(code: Code, name: str, type: str, value: Term) -> Term:
    whole, signed = code.raw("math.trunc", widened(code, value, to_f64=True)), name.endswith("si")
    above = 2.0 ** (scalar(type).element.bits - signed)
    outside = code.raw("arith.ori", code.compare("ult", whole, -above * signed), code.compare("uge", whole, above))
    code.poison_if(outside)
    return code.cast(name.partition(".")[2], code.select(outside, 0.0, whole), type)


def _from_integer(code: Code, name: str, type: str, value: Term) -> Term:
    cast = name.partition(".")[2]
    if type in ("f32", "f64"):
        return code.cast(cast, value, type)
    if scalar(value.type).element.bits > 64:
        raise unsupported(f"it converts {value.type} to {type}")
    # Rounded to odd first, so that rounding again gives what rounding once would.
    value = code.resize(value, "i64", signed=cast == "sitofp")
    inexact = code.resize(code.compare("ne", code.raw("arith.andi", value, 0xFFF), 0), "i64", signed=False)
    sticky = code.raw("arith.ori", code.raw("arith.andi", value, ~0xFFF), code.raw("arith.shli", inexact, 11))
    small = code.compare("olt", code.raw("math.absf", code.cast(cast, value, "f64")), 2.0**53)
    return rounded(code, code.cast(cast, code.select(small, value, sticky), "f64"), type)


def _integer_power(code: Code, name: str, type: str, base: Term, exponent: Term) -> Term:
    if scalar(exponent.type).element.bits > 64:
        raise unsupported(f"its exponent is an {exponent.type}", "Make it an i64.")
    whole = code.resize(exponent, "i64", signed=True)
    parts = (code.cast("sitofp", code.raw("arith.andi", whole, mask), "f64") for mask in (~LOW_BITS, LOW_BITS))
    return _library(code, "fpowi", type, base, *parts)


def _classify(code: Code, name: str, type: str, value: Term) -> Term:
    size = code.raw("math.absf", widened(code, value))
    if name != "math.isnormal":
        return code.compare({"math.isnan": "uno", "math.isinf": "oeq", "math.isfinite": "olt"}[name], size, inf)
    element = scalar(value.type).element
    smallest = code.cast("bitcast", code.constant(1 << element.mantissa_bits, f"i{element.bits}"), value.type)
    return code.raw("arith.andi", code.compare("olt", size, inf), code.compare("oge", size, widened(code, smallest)))


def _scaling(code: Code, name: str, type: str, value: Term, scale: Term) -> Term:
    if scale.type != "f8E8M0FNU":
        raise unsupported(f"MLIR leaves open how a scale of type {scale.type} is rounded", "Make the scale f8E8M0FNU.")
    if name.endswith("extf"):
        return code.op("arith.mulf", type, code.op("arith.extf", type, value), code.op("arith.extf", type, scale))
    quotient = code.op("arith.divf", value.type, value, code.op("arith.extf", value.type, scale))
    return code.op("arith.truncf", type, quotient)


_Rule = Callable[..., Term]
_RULES: dict[str, _Rule] = {
    **dict.fromkeys(_NATIVE, lambda c, name, t, *xs: rounded(c, c.raw(name, *(widened(c, x) for x in xs)), t)),
    **{f"math.{name}": lambda c, name, t, *xs: _library(c, name[5:], t, *xs) for name in _FUNCTIONS},
    **dict.fromkeys(["arith.extf", "arith.truncf", "arith.convertf"], lambda c, _, t, x: rounded(c, widened(c, x), t)),
    **dict.fromkeys(["arith.negf", "math.absf", "math.copysign"], _sign_op),
    **dict.fromkeys(["arith.fptosi", "arith.fptoui"], _to_integer),
    **dict.fromkeys(["arith.sitofp", "arith.uitofp"], _from_integer),
    **dict.fromkeys(["math.isnan", "math.isinf", "math.isfinite", "math.isnormal"], _classify),
    **dict.fromkeys(["arith.scaling_extf", "arith.scaling_truncf"], _scaling),
    "arith.maxnumf": lambda c, _, t, a, b: _ignoring_nan(c, "arith.maximumf", t, a, b),
    "arith.minnumf": lambda c, _, t, a, b: _ignoring_nan(c, "arith.minimumf", t, a, b),
    "math.clampf": lambda c, _, t, x, low, high: c.op("arith.maximumf", t, c.op("arith.minimumf", t, x, high), low),
    "math.fpowi": _integer_power,
    "vector.fma": lambda c, _, t, *xs: _library(c, "fma", t, *xs),
}


def float_template(step: Step) -> Template | None:
    def write(code: Code, *operands: Term) -> Sequence[Term]:
        type = step.results[0].element.name
        if step.get("roundingmode", 0):
            raise unsupported("it does not round to nearest even", "Remove its rounding mode.")
        if step.flags:
            code.poison_if(code.compare("slt", operands[0], 0))
        if step.name == "arith.cmpf":
            return [code.compare(_PREDICATES[step.get("predicate")], *(widened(code, x) for x in operands))]
        if step.name == "math.sincos":
            return [_library(code, name, type, *operands) for name in ("sin", "cos")]
        return [_RULES[step.name](code, step.name, type, *operands)]

    return write if step.name in _RULES or step.name in ("arith.cmpf", "math.sincos") else None
