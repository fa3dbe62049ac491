#include "cpp_kernels/copy_plan.h"

#include <algorithm>

namespace prefold {

int64_t Count(const Axes& axes) {
  int64_t count = 1;
  for (const Axis& axis : axes) count *= axis.size;
  return count;
}

Copy Simplify(Copy copy) {
  Axes sorted;
  for (Axis axis : copy.axes) {
    if (axis.size == 1) continue;
    if (axis.to < 0) {
      copy.from += (axis.size - 1) * axis.from;
      copy.to += (axis.size - 1) * axis.to;
      axis = {axis.size, -axis.from, -axis.to};
    }
    sorted.push_back(axis);
  }
  std::sort(sorted.begin(), sorted.end(), [](const Axis& a, const Axis& b) { return a.to > b.to; });

  Axes& merged = copy.axes;
  merged.clear();
  for (const Axis& axis : sorted) {
    if (!merged.empty() && merged.back().from == axis.size * axis.from && merged.back().to == axis.size * axis.to) {
      merged.back() = {merged.back().size * axis.size, axis.from, axis.to};
    } else {
      merged.push_back(axis);
    }
  }
  if (!merged.empty() && merged.back().from == copy.item && merged.back().to == copy.item) {
    copy.item *= merged.back().size;
    merged.pop_back();
  }
  return copy;
}

}  // namespace prefold
