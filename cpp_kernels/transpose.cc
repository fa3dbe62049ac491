#include "cpp_kernels/transpose.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "cpp_kernels/isa.h"

namespace prefold {
namespace {

// A batch of matrices. Each side may span several axes, so that short ones, such as a filter's 3x3, still fill vectors.
struct Transposition {
  const Byte* from;
  const Byte* from_end;  // vector loads may run past a row, but not past this
  Byte* to;
  Axes batch;
  Axes rows;     // contiguous in the target
  Axes columns;  // evenly spaced in the source
  int64_t step;  // that spacing, in elements; the elements between are staged too, and dropped
  bool stream;
};

// Interleaves the low or high halves of each group of kGroup units, where a unit is kUnit scalars.
template <int kUnit, int kGroup, int kHigh, class V, size_t... kAt>
inline void Interleave(V& result, const V& a, const V& b, std::index_sequence<kAt...>) {
  constexpr size_t kSpan = kUnit * kGroup;
  result = __builtin_shufflevector(a, b,
                                   (kAt / kSpan * kSpan + (kAt % kSpan / kUnit / 2 + kHigh * kGroup / 2) * kUnit +
                                    kAt % kUnit + kAt / kUnit % 2 * sizeof...(kAt))...);
}

// Transposes the square of kGroup by kGroup units that lies in each group of these vectors.
template <int kUnit, int kGroup, class V>
inline void TransposeGroups(V (&v)[kGroup]) {
  if constexpr (kGroup > 1) {
    constexpr auto kScalars = std::make_index_sequence<sizeof(V) / sizeof(v[0][0])>();
#pragma GCC unroll 4
    for (int round = 1; round < kGroup; round *= 2) {
      V next[kGroup];
#pragma GCC unroll 8
      for (int i = 0; i < kGroup / 2; ++i) {
        Interleave<kUnit, kGroup, 0>(next[2 * i], v[i], v[i + kGroup / 2], kScalars);
        Interleave<kUnit, kGroup, 1>(next[2 * i + 1], v[i], v[i + kGroup / 2], kScalars);
      }
#pragma GCC unroll 16
      for (int i = 0; i < kGroup; ++i) v[i] = next[i];
    }
  }
}

// Transposes a square that is one vector wide: first within 16-byte lanes, where shuffles are cheap, then the lanes.
template <int kItem, int kWidth, class Row, class Column>
inline void TransposeTile(const Row& row, const Column& column) {
  constexpr int kPerLane = 16 / kItem, kLanes = kWidth / 16;
  using Words = Vector<uint64_t, kWidth>;
  Words lanes[kPerLane][kLanes];
#pragma GCC unroll 4
  for (int lane = 0; lane < kLanes; ++lane) {
    Vector<Unsigned<std::min(kItem, 8)>, kWidth> v[kPerLane];
#pragma GCC unroll 16
    for (int i = 0; i < kPerLane; ++i) Load(v[i], row(lane * kPerLane + i));
    TransposeGroups<1>(v);
#pragma GCC unroll 16
    for (int i = 0; i < kPerLane; ++i) lanes[i][lane] = reinterpret_cast<Words>(v[i]);
  }
#pragma GCC unroll 16
  for (int i = 0; i < kPerLane; ++i) {
    TransposeGroups<2>(lanes[i]);
#pragma GCC unroll 4
    for (int lane = 0; lane < kLanes; ++lane) Store(column(lane * kPerLane + i), lanes[i][lane]);
  }
}

// Blocks pass through a staging buffer in the L2 cache. Both sides of memory then see long sequential runs,
// and power-of-two strides cannot collide in the cache.
constexpr int64_t kTargetRun = 1024, kMostColumns = 768, kStagePitch = kTargetRun + kCacheLine;

// Past these limits, most of each tile would be padding.
constexpr int64_t kNarrowestMatrix = 5, kLongestStep = 4;

struct alignas(kCacheLine) Stage {
  Byte bytes[(kMostColumns + kCacheLine) * kStagePitch];
};

// The part of one matrix that is staged at a time.
struct Block {
  const Byte* from;
  const int64_t* row_offsets;
  int64_t rows, columns;
  Byte* stage;
  int64_t pitch;  // between staged columns
};

template <int kItem, int kWidth>
inline void StageBlock(const Block& b, const Byte* from_end) {
  constexpr int kSide = kWidth / kItem;
  const int64_t lines = (b.columns * kItem + kCacheLine - 1) / kCacheLine, pitch = b.pitch;
  for (int64_t band = 0; band < b.rows; band += kSide) {
    // The last band steps back to end with the block. If the block is narrower than a band, each staged column
    // spills into the next, which is stored after it.
    const int64_t row = std::max<int64_t>(0, std::min(band, b.rows - kSide));
    const int64_t* offsets = b.row_offsets + row;
    const Byte *from = b.from, *highest = from + *std::max_element(offsets, offsets + kSide);
    int64_t ahead_row = kSide, ahead_line = 0;
    for (int64_t column = 0; column < b.columns; column += kSide) {
      const int64_t at = column * kItem;
      // The hardware cannot follow this many rows at once, so the next band is prefetched, row by row.
      for (int i = 0; i < kSide && at % kCacheLine == 0 && band + kSide < b.rows; ++i) {
        __builtin_prefetch(from + offsets[ahead_row] + ahead_line * kCacheLine);
        if (++ahead_line == lines) ahead_line = 0, ++ahead_row;
      }
      Byte* corner = b.stage + column * pitch + row * kItem;
      const auto staged = [=](int i) { return corner + i * pitch; };
      if (from_end - highest >= at + kWidth) {
        TransposeTile<kItem, kWidth>([=](int i) { return from + offsets[i] + at; }, staged);
        continue;
      }
      for (int64_t j = 0; j < std::min<int64_t>(kSide, b.columns - column); ++j)
        for (int i = 0; i < kSide; ++i) std::memcpy(staged(j) + i * kItem, from + offsets[i] + at + j * kItem, kItem);
    }
  }
}

// Uses the widest tile that the matrix fills.
template <int kItem, int kWidth>
inline void StageWithBestTile(const Block& b, const Byte* from_end) {
  if constexpr (kWidth > 16) {
    if (b.rows * kItem < kWidth || 2 * b.columns * kItem <= kWidth)
      return StageWithBestTile<kItem, kWidth / 2>(b, from_end);
  }
  StageBlock<kItem, kWidth>(b, from_end);
}

template <int kWidth>
inline void WriteRun(Byte* to, const Byte* staged, int64_t bytes, const Transposition& t) {
  if (!t.stream) return CopyRun<kWidth>(to, staged, bytes);
  // The ends of a run share their lines with its neighbours, so those lines are read after all.
  const Byte* ahead = to + 4 * t.columns.back().to;
  __builtin_prefetch(ahead, 1);
  __builtin_prefetch(ahead + bytes - 1, 1);
  StreamRun<kWidth>(to, staged, bytes);
}

template <int kItem>
struct Transpose {
  static constexpr int64_t kBlockRows = kTargetRun / kItem, kBlockColumns = kItem == 1 ? kMostColumns : 512;

