// Copies in which the source and the target are contiguous along different axes.
#pragma once

#include "cpp_kernels/copy_plan.h"

namespace prefold {

// Takes a simplified copy. Returns false, having done nothing, if it is no transposition of 1 to 16-byte elements.
bool TryTranspose(const Copy& copy, bool stream);

}  // namespace prefold
