"""StableHLO's element types, by kind."""

from prefold_core.dialects.core import words

BOOLEAN = words("i1")
SIGNED = words("i2 i4 i8 i16 i32 i64")
UNSIGNED = frozenset(f"u{name}" for name in SIGNED)
INTEGERS = SIGNED | UNSIGNED
# These have infinities, NaNs and both zeros, laid out as IEEE 754 has them.
IEEE_FLOATS = words("f8E3M4 f8E4M3 f8E5M2 bf16 f16 f32 f64")
TOTALLY_ORDERED = IEEE_FLOATS | words("f4E2M1FN f6E2M3FN f6E3M2FN f8E4M3FN")
# The others have their NaN where -0 would be.
FLOATS = TOTALLY_ORDERED | words("f8E4M3FNUZ f8E4M3B11FNUZ f8E5M2FNUZ")
# A power of two, with no zero and no sign.
SCALE = words("f8E8M0FNU")
COMPLEX = words("complex<f32> complex<f64>")
NUMBERS = INTEGERS | FLOATS | COMPLEX
# Only for operands that hold sizes.
INDEX = words("index")
ALL = BOOLEAN | NUMBERS | SCALE
