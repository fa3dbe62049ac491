"""Operands for torch's elementwise ops, and for those on numbers."""

import numpy as np

from tests.references.torch_draws import generates

_COMPARISONS = "eq", "ne", "lt", "le", "gt", "ge"

generates(
    """abs acos acosh asin asinh atan atanh bitwise_not ceil cos cosh erf exp exp2 expm1 floor frac hardsigmoid
    hardswish isinf isnan log log10 log1p log2 logical_not mish neg reciprocal relu relu6 round rsqrt sigmoid sign silu
    sin sinh sqrt square tan tanh trunc"""
)(lambda d: [d.tensor()])
generates("sqrt", "torch.prims.")(lambda d: [d.tensor()])
generates(
    """atan2 bitwise_and.Tensor bitwise_or.Tensor bitwise_xor.Tensor __and__.Tensor __or__.Tensor div.Tensor fmax fmin
    logical_and logical_or logical_xor max.other maximum min.other minimum mul.Tensor pow.Tensor_Tensor clamp_min.Tensor
    clamp_max.Tensor """
    + " ".join(f"{name}.Tensor" for name in _COMPARISONS)
)(lambda d: d.pair())
generates(
    "bitwise_and.Scalar clamp_max clamp_min div.Scalar leaky_relu mul.Scalar pow.Tensor_Scalar "
    + " ".join(f"{name}.Scalar" for name in _COMPARISONS)
)(lambda d: [d.tensor(), d.number()])
generates("pow.Scalar")(lambda d: [d.number(), d.tensor()])
generates("add.Tensor sub.Tensor")(lambda d: [*d.pair(), d.pick(1, d.factor(), d.number())])
generates("add.Scalar sub.Scalar rsub.Scalar")(lambda d: [d.tensor(), d.number(), d.pick(1, d.factor(), d.number())])


def _division(d, wraps):
    """Dividing the least integer by -1 kills eager's process, unless the op has a case for it."""
    x, y = [d.tensor(), d.number()] if "Scalar" in d.name else d.pair()
    if not wraps and x.dtype.kind == "i":
        x[x == np.iinfo(x.dtype).min] += 1
    if isinstance(y, np.ndarray) and y.dtype.kind in "iu" and d.chance(0.9):
        y[y == 0] = 3
    if not wraps and x.ndim == 0 and x.dtype.kind in "iu":
        x %= 100  # it may be narrowed
    return [x, y]


generates("fmod.Tensor fmod.Scalar remainder.Tensor remainder.Scalar")(lambda d: _division(d, wraps=False))
generates("floor_divide floor_divide.Scalar")(lambda d: _division(d, wraps=True))


@generates("div.Tensor_mode div.Scalar_mode")
def _divide(d):
    mode = d.pick(None, "floor", "floor", "trunc", "trunc")
    return [*_division(d, wraps=mode != "trunc"), mode]


@generates("addcmul")
def _addcmul(d):
    x = d.tensor()
    return [x, d.partner(x, 0.1), d.partner(x, 0.1), d.pick(d.factor(), d.number())]


@generates("lerp.Tensor lerp.Scalar")
def _lerp(d):
    x = d.tensor()
    return [x, d.partner(x, 0.05), d.number() if "Scalar" in d.name else d.partner(x, 0.05)]


@generates("clamp.Tensor")
def _clamp(d):
    x = d.tensor()
    return [x, d.maybe(d.partner(x)), d.maybe(d.partner(x))]


@generates("where.self where.Scalar where.ScalarOther where.ScalarSelf")
def _where(d):
    yes, no = d.pair()
    condition = d.tensor(d.narrower(yes.shape), "ui8" if d.chance(0.1) else "i1")
    overload = d.name.rpartition(".")[2]
    yes = d.number() if overload in ("Scalar", "ScalarSelf") else yes
    return [condition, yes, d.number() if overload in ("Scalar", "ScalarOther") else no]


@generates("masked_fill.Scalar masked_fill.Tensor")
def _masked_fill(d):
    x = d.tensor()
    element = d.some_element()
    # A value of another type is checked only as the code runs, and more strictly than eager does.
    value = (
        d.tensor(())
        if element == d.element
        else np.asarray(abs(d.tensor((), "si8", edges=False))).astype(d.tensor((), element).dtype)
    )
    return [x, d.tensor(d.narrower(x.shape), "i1"), d.number() if "Scalar" in d.name else value]


generates("clamp")(lambda d: [d.tensor(), d.maybe(d.number()), d.maybe(d.number())])
generates("hardtanh softplus")(lambda d: [d.tensor(), d.number(0.15), d.number(0.15)])
generates("elu")(lambda d: [d.tensor(), *(d.pick(1, d.number(0.1)) for _ in range(3))])
generates("gelu")(lambda d: [d.tensor(), d.pick("none", "tanh")])
generates("nan_to_num")(lambda d: [d.tensor(), *(d.maybe(float(d.number())) for _ in range(3))])
generates("round.decimals")(lambda d: [d.tensor(), d.pick(0, 1, 2, 3, -1, -2, 7, 12, 22, -22, 40)])


def _integer(d):
    return d.pick(d.integer(-9, 9), d.integer(-9, 9), d.integer(0, 99), 2**31, 2**53 + 1, 2**63 - 1, 1 - 2**63)


def _float(d):
    return float(d.number())


generates(
    "add.int sub.int mul.int div.int floordiv.int remainder.int " + " ".join(f"{name}.int" for name in _COMPARISONS)
)(lambda d: [_integer(d), _integer(d)])
generates("max.int min.int", "torch.prim.")(lambda d: [_integer(d), _integer(d)])
generates("add.float sub.float mul.float div.float")(lambda d: [_float(d), _float(d)])
generates("add.float_int mul.float_int")(lambda d: [_float(d), _integer(d)])
generates("mul.int_float")(lambda d: [_integer(d), _float(d)])
generates("add sub mul div")(lambda d: [d.pick(_integer, _float)(d) for _ in range(2)])
generates("neg.int")(lambda d: [_integer(d)])
generates("neg.float Int.float")(lambda d: [_float(d)])
generates("Int.Scalar")(lambda d: [d.pick(_integer, _float)(d)])
generates("Int.bool")(lambda d: [d.flag()])
generates("item")(lambda d: [d.tensor(d.pick((), (1,), (1, 1), (2,)))])
generates("Int.Tensor")(lambda d: [d.convertible(d.tensor(d.pick((), (1,))), "si64")])
generates("size")(lambda d: [d.tensor()])
generates("size.int")(lambda d: [*d.along()[:2]])
