#include "cpp_kernels/contraction.h"

#include <utility>

#include "cpp_kernels/isa.h"

namespace prefold {
namespace {

// Holds kCount values of V in registers while all of the summed axes go by.
template <class T, class V, int kCount, bool kOneLeft>
inline void SumBlock(const Byte* left, const Byte* right, Byte* sums, Cursor& outer, const Axis inner) {
  V total[kCount];
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i) Load(total[i], sums + i * sizeof(V));
  do {
    const Byte *a = left + outer.from, *b = right + outer.to;
    for (int64_t k = 0; k < inner.size; ++k, a += inner.from, b += inner.to) {
#pragma GCC unroll 8
      for (int i = 0; i < kCount; ++i) {
        std::conditional_t<kOneLeft, T, V> x;
        V y;
        Load(x, a + (kOneLeft ? 0 : i * sizeof(V)));
        Load(y, b + i * sizeof(V));
        total[i] += x * y;
      }
    }
  } while (outer.Advance());
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i) Store(sums + i * sizeof(V), total[i]);
}

template <class T>
struct Sums {
  // Takes as many blocks of this size as fit, in every row, before the next block: the right factor stays cached.
  template <class V, int kCount, bool kOneLeft>
  static void Blocks(const Contraction& c, const Axis inner, const Axis row, int64_t& column) {
    constexpr int64_t kLength = kCount * sizeof(V) / sizeof(T);
    Cursor outer(c.summed), rows(c.kept);
    for (; column + kLength <= row.size; column += kLength) {
      Byte* sums = c.sums + column * sizeof(T);
      do {
        SumBlock<T, V, kCount, kOneLeft>(c.left + rows.from + column * row.from, c.right + rows.to + column * row.to,
                                         sums, outer, inner);
        sums += row.size * sizeof(T);
      } while (rows.Advance());
    }
  }

  template <int kWidth>
  static void Run(const Contraction& c, const Axis& inner, const Axis& row) {
    using V = Vector<T, kWidth>;
    int64_t column = 0;
    const auto with_vectors = [&](auto left_stride) {
      Blocks<V, 8, left_stride == 0>(c, inner, row, column);
      Blocks<V, 2, left_stride == 0>(c, inner, row, column);
      Blocks<Vector<T, 16>, 1, left_stride == 0>(c, inner, row, column);
    };
    if (row.to == sizeof(T)) WithConstant<0, sizeof(T)>(row.from, with_vectors);
    Blocks<T, 1, true>(c, inner, row, column);
  }
};

Axis TakeLast(Axes& axes) {
  if (axes.empty()) return {1, 0, 0};
  const Axis last = axes.back();
  axes.pop_back();
  return last;
}

}  // namespace

void Contract(const Contraction& contraction, Arithmetic arithmetic) {
  if (Count(contraction.summed) == 0 || Count(contraction.kept) == 0) return;
  Contraction c = contraction;
  if (!c.kept.empty() && c.kept.back().to == 0) {
    std::swap(c.left, c.right);
    for (Axes* axes : {&c.summed, &c.kept})
      for (Axis& axis : *axes) std::swap(axis.from, axis.to);
  }
  const Axis inner = TakeLast(c.summed), row = TakeLast(c.kept);
  switch (arithmetic) {
    case Arithmetic::kF32:
      return Dispatch<Sums<float>>(c, inner, row);
    case Arithmetic::kF64:
      return Dispatch<Sums<double>>(c, inner, row);
    case Arithmetic::kI32:
      return Dispatch<Sums<uint32_t>>(c, inner, row);
    case Arithmetic::kI64:
      return Dispatch<Sums<uint64_t>>(c, inner, row);
  }
}

}  // namespace prefold
