#include "cpp_kernels/casts.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "cpp_kernels/copy_plan.h"
#include "cpp_kernels/isa.h"

namespace prefold {
namespace {

template <class T>
inline T At(const Byte* data, int64_t i) {
  T value;
  Load(value, data + i * sizeof value);
  return value;
}

// `Through` is a type that the hardware converts to, and that holds every result.
template <class Float, class Through, class To>
struct Truncate {
  template <int>
  static bool Run(const Byte* __restrict from, int64_t count, Byte* __restrict to, int bits, bool is_signed,
                  Byte* __restrict faults) {
    const Float above = std::ldexp(Float{1}, bits - is_signed), lowest = is_signed ? -above : 0;
    const Float below = std::fmin(lowest - 1, std::nextafter(lowest, -above - above));
    const auto fits = [=](Float value) { return (value > below) & (value < above); };
    const To mask = ~uint64_t{0} >> (64 - bits);
    Unsigned<sizeof(Float)> all_fit = 1;
    for (int64_t i = 0; i < count; ++i) {
      const Unsigned<sizeof(Float)> ok = fits(At<Float>(from, i)), kept = At<decltype(+ok)>(from, i) & -ok;
      all_fit &= ok;
      const auto whole = static_cast<Through>(At<Float>(reinterpret_cast<const Byte*>(&kept), 0));
      Store(to + i * sizeof(To), static_cast<To>(whole & mask));
    }
    for (int64_t i = 0; !all_fit && faults && i < count; ++i) faults[i] = !fits(At<Float>(from, i));
    return all_fit;
  }
};

template <class Float>
struct Canonicalise {
  template <int>
  static void Run(Byte* data, int64_t count) {
    Unsigned<sizeof(Float)> any = 0;
    for (int64_t i = 0; i < count; ++i) any |= At<Float>(data, i) != At<Float>(data, i);
    for (int64_t i = 0; any && i < count; ++i)
      if (std::isnan(At<Float>(data, i))) Store(data + i * sizeof(Float), std::numeric_limits<Float>::quiet_NaN());
  }
};

template <class T, int kOneTrue, int kOneFalse>
struct Choose {
  template <int>
  static void Run(const Byte* condition, const Byte* yes, const Byte* no, int64_t count, Byte* __restrict to) {
    for (int64_t i = 0; i < count; ++i) {
      const T a = At<T>(yes, kOneTrue ? 0 : i), b = At<T>(no, kOneFalse ? 0 : i), mask = -T{condition[i] != 0};
      Store(to + i * sizeof(T), static_cast<T>((a & mask) | (b & ~mask)));
    }
  }
};

// On the bits, as integers that order like the floats.
template <class Float, int kOneRight>
struct Pick {
  using Bits = std::make_signed_t<Unsigned<sizeof(Float)>>;

  template <int>
  static void Run(const Byte* left, const Byte* right, int64_t count, bool larger, bool skip_nan, Byte* __restrict to) {
    const Float special[] = {std::numeric_limits<Float>::infinity(), std::numeric_limits<Float>::quiet_NaN()};
    const Bits infinity = At<Bits>(reinterpret_cast<const Byte*>(special), 0), size = std::numeric_limits<Bits>::max();
    const Bits nan = At<Bits>(reinterpret_cast<const Byte*>(special), 1), flip = larger ? 0 : -1;
    // A NaN ranks above everything if it spreads, and below everything if it yields.
    const Bits nan_rank = skip_nan ? ~size : size;
    const auto reorder = [=](Bits bits) { return bits ^ (bits >> (8 * sizeof bits - 1) & size); };
    const auto rank = [=](Bits bits) { return (bits & size) > infinity ? nan_rank : reorder(bits) ^ flip; };
    for (int64_t i = 0; i < count; ++i) {
      const Bits best = std::max(rank(At<Bits>(left, i)), rank(At<Bits>(right, kOneRight ? 0 : i)));
      Store(to + i * sizeof best, best == nan_rank ? nan : reorder(best ^ flip));
    }
  }
};

template <int kBits>
struct Pack {
  template <int>
  static void Run(const Byte* __restrict elements, int64_t bytes, Byte* __restrict packed) {
    for (int64_t i = 0; i < bytes; ++i) {
      Byte byte = 0;
      for (int k = 0; k < 8 / kBits; ++k) byte |= (elements[i * (8 / kBits) + k] & ((1 << kBits) - 1)) << k * kBits;
      packed[i] = byte;
    }
  }
};

template <int kBits>
struct Unpack {
  template <int>
  static void Run(const Byte* __restrict packed, int64_t bytes, Byte* __restrict elements) {
    for (int64_t i = 0; i < bytes; ++i)
      for (int k = 0; k < 8 / kBits; ++k) elements[i * (8 / kBits) + k] = packed[i] >> k * kBits & ((1 << kBits) - 1);
  }
};

template <class Use>
void WithFloat(int bytes, const Use& use) {
  bytes == 4 ? use(float{}) : use(double{});
}

}  // namespace

bool FloatsToIntegers(const Byte* from, int from_bytes, int64_t count, Byte* to, int to_bytes, int bits, bool is_signed,
                      Byte* faults) {
  bool all_fit = false;
  WithFloat(from_bytes, [&](auto from_type) {
    WithConstant<1, 2, 4, 8>(to_bytes, [&](auto size) {
      using Float = decltype(from_type);
      using To = Unsigned<size>;
      using Signed = std::conditional_t<size == 8, int64_t, int32_t>;
      using Positive = std::conditional_t<size <= 2, int32_t, To>;
      all_fit = is_signed ? Dispatch<Truncate<Float, Signed, To>>(from, count, to, bits, true, faults)
                          : Dispatch<Truncate<Float, Positive, To>>(from, count, to, bits, false, faults);
    });
  });
  return all_fit;
}

void CanonicaliseNans(Byte* data, int item, int64_t count) {
  WithFloat(item, [&](auto type) { Dispatch<Canonicalise<decltype(type)>>(data, count); });
}

void Select(const Byte* condition, const Byte* when_true, bool one_true, const Byte* when_false, bool one_false,
            int item, int64_t count, Byte* to) {
  WithConstant<1, 2, 4, 8>(item, [&](auto size) {
    WithConstant<0, 1, 2, 3>(one_true + 2 * one_false, [&](auto ones) {
      Dispatch<Choose<Unsigned<decltype(size)::value>, ones % 2, ones / 2>>(condition, when_true, when_false, count,
                                                                            to);
    });
  });
}

void Extreme(const Byte* left, const Byte* right, bool one_right, int item, int64_t count, bool larger, bool skip_nan,
             Byte* to) {
  WithFloat(item, [&](auto type) {
    using Float = decltype(type);
    WithConstant<0, 1>(one_right,
                       [&](auto one) { Dispatch<Pick<Float, one>>(left, right, count, larger, skip_nan, to); });
  });
}

void PackBits(const Byte* elements, int bits, int64_t bytes, Byte* packed) {
  WithConstant<1, 2, 4>(bits, [&](auto width) { Dispatch<Pack<width>>(elements, bytes, packed); });
}

void UnpackBits(const Byte* packed, int bits, int64_t bytes, Byte* elements) {
  WithConstant<1, 2, 4>(bits, [&](auto width) { Dispatch<Unpack<width>>(packed, bytes, elements); });
}

}  // namespace prefold
