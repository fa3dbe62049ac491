"""The narrow floats by ml_dtypes, and rounding to them by search."""

import ml_dtypes
import numpy as np

NARROW = {
    "bf16": ml_dtypes.bfloat16,
    "f16": np.float16,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E4M3": ml_dtypes.float8_e4m3,
    "f8E3M4": ml_dtypes.float8_e3m4,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f8E4M3B11FNUZ": ml_dtypes.float8_e4m3b11fnuz,
    "f8E8M0FNU": ml_dtypes.float8_e8m0fnu,
    "f6E2M3FN": ml_dtypes.float6_e2m3fn,
    "f6E3M2FN": ml_dtypes.float6_e3m2fn,
    "f4E2M1FN": ml_dtypes.float4_e2m1fn,
}


def every_value(name):
    dtype = np.dtype(NARROW[name])
    return np.arange(1 << ml_dtypes.finfo(dtype).bits, dtype=f"u{dtype.itemsize}").view(dtype)


@np.errstate(all="ignore")
def nearest(values, name):
    """f64 values rounded once, and where the format cannot hold the result. ml_dtypes would round twice."""
    held = every_value(name).astype("f8")
    sizes = np.unique(np.abs(held[np.isfinite(held)]))
    unsigned = sizes[0] > 0
    sizes = np.append(sizes, 2 * sizes[-1] - (0 if unsigned else sizes[-2]))
    ties, size = (sizes[1:] + sizes[:-1]) / 2, np.abs(values)
    below, above = np.searchsorted(ties, size, "left"), np.searchsorted(ties, size, "right")
    position = np.where((below % 2 == 0) & ~unsigned, below, above)
    rounded = np.where(np.isnan(values), np.nan, np.copysign(np.append(sizes[:-1], np.inf)[position], values))
    faults = (np.isinf(rounded) & ~np.isinf(held).any()) | (np.isnan(rounded) & ~np.isnan(held).any())
    return rounded.astype(NARROW[name]), faults | (unsigned & (values <= 0))
