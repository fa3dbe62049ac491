// Copies that work one target row at a time: runs, gathers, repeats and narrow interleavings.
#pragma once

#include "cpp_kernels/copy_plan.h"

namespace prefold {

// Takes any simplified copy.
void CopyRows(const Copy& copy, bool stream);

}  // namespace prefold
