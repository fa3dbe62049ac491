#include "cpp_kernels/rows.h"

#include <algorithm>
#include <cstdlib>

#include "cpp_kernels/isa.h"

namespace prefold {
namespace {

// A copy as a batch of planes. `across` is the axis along which the source is densest, apart from the row itself.
struct Planes {
  const Byte* from;
  Byte* to;
  int64_t item;
  Axes batch;
  Axis across, row;
  bool stream;
};

Planes AsPlanes(const Copy& copy, bool stream) {
  Axes axes = copy.axes;
  while (axes.size() < 2) axes.insert(axes.begin(), Axis{1, 0, 0});
  const Axis row = axes.back();
  axes.pop_back();
  auto across = std::min_element(axes.begin(), axes.end(),
                                 [](const Axis& a, const Axis& b) { return std::abs(a.from) < std::abs(b.from); });
  // Leaving the target's order pays only if it reuses source lines.
  if (std::abs(across->from) >= std::min(std::abs(row.from), kCacheLine * 4)) across = axes.end() - 1;
  const Axis chosen = *across;
  axes.erase(across);
  return {copy.from, copy.to, copy.item, axes, chosen, row, stream};
}

// Calls copy_row(to, from, count) for every row, in pieces whose source lines stay cached from one row to the next.
template <class CopyRow>
inline void ForEachRow(const Planes& p, const CopyRow& copy_row) {
  const Axis across = p.across, row = p.row;
  const bool reuses_lines = across.size > 1 && std::abs(across.from) < std::abs(row.from);
  const int64_t piece = reuses_lines ? std::max<int64_t>(32, 16384 / std::abs(row.from)) : row.size;
  const int64_t band = reuses_lines ? 256 : across.size;
  Cursor plane(p.batch);
  do {
    for (int64_t first = 0; first < across.size; first += band)
      for (int64_t at = 0; at < row.size; at += piece)
        for (int64_t i = first; i < std::min(first + band, across.size); ++i)
          copy_row(p.to + plane.to + i * across.to + at * row.to, p.from + plane.from + i * across.from + at * row.from,
                   std::min(piece, row.size - at));
  } while (plane.Advance());
}

struct Runs {
  template <int kWidth>
  static void Run(const Planes& p) {
    const int64_t item = p.item;
    const Axis row = p.row;
    const bool stream = p.stream && item >= 16 * kCacheLine;
    ForEachRow(p, [=](Byte* to, const Byte* from, int64_t count) {
      for (; count--; to += row.to, from += row.from) {
        if (stream) {
          StreamRun<kWidth>(to, from, item);
        } else {
          CopyRun<kWidth>(to, from, item);
        }
      }
    });
  }
};

// With constant steps, the compiler turns these loops into vector shuffles.
template <int kItem, class FromStep, class ToStep>
inline void CopyElements(Byte* __restrict to, const Byte* __restrict from, int64_t count, FromStep from_step,
                         ToStep to_step) {
  for (int64_t i = 0; i < count; ++i) {
    Unsigned<kItem> value;
    Load(value, from + i * from_step);
    Store(to + i * to_step, value);
  }
}

template <int kItem, int kWays>
inline void InterleaveElements(Byte* __restrict to, const Byte* __restrict from, int64_t count, int64_t pitch) {
  for (int64_t i = 0; i < count; ++i) {
#pragma GCC unroll 4
    for (int way = 0; way < kWays; ++way) {
      Unsigned<kItem> value;
      Load(value, from + way * pitch + i * kItem);
      Store(to + (i * kWays + way) * kItem, value);
    }
  }
}

template <int kItem>
struct Elements {
  template <int kWidth>
  static void Run(const Planes& p) {
    const Axis across = p.across, row = p.row;
    const auto with_steps = [&](auto from_step, auto to_step) {
      ForEachRow(p, [=](Byte* to, const Byte* from, int64_t count) {
        CopyElements<kItem>(to, from, count, from_step, to_step);
      });
    };
    const auto interleave = [&](auto ways) {
      const auto with_count = [&](auto count) {
        Cursor plane(p.batch);
        do {
          InterleaveElements<kItem, decltype(ways)::value>(p.to + plane.to, p.from + plane.from, count, row.from);
        } while (plane.Advance());
      };
      // The tiles of dot-product instructions are too short for a loop of unknown length.
      if (kItem > 2 || !WithConstant<8, 16, 32>(across.size, with_count)) with_count(across.size);
    };
    const auto gather = [&](auto from_step) { with_steps(from_step, std::integral_constant<int, kItem>()); };
    if (row.to == kItem) {
      if (across.from == kItem && across.to == row.size * kItem && WithConstant<2, 3, 4>(row.size, interleave)) return;
      if (WithConstant<-kItem, 0, 2 * kItem, 3 * kItem, 4 * kItem>(row.from, gather)) return;
    }
    with_steps(row.from, row.to);
  }
};

}  // namespace

void CopyRows(const Copy& copy, bool stream) {
  const Planes planes = AsPlanes(copy, stream);
  if (!WithItemSize(copy.item, [&](auto item) { Dispatch<Elements<item>>(planes); })) Dispatch<Runs>(planes);
}

}  // namespace prefold
