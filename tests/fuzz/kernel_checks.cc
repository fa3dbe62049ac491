#include "tests/fuzz/kernel_checks.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>

#include "cpp_kernels/casts.h"
#include "cpp_kernels/contraction.h"
#include "cpp_kernels/float_formats.h"
#include "cpp_kernels/functions.h"
#include "cpp_kernels/hex.h"
#include "cpp_kernels/isa.h"
#include "cpp_kernels/strided_copy.h"

#define CHECK(condition) \
  ((condition) || (std::fprintf(stderr, "line %d: %s\n", __LINE__, #condition), std::abort(), false))

namespace prefold {
namespace {

// The fuzzer's bytes, and then pseudo-random ones.
class Choices {
 public:
  Choices(const uint8_t* data, size_t size) : next_(data), end_(data + size), random_(size + 1) {}

  uint8_t NextByte() { return next_ < end_ ? *next_++ : random_() >> 8; }
  int64_t Below(int64_t limit) {
    const int64_t low = NextByte();
    return (limit > 256 ? low | NextByte() << 8 : low) % limit;
  }

 private:
  const uint8_t *next_, *end_;
  std::minstd_rand random_;
};

// One end touches a page that faults, so a byte too many shows without a sanitizer too.
class Buffer {
 public:
  Buffer(Choices& choices, int64_t size, bool filled = true) {
    const int64_t page = sysconf(_SC_PAGESIZE), inner = (size / page + 1) * page;
    length_ = inner + 2 * page;
    base_ = static_cast<Byte*>(mmap(nullptr, length_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    CHECK(mprotect(base_ + page, inner, PROT_READ | PROT_WRITE) == 0);
    data = base_ + page + (choices.Below(4) ? inner - size : 0);
    for (int64_t at = 0; filled && at < size; ++at) data[at] = choices.NextByte();
  }
  Buffer(const Buffer&) = delete;
  ~Buffer() { munmap(base_, length_); }

  uint64_t Bits(int64_t index, int item) const {
    uint64_t bits = 0;
    return std::memcpy(&bits, data + index * item, item), bits;
  }

  double Real(int64_t index, int item) const {
    float narrow;
    double wide;
    return item == 4 ? (Load(narrow, data + 4 * index), narrow) : (Load(wide, data + 8 * index), wide);
  }

  Byte* data;

 private:
  Byte* base_;
  int64_t length_;
};

uint64_t digest = 0;

void Digest(double value) {
  uint64_t bits = 0;
  if (!std::isnan(value)) std::memcpy(&bits, &value, sizeof bits);  // callers replace every NaN
  if (CurrentIsa() == Isa::kBaseline) digest = (digest ^ bits ^ bits >> 32) * 1099511628211u;
}

void CheckCopy(Choices& choices) {
  const int64_t item = choices.Below(8) ? 1 << choices.Below(5) : 1 + choices.Below(24), rank = choices.Below(5);
  Axes axes(rank);
  int64_t source_bytes = item, start = 0, stride = item, target_bytes = item;
  for (Axis& axis : axes) {
    axis.size = 1 + choices.Below(choices.Below(2) ? 6 : rank < 3 ? 150 : 72 / rank);
    axis.from = stride * (choices.Below(3) ? 1 : choices.Below(6));
    source_bytes += (axis.size - 1) * axis.from;
    stride = std::max(stride, axis.size * axis.from);
    if (!choices.Below(8)) start += (axis.size - 1) * axis.from, axis.from = -axis.from;
  }
  if (source_bytes > 1 << 18) return;
  for (int64_t axis = rank; axis > 1; --axis) std::swap(axes[axis - 1], axes[choices.Below(axis)]);
  for (int64_t axis = rank; axis--; target_bytes *= axes[axis].size) axes[axis].to = target_bytes;

  const Buffer target(choices, target_bytes, false), source(choices, source_bytes);
  StridedCopy({source.data + start, target.data, item, axes}, 1);
  for (int64_t at = 0; at < target_bytes; at += item) {
    int64_t from = start;
    for (const Axis& axis : axes) from += at / axis.to % axis.size * axis.from;
    CHECK(std::memcmp(source.data + from, target.data + at, item) == 0);
  }
}

void CheckHex(Choices& choices) {
  const int64_t size = choices.Below(600), place = choices.Below(2 * size + 1);
  const Byte intruder = choices.NextByte();
  const Buffer digits(choices, 2 * size, false), decoded(choices, size, false), data(choices, size);
  EncodeHex(data.data, size, digits.data, 1);
  for (int64_t i = 0; i < 2 * size; ++i) {
    CHECK(digits.data[i] == "0123456789ABCDEF"[data.data[i / 2] >> (i % 2 ? 0 : 4) & 15]);
    if (choices.Below(2)) digits.data[i] = std::tolower(digits.data[i]);
  }
  CHECK(DecodeHex(digits.data, size, decoded.data, 1) && std::memcmp(data.data, decoded.data, size) == 0);
  if (place < 2 * size) digits.data[place] = intruder;
  const int64_t count = std::isxdigit(intruder) ? 2 * size : place;
  CHECK(CountHexDigits(digits.data, 2 * size) == count);
  CHECK(DecodeHex(digits.data, size, decoded.data, 1) == (count == 2 * size));
}

void CheckFloatFormats(Choices& choices) {
  const int format = choices.Below(FloatFormatNames().size()), small = FloatFormatBytes(format);
  const int64_t item = 4 << choices.Below(2), count = choices.Below(200);
  const Buffer codes(choices, count * small, false), faults(choices, count, false), back(choices, 4 * count, false);
  const Buffer source(choices, count * item);
  const bool all_fit = NarrowFloats(format, source.data, item, count, codes.data, faults.data);
  WidenFloats(format, codes.data, count, back.data);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t code = NarrowFloat(format, source.Real(i, item));
    CHECK((code < 0) == (!all_fit && faults.data[i]));
    if (code < 0) continue;
    const double wide = WidenFloat(format, code);
    CHECK(codes.Bits(i, small) == static_cast<uint64_t>(code) && NarrowFloat(format, wide) == code);
    CHECK(back.Real(i, 4) == wide || (std::isnan(wide) && std::isnan(back.Real(i, 4))));
    Digest(wide);
  }
}

void CheckTruncation(Choices& choices) {
  const int item = 4 << choices.Below(2), to_item = 1 << choices.Below(4), bits = 1 + choices.Below(8 * to_item);
  const int64_t is_signed = choices.Below(2), count = choices.Below(200);
  const Buffer to(choices, count * to_item, false), faults(choices, count, false), from(choices, count * item);
  const bool all_fit = FloatsToIntegers(from.data, item, count, to.data, to_item, bits, is_signed, faults.data);
  for (int64_t i = 0; i < count; ++i) {
    const double whole = std::trunc(from.Real(i, item)), limit = std::ldexp(1.0, bits - is_signed);
    const bool fits = whole < limit && whole >= (is_signed ? -limit : 0);
    CHECK(fits == (all_fit || !faults.data[i]));
    if (!fits) continue;
    const uint64_t expected = whole < 0 ? static_cast<int64_t>(whole) : static_cast<uint64_t>(whole);
    CHECK(to.Bits(i, to_item) == (expected & ~uint64_t{0} >> (64 - bits)));
  }
}

void CheckSelect(Choices& choices) {
  const int64_t item = 1 << choices.Below(4), count = choices.Below(200);
  const bool one_true = choices.Below(2), one_false = choices.Below(2);
  const Buffer to(choices, count * item, false), condition(choices, count);
  const Buffer yes(choices, (one_true ? 1 : count) * item), no(choices, (one_false ? 1 : count) * item);
  for (int64_t i = 0; i < count; ++i) condition.data[i] &= 1;
  Select(condition.data, yes.data, one_true, no.data, one_false, item, count, to.data);
  for (int64_t i = 0; i < count; ++i)
    CHECK(to.Bits(i, item) ==
          (condition.data[i] ? yes.Bits(one_true ? 0 : i, item) : no.Bits(one_false ? 0 : i, item)));
}

void CheckExtremeAndNans(Choices& choices) {
  const int64_t item = 4 << choices.Below(2), count = choices.Below(200);
  const bool one = choices.Below(2), larger = choices.Below(2), skip_nan = choices.Below(2);
  const uint64_t quiet = item == 4 ? 0x7FC00000 : 0x7FF8000000000000;
  const Buffer to(choices, count * item, false), left(choices, count * item), right(choices, (one ? 1 : count) * item);
  Extreme(left.data, right.data, one, item, count, larger, skip_nan, to.data);
  CanonicaliseNans(left.data, item, count);
  for (int64_t i = 0; i < count; ++i) {
    const double a = left.Real(i, item), b = right.Real(one ? 0 : i, item);
    CHECK(!std::isnan(a) || left.Bits(i, item) == quiet);
    const bool is_below = a < b || (a == b && std::signbit(a));
    const bool takes_left = std::isnan(a) || std::isnan(b) ? std::isnan(a) != skip_nan : is_below != larger;
    const uint64_t chosen = takes_left ? left.Bits(i, item) : right.Bits(one ? 0 : i, item);
    CHECK(to.Bits(i, item) == (std::isnan(takes_left ? a : b) ? quiet : chosen));
  }
}

void CheckBitPacking(Choices& choices) {
  const int64_t bits = 1 << choices.Below(3), each = 8 / bits, bytes = choices.Below(200);
  const Buffer elements(choices, bytes * each, false), again(choices, bytes, false), packed(choices, bytes);
  UnpackBits(packed.data, bits, bytes, elements.data);
  for (int64_t i = 0; i < bytes * each; ++i)
    CHECK(elements.data[i] == (packed.data[i / each] >> i % each * bits) % (1 << bits));
  PackBits(elements.data, bits, bytes, again.data);
  CHECK(std::memcmp(packed.data, again.data, bytes) == 0);
}

template <class T, Arithmetic kArithmetic>
void CheckMatmul(Choices& choices) {
  const int64_t item = sizeof(T), rows = 2 + choices.Below(9), columns = 2 + choices.Below(70);
  const int64_t depth = 2 + choices.Below(9), turned = choices.Below(2);
  const int64_t down = turned ? item : columns * item, across = turned ? depth * item : item;
  const Buffer sums(choices, rows * columns * item, false);
  const Buffer left(choices, rows * depth * item), right(choices, depth * columns * item);
  Contract({left.data, right.data, sums.data, {{depth, item, down}}, {{rows, depth * item, 0}, {columns, 0, across}}},
           kArithmetic);
  for (int64_t at = 0; at < rows * columns; ++at) {
    T expected = 0, got, a, b;
    for (int64_t k = 0; k < depth; ++k, expected += a * b)
      Load(a, left.data + (at / columns * depth + k) * item), Load(b, right.data + k * down + at % columns * across);
    Load(got, sums.data + at * item);
    CHECK(got == expected || (got != got && expected != expected));
  }
}

void CheckFunctions(Choices& choices) {
  const int real = choices.Below(RealFunctionNames().size()), complex = choices.Below(ComplexFunctionNames().size());
  const int narrow = choices.Below(2), item = narrow || choices.Below(2) ? 4 : 8, is_moderate = choices.Below(2);
  const Buffer arguments(choices, 4 * item);
  double x[4];
  for (int i = 0; i < 4; ++i)
    x[i] = is_moderate ? static_cast<int32_t>(arguments.Bits(i, 4)) / 0x1p28 : arguments.Real(i, item);
  const double result = RealFunction(real, narrow, x[0], x[1], x[2]);
  Digest(narrow ? static_cast<float>(result) : result);
  // Infinities, overflow and the sign of a zero are left to the C library.
  const bool is_portable = is_moderate && (x[0] != 0 || x[1] != 0) && (x[2] != 0 || x[3] != 0);
  ComplexFunction(complex, x, x + 2);
  if (is_portable) Digest(x[0] + 0.0), Digest(x[1] + 0.0);
}

constexpr void (*kChecks[])(Choices&) = {CheckCopy,
                                         CheckCopy,
                                         CheckCopy,
                                         CheckHex,
                                         CheckFloatFormats,
                                         CheckTruncation,
                                         CheckSelect,
                                         CheckExtremeAndNans,
                                         CheckBitPacking,
                                         CheckFunctions,
                                         CheckFunctions,
                                         CheckFunctions,
                                         CheckMatmul<float, Arithmetic::kF32>,
                                         CheckMatmul<double, Arithmetic::kF64>,
                                         CheckMatmul<uint32_t, Arithmetic::kI32>,
                                         CheckMatmul<uint64_t, Arithmetic::kI64>};

}  // namespace

uint64_t ResultDigest() { return digest; }

}  // namespace prefold

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  for (const std::string& isa : prefold::SupportedIsas()) {
    prefold::UseIsa(isa);
    prefold::Choices choices(data, size);
    prefold::kChecks[choices.Below(std::size(prefold::kChecks))](choices);
  }
  return 0;
}