  template <int kWidth>
  static void Run(const Transposition& t, Stage* stage) {
    const int64_t all_rows = Count(t.rows), all_columns = Count(t.columns);
    // Short columns that follow each other in the target are staged that way too, and leave together.
    const Axis inner = t.columns.back();
    const bool packed = t.step == 1 && all_rows <= kBlockRows && inner.to == all_rows * kItem;
    Cursor matrix(t.batch), source_row(t.rows), target_column(t.columns);
    int64_t row_offsets[kBlockRows + 2 * kWidth], tabled_rows = 0;
    Block b{nullptr, row_offsets, 0, 0, stage->bytes, packed ? inner.to : kStagePitch};
    const int64_t block_columns = packed ? std::max<int64_t>(kBlockColumns, 16384 / b.pitch) : kBlockColumns / t.step;
    do {
      for (int64_t row = 0; row < all_rows; row += b.rows) {
        Byte* to = t.to + matrix.to + row * kItem;
        // A short first block lets the others start on a cache line.
        const int64_t skew = reinterpret_cast<uintptr_t>(to) % kCacheLine / kItem;
        b.rows = all_rows - row <= kBlockRows ? all_rows - row : kBlockRows - skew;
        if (std::exchange(tabled_rows, b.rows) != all_rows) {
          source_row.Seek(row);
          for (int64_t i = 0; i < b.rows; ++i, source_row.Advance()) row_offsets[i] = source_row.from;
          std::fill_n(row_offsets + b.rows, 2 * kWidth, row_offsets[b.rows - 1]);
        }
        for (int64_t column = 0; column < all_columns; column += block_columns) {
          const int64_t columns = std::min(block_columns, all_columns - column);
          b.from = t.from + matrix.from + column * t.step * kItem;
          b.columns = (columns - 1) * t.step + 1;
          StageWithBestTile<kItem, kWidth>(b, t.from_end);
          for (int64_t j = 0, together; j < columns; j += together) {
            together = packed ? std::min(columns - j, target_column.LeftInRow()) : 1;
            WriteRun<kWidth>(to + target_column.to, b.stage + j * t.step * b.pitch, together * b.rows * kItem, t);
            target_column.Advance(together);
          }
        }
      }
    } while (matrix.Advance());
  }
};

// Moves the axis that continues `group` evenly, on the side that `stride` names, out of `axes`.
bool Extend(Axes& group, int64_t Axis::* stride, int64_t spacing, Axes& axes) {
  const int64_t next = Count(group) * spacing;
  const auto found = std::find_if(axes.begin(), axes.end(), [&](const Axis& axis) { return axis.*stride == next; });
  if (found == axes.end()) return false;
  group.insert(group.begin(), *found);
  axes.erase(found);
  return true;
}

}  // namespace

bool TryTranspose(const Copy& copy, bool stream) {
  Transposition t{copy.from, copy.from + copy.item, copy.to, copy.axes, {}, {}, 1, stream};
  for (const Axis& axis : copy.axes) t.from_end += (axis.size - 1) * std::max<int64_t>(axis.from, 0);
  const auto more_rows = [&] { return Extend(t.rows, &Axis::to, copy.item, t.batch); };
  const auto more_columns = [&] { return Extend(t.columns, &Axis::from, copy.item * t.step, t.batch); };
  if (!more_rows()) return false;
  while (!more_columns())
    if (++t.step > kLongestStep) return false;
  while (Count(t.rows) < Count(t.columns) ? more_rows() || more_columns() : more_columns() || more_rows()) {
  }
  if (std::min(Count(t.rows), Count(t.columns)) < kNarrowestMatrix) return false;

  thread_local const std::unique_ptr<Stage> stage(new Stage());
  return WithItemSize(copy.item, [&](auto item) { Dispatch<Transpose<item>>(t, stage.get()); });
}

}  // namespace prefold
