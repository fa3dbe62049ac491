// Copies an N-dimensional array between any two layouts.
#pragma once

#include "cpp_kernels/copy_plan.h"

namespace prefold {

// The caller has checked the bounds, and that no byte is written twice or both read and written.
void StridedCopy(const Copy& copy, int jobs);

}  // namespace prefold
