"""The library functions against mpmath."""

import mpmath
import numpy as np
import pytest

import prefold_kernels as kernels

mpmath.mp.prec = 200
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

EXACT = {
    "exp2": lambda x: 2**x,
    "log2": lambda x: mpmath.log(x, 2),
    "cbrt": lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)),
    "rsqrt": lambda x: 1 / mpmath.sqrt(x),
    "erfc": lambda x: mpmath.erfc(max(min(x, 100), -100)),
    "powf": mpmath.power,
    "pow": mpmath.power,
    "abs": abs,
    "angle": mpmath.arg,
    "div": lambda z, w: z / w,
    "fma": lambda a, b, c: a * b + c,
}
ARGUMENTS = {"atan2": 2, "powf": 2, "fma": 3, "pow": 2, "div": 2}


@pytest.fixture(autouse=True)
def instruction_set():
    """These have one implementation."""


def samples(rng, count):
    kinds = [
        rng.uniform(-1, 1, count),
        rng.uniform(-30, 30, count),
        rng.uniform(-760, 760, count),
        rng.choice([-1, 1], count) * 2.0 ** rng.uniform(-1074, 1024, count),
        1 + rng.choice([-1, 1], count) * 2.0 ** rng.uniform(-53, 0, count),
        rng.integers(1, 50, count) * rng.choice([-1, 0.5, np.pi / 2], count),
    ]
    return rng.permutation(np.concatenate(kinds))


def real(name, narrow, *arguments):
    result = np.empty_like(arguments[0])
    kernels.real_function(name, narrow, *(arguments * 3)[:3], result)
    return result


@pytest.mark.parametrize("name", [name for name in kernels.real_functions() if name != "fpowi"])
def test_f64_is_within_one_ulp(name):
    rng = np.random.default_rng(0)
    arguments = [samples(rng, 150) for _ in range(ARGUMENTS.get(name, 1))]
    exact = EXACT.get(name) or getattr(mpmath, name)
    for result, *point in zip(real(name, False, *arguments), *arguments, strict=True):
        expected = exact(*map(mpmath.mpf, point))
        if mpmath.im(expected):
            assert np.isnan(result), point
        elif result != float(expected := mpmath.re(expected)):
            assert abs(result - expected) <= np.spacing(abs(float(expected))), point


@pytest.mark.parametrize("name", kernels.real_functions())
def test_the_quick_path_rounds_like_the_portable_one(name):
    rng = np.random.default_rng(1)
    arguments = [samples(rng, 5000).astype("f4").astype("f8") for _ in range(3)]
    np.testing.assert_array_equal(real(name, True, *arguments).astype("f4"), real(name, False, *arguments).astype("f4"))


def test_a_power_whose_exponent_has_more_bits_than_a_double():
    rng = np.random.default_rng(3)
    exponents = rng.integers(-(1 << 60), 1 << 60, 200)
    bases = (1 + rng.integers(-2, 3, 200) * 2.0**-52) * rng.choice([1, -1], 200)
    results = real("fpowi", False, bases, (exponents & ~0xFFF).astype("f8"), (exponents & 0xFFF).astype("f8"))
    for result, base, exponent in zip(results, bases, exponents, strict=True):
        expected = mpmath.mpf(base) ** int(exponent)
        assert abs(result - expected) <= np.spacing(abs(float(expected))), (base, exponent)


def test_a_narrow_fma_rounds_once():
    a, b, c = (np.array([value]) for value in (1 + 2.0**-12, 1 + 2.0**-12, 2.0**-80))
    assert real("fma", True, a, b, c).astype("f4") == 1 + 2.0**-11 + 2.0**-23


@pytest.mark.parametrize("name", kernels.complex_functions())
def test_each_part_of_a_complex_result_is_within_one_ulp(name):
    rng = np.random.default_rng(2)
    z, w = (rng.normal(size=(2, 300, 2)) * 10.0 ** rng.uniform(-5, 1.3, (2, 300, 2))).view("c16")[..., 0]
    results = np.empty_like(z)
    kernels.complex_function(name, z, w, results)
    exact = EXACT.get(name) or getattr(mpmath, name)
    for result, *point in zip(results, z, w, strict=True):
        expected = exact(*map(mpmath.mpc, point[: ARGUMENTS.get(name, 1)]))
        for found, part in (result.real, mpmath.re(expected)), (result.imag, mpmath.im(expected)):
            assert abs(found - part) <= np.spacing(abs(float(part))), point
