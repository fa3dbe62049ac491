#include "cpp_kernels/hex.h"

#include <algorithm>
#include <atomic>

#include "cpp_kernels/isa.h"
#include "cpp_kernels/parallel.h"

// The loops have no branches or tables, so that the compiler vectorises them.
namespace prefold {
namespace {

inline Byte Digit(Byte nibble) { return nibble + (nibble < 10 ? '0' : 'A' - 10); }

inline Byte Nibble(Byte digit) { return (digit & 15) + (digit > '9' ? 9 : 0); }

inline Byte IsStray(Byte c) { return (static_cast<Byte>(c - '0') > 9) & (static_cast<Byte>((c | 32) - 'a') > 5); }

struct Encode {
  template <int>
  static void Run(const Byte* __restrict data, int64_t bytes, Byte* __restrict digits) {
    for (int64_t i = 0; i < bytes; ++i) {
      digits[2 * i] = Digit(data[i] >> 4);
      digits[2 * i + 1] = Digit(data[i] & 15);
    }
  }
};

struct Decode {
  template <int>
  static bool Run(const Byte* __restrict digits, int64_t bytes, Byte* __restrict data) {
    Byte stray = 0;
    for (int64_t i = 0; i < bytes; ++i) {
      const Byte high = digits[2 * i], low = digits[2 * i + 1];
      stray |= IsStray(high) | IsStray(low);
      data[i] = Nibble(high) << 4 | Nibble(low);
    }
    return !stray;
  }
};

struct CountDigits {
  template <int>
  static int64_t Run(const Byte* text, int64_t size) {
    constexpr int64_t kBlock = 1024;
    int64_t at = 0;
    for (; at + kBlock <= size; at += kBlock) {
      Byte stray = 0;
      for (int64_t i = 0; i < kBlock; ++i) stray |= IsStray(text[at + i]);
      if (stray) break;
    }
    return std::find_if(text + at, text + size, IsStray) - text;
  }
};

}  // namespace

void EncodeHex(const Byte* data, int64_t bytes, Byte* digits, int jobs) {
  ParallelFor(bytes, bytes, jobs,
              [=](int64_t begin, int64_t end) { Dispatch<Encode>(data + begin, end - begin, digits + 2 * begin); });
}

bool DecodeHex(const Byte* digits, int64_t bytes, Byte* data, int jobs) {
  std::atomic<bool> valid{true};
  ParallelFor(bytes, bytes, jobs, [&](int64_t begin, int64_t end) {
    if (!Dispatch<Decode>(digits + 2 * begin, end - begin, data + begin)) valid = false;
  });
  return valid;
}

int64_t CountHexDigits(const Byte* text, int64_t size) { return Dispatch<CountDigits>(text, size); }

}  // namespace prefold
