"""Float ops on both engines, against f64 arithmetic rounded once."""

import math
import os

import numpy as np
import pytest
from numpy._core._multiarray_umath import __cpu_dispatch__ as optional_cpu_features

from tests.support.builder import random_bits
from tests.support.floats import NARROW, every_value, nearest
from tests.support.folding import fold, run
from tests.support.ops import bits_of, elementwise_module, run_ops

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

UNARY = {
    **{
        name: getattr(np, name)
        for name in ["sqrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt", "ceil", "floor", "trunc"]
    },
    **{
        name: getattr(np, name)
        for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh", "asin", "acos", "atan", "asinh", "acosh", "atanh"]
    },
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "roundeven": np.rint,
    "round": lambda x: np.copysign(np.floor(np.abs(x) + 0.5), x),
    "absf": np.abs,
}


def signed_zero_order(pick):
    return lambda a, b: np.where(a == b, np.where(np.signbit(a) == (pick is np.minimum), a, b), pick(a, b))


def ignoring_nan(function):
    return lambda a, b: np.where(np.isnan(a), b, np.where(np.isnan(b), a, function(a, b)))


BINARY = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.remf": np.fmod,
    "arith.maximumf": signed_zero_order(np.maximum),
    "arith.minimumf": signed_zero_order(np.minimum),
    "arith.maxnumf": ignoring_nan(signed_zero_order(np.maximum)),
    "arith.minnumf": ignoring_nan(signed_zero_order(np.minimum)),
    "math.copysign": np.copysign,
    "math.atan2": np.arctan2,
    "math.powf": np.power,
}
DTYPES = {**NARROW, "f32": np.float32, "f64": np.float64}


def round_once(exact, element):
    return nearest(exact, element) if element in NARROW else (exact.astype(DTYPES[element]), np.zeros(len(exact), bool))


def assert_same(bits, expected, what):
    """Bit for bit, but any NaN matches any other."""
    both_nan = np.isnan(bits.view(expected.dtype).astype("f8")) & np.isnan(expected.astype("f8"))
    np.testing.assert_array_equal(bits[~both_nan], expected.view(bits.dtype)[~both_nan], what)


@pytest.mark.parametrize("element", ["f16", "bf16", "f8E5M2", "f8E4M3"])
def test_every_input_of_every_unary_op(tmp_path, element):
    values = every_value(element)
    results = run_ops(tmp_path, [(element, values)], [(element, f"%r = math.{name} %a : {element}") for name in UNARY])
    for (name, function), result in zip(UNARY.items(), results, strict=True):
        assert_same(result, nearest(function(values.astype("f8")), element)[0], name)


@pytest.mark.parametrize("source", NARROW)
def test_every_input_of_every_conversion(tmp_path, source):
    values = every_value(source)
    exact = values.astype("f8")
    for target in "f64", "f32", "bf16", "f16", "f8E4M3FN", "f8E5M2FNUZ", "f4E2M1FN":
        if target != source:
            expected, faults = round_once(exact, target)
            step = np.sign(bits_of(target) - bits_of(source))
            op = f"%r = arith.{('convertf', 'extf', 'truncf')[step]} %a : {source} to {target}"
            (result,) = run_ops(tmp_path, [(source, values[~faults])], [(target, op)])
            assert_same(result, expected[~faults], op)
            if faults.any():
                assert fold(tmp_path, elementwise_module([(source, values)], [(target, op)])).reasons == ["undefined"]
    for name, low in ("fptosi", -128), ("fptoui", 0):
        fits = (np.trunc(exact) >= low) & (np.trunc(exact) < low + 256)
        (result,) = run_ops(tmp_path, [(source, values[fits])], [("i8", f"%r = arith.{name} %a : {source} to i8")])
        assert result.tolist() == [int(value) % 256 for value in exact[fits]]


@pytest.mark.parametrize(("name", "dtype"), [("sitofp", "i2"), ("uitofp", "u2")])
def test_every_16_bit_integer_to_floats(tmp_path, name, dtype):
    values, targets = np.arange(1 << 16).astype(dtype), ["f32", "bf16", "f16", "f8E5M2"]
    results = run_ops(
        tmp_path, [("i16", values)], [(type, f"%r = arith.{name} %a : i16 to {type}") for type in targets]
    )
    for target, result in zip(targets, results, strict=True):
        assert_same(result, round_once(values.astype("f8"), target)[0], target)


def test_nothing_is_rounded_twice(tmp_path):
    just_over_a_tie = np.array([1 + 2.0**-8 + 2.0**-40])
    assert run_ops(tmp_path, [("f64", just_over_a_tie)], [("bf16", "%r = arith.truncf %a : f64 to bf16")]) == [0x3F81]
    integers = np.array([(1 << 60) + (1 << 52) + 1, -(1 << 60) - (1 << 52) - 1, (1 << 60) + (1 << 52)])
    (result,) = run_ops(tmp_path, [("i64", integers)], [("bf16", "%r = arith.sitofp %a : i64 to bf16")])
    assert result.tolist() == [0x5D81, 0xDD81, 0x5D80]
    a, c = np.array([1 + 2.0**-12], "f4"), np.array([-1], "f4")
    body = "%p = arith.mulf %a, %a : f32\n%r = arith.addf %p, %b : f32"
    apart, fused = run_ops(
        tmp_path, [("f32", a), ("f32", c)], [("f32", body), ("f32", "%r = math.fma %a, %a, %b : f32")]
    )
    assert (apart.view("f4"), fused.view("f4")) == (2.0**-11, 2.0**-11 + 2.0**-24)


