// Copies an N-dimensional array between any two layouts.
#pragma once

#include "cpp_kernels/copy_plan.h"

namespace prefold {

// The caller has checked the bounds, and that no byte is written twice or both read and written.
void StridedCopy(const Copy& copy, int jobs);

// How compiled MLIR passes a memref of any rank. The descriptor is two pointers, an offset, the sizes and the strides.
struct UnrankedMemref {
  int64_t rank;
  const int64_t* descriptor;
};

// What compiled MLIR calls for a strided memref.copy. The bindings' wheels do not ship it.
void CopyMemref(int64_t item, const UnrankedMemref* source, const UnrankedMemref* target);

}  // namespace prefold
