"""Conversions against ml_dtypes, and the other numeric kernels against NumPy."""

import ml_dtypes
import numpy as np
import pytest

import prefold_kernels as kernels
from tests.support.floats import NARROW, every_value, nearest

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def test_every_format_is_tested():
    assert set(kernels.float_formats()) == set(NARROW)


@pytest.mark.parametrize("name", NARROW)
def test_widening_every_value(name):
    values = every_value(name)
    wide = np.empty(values.shape, "f4")
    kernels.widen_floats(name, values, wide)
    expected = values.astype("f4")
    assert wide.tobytes() == np.where(np.isnan(expected), np.float32("nan"), expected).tobytes()


@pytest.mark.parametrize("source", ["f4", "f8"])
@pytest.mark.parametrize("name", NARROW)
def test_narrowing_on_and_around_every_value_and_tie(name, source):
    exact = np.unique(every_value(name).astype("f8"))
    exact = exact[np.isfinite(exact)]
    exact = np.concatenate([[2 * exact[0] - exact[1]], exact, [2 * exact[-1] - exact[-2], 2 * exact[-1]]])
    points = np.concatenate([exact, (exact[1:] + exact[:-1]) / 2, [np.inf, -np.inf, np.nan, -0.0, 1e-44]]).astype(
        source
    )
    random = np.frombuffer(np.random.default_rng(0).bytes(80_000), source)
    values = np.concatenate([points, np.nextafter(points, np.inf), np.nextafter(points, -np.inf), random])
    expected, expected_faults = nearest(values.astype("f8"), name)

    narrow, faults = np.empty(values.shape, NARROW[name]), np.zeros(values.shape, bool)
    assert kernels.narrow_floats(name, values, narrow, faults) == (not expected_faults.any())
    np.testing.assert_array_equal(faults, expected_faults)
    assert narrow[~faults].tobytes() == expected[~faults].tobytes()
    if source == "f4" and NARROW[name] != ml_dtypes.float8_e8m0fnu:
        defined = ~faults & ~np.isnan(values)
        assert narrow[defined].tobytes() == values[defined].astype(NARROW[name]).tobytes()


@pytest.mark.parametrize("source", ["f4", "f8"])
@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize(("bits", "target"), [(1, "u1"), (4, "u1"), (8, "u1"), (16, "u2"), (32, "u4"), (64, "u8")])
def test_truncation_at_the_ends_of_the_range(source, signed, bits, target):
    low, high = (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)
    points = np.array([low - 1, low, -0.5, 0.5, high / 3, high, high + 1, np.inf, -np.inf, np.nan] * 9, source)
    values = np.concatenate([points, np.nextafter(points, np.inf), np.nextafter(points, -np.inf)])
    result, faults = np.empty(values.shape, target), np.zeros(values.shape, bool)
    assert not kernels.truncate_floats(bits, signed, values, result, faults)
    assert faults.tolist() == [not (np.isfinite(value) and low <= int(value) <= high) for value in values]
    assert result[~faults].tolist() == [int(value) % (1 << bits) for value in values[~faults]]


@pytest.mark.parametrize("bits", [1, 2, 4])
def test_bit_packing(bits):
    packed = np.random.default_rng(bits).integers(0, 256, 1001, "u1")
    expected = np.packbits(np.unpackbits(packed, bitorder="little").reshape(-1, bits), 1, "little").ravel()
    elements, again = np.empty_like(expected), np.empty_like(packed)
    kernels.unpack_bits(bits, packed, elements)
    kernels.pack_bits(bits, elements | 0xF0, again)
    assert (elements.tobytes(), again.tobytes()) == (expected.tobytes(), packed.tobytes())


@pytest.mark.parametrize("dtype", ["f4", "f8", "u4", "u8"])
def test_products_are_added_in_order_and_never_fused(dtype):
    rng = np.random.default_rng(0)
    for _ in range(100):
        summed = tuple(rng.integers(1, 6, rng.integers(0, 3)))
        kept = (*rng.integers(1, 4, rng.integers(0, 2)), rng.integers(1, 300))

        def operand(shape):
            sizes = [size if rng.random() < 0.7 else 1 for size in shape]
            return np.broadcast_to(rng.uniform(0, 1e9, sizes).astype(dtype, rng.choice(["C", "C", "F"])), shape)

        left, right, sums = operand(summed + kept), operand(summed + kept), operand(kept).copy()
        expected = sums.copy()
        for index in np.ndindex(summed):
            expected += left[index] * right[index]
        kernels.add_products(left, right, sums, dtype[0] == "f")
        assert sums.tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    "call",
    [
        lambda: kernels.narrow_floats("bf16", np.zeros(4, "f4"), np.zeros(3, "u2")),
        lambda: kernels.narrow_floats("bf16", np.zeros(4, "f4"), np.zeros(4, "u1")),
        lambda: kernels.narrow_floats("f17", np.zeros(4, "f4"), np.zeros(4, "u2")),
        lambda: kernels.truncate_floats(9, True, np.zeros(4, "f4"), np.zeros(4, "u1")),
        lambda: kernels.truncate_floats(8, True, np.zeros(4, "f4"), np.zeros(4, "u1"), np.zeros(3, bool)),
        lambda: kernels.select(np.zeros(4, "u1"), np.zeros(2, "u1"), np.zeros(1, "u1"), np.zeros(4, "u1")),
        lambda: kernels.unpack_bits(4, np.zeros(4, "u1"), np.zeros(7, "u1")),
        lambda: kernels.add_products(np.zeros((2, 3)), np.zeros((2, 3)), np.zeros(2), True),
    ],
)
def test_mismatched_arrays_are_refused(call):
    with pytest.raises(ValueError):
        call()