def operand_pairs(element):
    special = np.array([0.0, -0.0, 1, -1, 0.5, 3, np.inf, -np.inf, np.nan, 1e-40]).astype(DTYPES[element])
    usual = np.random.default_rng(0).normal(0, 4, (2, 3000)).astype(special.dtype)
    anything = np.frombuffer(np.random.default_rng(1).bytes(6000 * special.itemsize), special.dtype).reshape(2, -1)
    return np.concatenate([np.reshape(np.meshgrid(special, special), (2, -1)), usual, anything], axis=1)


@pytest.mark.parametrize("element", ["f32", "f16", "bf16", "f8E5M2"])
def test_binary_ops_and_comparisons(tmp_path, element):
    a, b = operand_pairs(element)
    x, y = (
        np.where(np.isnan(side.astype("f8")), np.copysign(np.nan, side.astype("f8")), side.astype("f8"))
        for side in (a, b)
    )
    unordered = np.isnan(x) | np.isnan(y)
    orders = {"eq": x == y, "gt": x > y, "ge": x >= y, "lt": x < y, "le": x <= y, "ne": (x < y) | (x > y)}
    tests = {"ord": ~unordered, "uno": unordered, "true": unordered | True, "false": unordered & False}
    tests |= {kind + name: holds | (unordered & (kind == "u")) for name, holds in orders.items() for kind in "ou"}
    ops = [(element, f"%r = {name} %a, %b : {element}") for name in BINARY]
    ops += [("i1", f"%r = arith.cmpf {name}, %a, %b : {element}") for name in tests]
    results = iter(run_ops(tmp_path, [(element, a), (element, b)], ops))
    for name, function in BINARY.items():
        assert_same(next(results), round_once(function(x, y), element)[0], name)
    for name, expected in tests.items():
        np.testing.assert_array_equal(next(results), expected, name)


@pytest.mark.parametrize("element", ["f32", "bf16", "f16"])
def test_moving_a_nan_keeps_its_payload(tmp_path, element):
    values = random_bits((20_000,), element)
    bits = values.view(f"u{values.itemsize}")
    choice = f"%low = arith.cmpf olt, %a, %b : {element}\n%r = arith.select %low, %b, %a : {element}"
    ops = [(element, f"%r = arith.negf %a : {element}"), (element, choice)]
    negated, chosen = run_ops(tmp_path, [(element, values), (element, values)], ops)
    assert (negated ^ bits == 1 << bits_of(element) - 1).all()
    assert (chosen == bits).all()


@pytest.mark.parametrize(("element", "dtype"), [("complex<f32>", "c8"), ("complex<f64>", "c16")])
def test_complex_ops(tmp_path, element, dtype):
    z, w = np.random.default_rng(0).normal(size=(2, 200, 2)).view("c16")[..., 0].astype(dtype)
    product = (z.real * w.real - z.imag * w.imag) + 1j * (z.real * w.imag + z.imag * w.real)
    exact = {"add %a, %b": z + w, "sub %a, %b": z - w, "mul %a, %b": product, "neg %a": -z, "conj %a": z.conj()}
    x, y = z.astype("c16"), w.astype("c16")
    close = {"div %a, %b": x / y, "pow %a, %b": x**y, "sign %a": x / abs(x), "rsqrt %a": x**-0.5}
    close |= {
        f"{name} %a": getattr(np, name)(x)
        for name in ["exp", "expm1", "log", "log1p", "sqrt", "sin", "cos", "tan", "tanh"]
    }
    ops = [(element, f"%r = complex.{op} : {element}") for op in exact | close]
    for op, result in zip(exact | close, run_ops(tmp_path, [(element, z), (element, w)], ops), strict=True):
        tolerance = 0 if op in exact else 1e-7 if dtype == "c8" else 1e-14
        np.testing.assert_allclose(result.view(dtype), (exact | close)[op], tolerance, err_msg=op)


def test_the_bytes_depend_on_neither_the_cpu_nor_the_threads(tmp_path):
    for element in "f32", "f64":
        ops = [(element, f"%r = math.{name} %a : {element}") for name in UNARY]
        ops += [(element, f"%r = {name} %a, %b : {element}") for name in BINARY]
        (tmp_path / "in.mlir").write_text(elementwise_module([(element, side) for side in operand_pairs(element)], ops))
        plain = {
            "NPY_DISABLE_CPU_FEATURES": " ".join(optional_cpu_features),
            "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-FMA,-AVX2,-AVX512F",
        }
        runs = [
            run(tmp_path / "in.mlir", "--policy=all", f"--jobs={jobs}", env=os.environ | environment)
            for jobs, environment in [(1, {}), (5, plain)]
        ]
        assert "kept 0" in runs[0].stderr
        assert hash(runs[0].stdout) == hash(runs[1].stdout)


@pytest.mark.parametrize(("element", "dtype"), [("f32", "f4"), ("f64", "f8")])
def test_the_last_bit_of_a_large_exponent_gives_the_sign(tmp_path, element, dtype):
    bases = np.array([-1, -1, -2, -2, -0.0, -0.0, -np.inf, 0.5], dtype)
    odd = (1 << 53) + 1
    exponents = np.array([odd, odd + 1, (1 << 63) - 1, -odd, odd, -odd, odd + 2, odd], "i8")
    op = element, f"%r = math.fpowi %a, %b : {element}, i64"
    (bits,) = run_ops(tmp_path, [(element, bases), ("i64", exponents)], [op])
    assert bits.tobytes() == np.array([-1, 1, -np.inf, -0.0, -0.0, -np.inf, -np.inf, 0], dtype).tobytes()
