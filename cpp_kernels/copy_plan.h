// Reduces a strided copy to the fewest axes, and walks them.
#pragma once

#include <cstdint>
#include <type_traits>
#include <vector>

#include "cpp_kernels/vectors.h"

namespace prefold {

// Strides are in bytes.
struct Axis {
  int64_t size, from, to;
};

// Outermost first.
using Axes = std::vector<Axis>;

struct Copy {
  const Byte* from;
  Byte* to;
  int64_t item;  // bytes per element
  Axes axes;
};

int64_t Count(const Axes& axes);

// The same copy with its axes in the target's order, unit axes dropped, neighbours merged, and a run that
// is contiguous on both sides absorbed into `item`.
Copy Simplify(Copy copy);

// Calls use(size) with `value` as a compile-time constant if it is among kSizes, and says whether it was.
template <int... kSizes, class Use>
bool WithConstant(int64_t value, const Use& use) {
  return ((value == kSizes && (use(std::integral_constant<int, kSizes>()), true)) || ...);
}

template <class Use>
bool WithItemSize(int64_t item, const Use& use) {
  return WithConstant<1, 2, 4, 8, 16>(item, use);
}

// An odometer over some axes that tracks the offsets on both sides.
class Cursor {
 public:
  explicit Cursor(const Axes& axes) : axes_(axes), index_(axes.size()) {}

  void Seek(int64_t position) {
    from = to = 0;
    for (size_t axis = axes_.size(); axis--; position /= axes_[axis].size) {
      index_[axis] = position % axes_[axis].size;
      from += index_[axis] * axes_[axis].from;
      to += index_[axis] * axes_[axis].to;
    }
  }

  int64_t LeftInRow() const { return axes_.back().size - index_.back(); }

  // Takes at most LeftInRow() steps. Returns false once it has wrapped around to the start.
  bool Advance(int64_t steps = 1) {
    for (size_t axis = axes_.size(); axis--; steps = 1) {
      const Axis& a = axes_[axis];
      from += steps * a.from;
      to += steps * a.to;
      if ((index_[axis] += steps) < a.size) return true;
      index_[axis] = 0;
      from -= a.size * a.from;
      to -= a.size * a.to;
    }
    return false;
  }

  int64_t from = 0, to = 0;

 private:
  const Axes& axes_;
  std::vector<int64_t> index_;
};

}  // namespace prefold
