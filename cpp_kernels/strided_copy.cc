#include "cpp_kernels/strided_copy.h"

#include <algorithm>

#include "cpp_kernels/parallel.h"
#include "cpp_kernels/rows.h"
#include "cpp_kernels/transpose.h"

namespace prefold {

void StridedCopy(const Copy& copy, int jobs) {
  const int64_t bytes = Count(copy.axes) * copy.item;
  if (bytes == 0) return;
  Copy whole = Simplify(copy);
  if (whole.axes.empty()) whole = {whole.from, whole.to, 1, {{bytes, 1, 1}}};

  // Threads share the outermost axis that is long enough to split evenly, or else the longest.
  const auto usable = [&](const Axis& axis) { return std::min<int64_t>(axis.size, int64_t{8} * jobs); };
  const size_t shared = std::max_element(whole.axes.begin(), whole.axes.end(),
                                         [&](const Axis& a, const Axis& b) { return usable(a) < usable(b); }) -
                        whole.axes.begin();
  const bool stream = bytes >= kStreamingBytes;
  ParallelFor(whole.axes[shared].size, bytes, jobs, [&](int64_t begin, int64_t end) {
    Copy part = whole;
    part.from += begin * part.axes[shared].from;
    part.to += begin * part.axes[shared].to;
    part.axes[shared].size = end - begin;
    part = Simplify(part);
    if (part.axes.empty()) {
      std::memcpy(part.to, part.from, part.item);
    } else if (!TryTranspose(part, stream)) {
      CopyRows(part, stream);
    }
    if (stream) FinishStreaming();
  });
}

void CopyMemref(int64_t item, const UnrankedMemref* source, const UnrankedMemref* target) {
  const int64_t rank = source->rank, *from = source->descriptor, *to = target->descriptor;
  Copy copy{
      reinterpret_cast<const Byte*>(from[1]) + from[2] * item, reinterpret_cast<Byte*>(to[1]) + to[2] * item, item, {}};
  for (int64_t axis = 3; axis < 3 + rank; ++axis)
    copy.axes.push_back({from[axis], from[axis + rank] * item, to[axis + rank] * item});
  StridedCopy(copy, 1);
}

}  // namespace prefold
