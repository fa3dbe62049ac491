// Sums of products in a fixed order, each product and each sum rounded: what a matmul's loops compute.
#pragma once

#include "cpp_kernels/copy_plan.h"

namespace prefold {

enum class Arithmetic { kF32, kF64, kI32, kI64 };

// In each Axis, `from` is the left factor's stride and `to` is the right's.
struct Contraction {
  const Byte *left, *right;
  Byte* sums;  // contiguous over `kept`
  Axes summed, kept;
};

// Adds the products to `sums`, going through `summed` in row-major order.
void Contract(const Contraction& contraction, Arithmetic arithmetic);

}  // namespace prefold
