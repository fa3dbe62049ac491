// Runs one kernel on arguments that are drawn from arbitrary bytes, and aborts if it differs from a plain loop.
#pragma once

#include <cstddef>
#include <cstdint>

// On every instruction set that the CPU has.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace prefold {

// Of all results so far that have no plain loop to compare with. It must be the same on every CPU.
uint64_t ResultDigest();

}  // namespace prefold
