// Hexadecimal text, as MLIR writes blobs: two digits a byte, the high one first.
#pragma once

#include <cstdint>

#include "cpp_kernels/vectors.h"

namespace prefold {

// Writes 2 * `bytes` upper-case digits.
void EncodeHex(const Byte* data, int64_t bytes, Byte* digits, int jobs);

// Reads 2 * `bytes` digits of either case. Returns false if a character is no digit.
bool DecodeHex(const Byte* digits, int64_t bytes, Byte* data, int jobs);

// The number of digits before the first other character.
int64_t CountHexDigits(const Byte* text, int64_t size);

}  // namespace prefold
