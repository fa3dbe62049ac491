// Conversions between f32 or f64 and the narrower floats. Each rounds once, to nearest even, and keeps denormals.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cpp_kernels/vectors.h"

namespace prefold {

// As MLIR spells them. A format's number is its position here.
std::vector<std::string> FloatFormatNames();

int FloatFormatBytes(int format);

// Returns false if the format cannot hold some value. `faults`, unless null, then says which.
// A NaN becomes the format's positive quiet NaN.
bool NarrowFloats(int format, const Byte* from, int from_bytes, int64_t count, Byte* to, Byte* faults);

void WidenFloats(int format, const Byte* from, int64_t count, Byte* to_f32);

// For compiled code. -1 if the format cannot hold the value.
int64_t NarrowFloat(int32_t format, double value);
double WidenFloat(int32_t format, int64_t bits);

}  // namespace prefold
