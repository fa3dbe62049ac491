// Passes over arrays that NumPy would need several for. All arrays are contiguous.
#pragma once

#include <cstdint>

#include "cpp_kernels/vectors.h"

namespace prefold {

// Truncates f32 or f64 to integers of `bits`, each in `to_bytes`. Returns false if some value does not fit;
// `faults`, unless null, then says which.
bool FloatsToIntegers(const Byte* from, int from_bytes, int64_t count, Byte* to, int to_bytes, int bits, bool is_signed,
                      Byte* faults);

// Makes every NaN in f32 or f64 data the positive quiet one.
void CanonicaliseNans(Byte* data, int item, int64_t count);

// to[i] = condition[i] ? when_true[i] : when_false[i]. A side whose flag is set has only one element.
void Select(const Byte* condition, const Byte* when_true, bool one_true, const Byte* when_false, bool one_false,
            int item, int64_t count, Byte* to);

// The larger or smaller of f32 or f64 values, where -0 is below 0. A NaN spreads, or with `skip_nan` yields to a
// number; either way it comes out as the positive quiet one. With `one_right`, `right` has only one element.
void Extreme(const Byte* left, const Byte* right, bool one_right, int item, int64_t count, bool larger, bool skip_nan,
             Byte* to);

// Elements of 1, 2 or 4 bits, one to a byte, to and from whole bytes with the first element lowest.
void PackBits(const Byte* elements, int bits, int64_t bytes, Byte* packed);
void UnpackBits(const Byte* packed, int bits, int64_t bytes, Byte* elements);

}  // namespace prefold
