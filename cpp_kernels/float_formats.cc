#include "cpp_kernels/float_formats.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "cpp_kernels/isa.h"

// The loops have no branches, so that the compiler vectorises them.
namespace prefold {
namespace {

constexpr int32_t kNone = -1;

// Codes are without the sign, apart from the NaN that takes the place of negative zero.
struct Format {
  const char* name;
  int exponent_bits, mantissa_bits, bias;
  int32_t largest, infinity, nan;

  int32_t sign() const { return 1 << (exponent_bits + mantissa_bits); }
};

// Add a format at the end, since the first two are known by position. It needs a sign bit, and at most 16 bits.
constexpr Format kFormats[] = {
    {"bf16", 8, 7, 127, 0x7F7F, 0x7F80, 0x7FC0}, {"f8E8M0FNU", 8, 0, 127, 0xFE, kNone, 0xFF},
    {"f16", 5, 10, 15, 0x7BFF, 0x7C00, 0x7E00},  {"f8E5M2", 5, 2, 15, 0x7B, 0x7C, 0x7E},
    {"f8E4M3", 4, 3, 7, 0x77, 0x78, 0x7C},       {"f8E3M4", 3, 4, 3, 0x6F, 0x70, 0x78},
    {"f8E4M3FN", 4, 3, 7, 0x7E, kNone, 0x7F},    {"f8E5M2FNUZ", 5, 2, 16, 0x7F, kNone, 0x80},
    {"f8E4M3FNUZ", 4, 3, 8, 0x7F, kNone, 0x80},  {"f8E4M3B11FNUZ", 4, 3, 11, 0x7F, kNone, 0x80},
    {"f6E2M3FN", 2, 3, 1, 0x1F, kNone, kNone},   {"f6E3M2FN", 3, 2, 3, 0x1F, kNone, kNone},
    {"f4E2M1FN", 2, 1, 1, 0x7, kNone, kNone},
};
// bf16 is the top half of an f32. E8M0 has no sign, no zero and no denormals.
constexpr int kBf16 = 0, kE8M0 = 1;

template <class To, class From>
inline To BitCast(From value) {
  To result;
  std::memcpy(&result, &value, sizeof result);
  return result;
}

// The compiler would turn `?:` into a branch around any float arithmetic that feeds it.
template <class Bits>
inline Bits Blend(bool condition, Bits when_true, Bits when_false) {
  return (when_true & -Bits{condition}) | (when_false & ~-Bits{condition});
}

template <class Float>
struct Encoder {
  using Bits = std::make_signed_t<Unsigned<sizeof(Float)>>;
  static constexpr int kMantissa = std::numeric_limits<Float>::digits - 1;
  static constexpr Bits kBias = std::numeric_limits<Float>::max_exponent - 1, kInfinity = (2 * kBias + 1) << kMantissa;

  explicit Encoder(const Format& format)
      : f(format),
        shift(kMantissa - f.mantissa_bits),
        smallest_normal((kBias + 1 - f.bias) << kMantissa),
        denormal_magic(smallest_normal + (Bits{shift} << kMantissa)) {}

  Bits operator()(Float value) const {
    const Bits bits = BitCast<Bits>(value), whole = bits & std::numeric_limits<Bits>::max();
    const Bits size = std::min(whole, kInfinity);
    const Bits rounded = (size + (Bits{1} << (shift - 1)) - 1 + (size >> shift & 1)) >> shift;
    // Adding a number whose last place is the format's smallest step makes the hardware round.
    const Bits denormal = BitCast<Bits>(BitCast<Float>(size) + BitCast<Float>(denormal_magic)) - denormal_magic;
    const Bits code = Blend(size < smallest_normal, denormal, rounded - ((kBias - f.bias) << f.mantissa_bits));
    const Bits sign = (bits < 0) & ((code != 0) | (f.nan != f.sign())) ? f.sign() : 0;
    return whole > kInfinity ? f.nan : (code > f.largest ? f.infinity : code) | sign;
  }

  const Format f;
  const int shift;
  const Bits smallest_normal, denormal_magic;
};

// A tie rounds up, since the one significant bit is odd below and above it alike.
int32_t EncodeE8M0(double value) {
  if (std::isnan(value)) return kFormats[kE8M0].nan;
  if (value <= 0 || value >= 0x1.8p127) return kNone;
  int exponent;
  const double fraction = std::frexp(value, &exponent);
  return std::max(0, exponent + 126 + (fraction >= 0.75));
}

inline int32_t EncodeBf16(float value) {
  const auto bits = BitCast<uint32_t>(value);
  return value != value ? kFormats[kBf16].nan : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

struct Decoder {
  explicit Decoder(const Format& format) : f(format), step(std::ldexp(1.0f, 1 - f.bias - f.mantissa_bits)) {}

  float operator()(int32_t bits) const {
    const int32_t code = bits & (f.sign() - 1);
    const int32_t normal = (code << (23 - f.mantissa_bits)) + ((127 - f.bias) << 23);
    const int32_t finite = Blend(code < 1 << f.mantissa_bits, BitCast<int32_t>(code * step), normal);
    const int32_t size = Blend(code == f.infinity, 0x7F800000, finite);
    const bool nan = (bits == f.nan) | ((code > f.largest) & (code != f.infinity));
    return BitCast<float>(Blend(nan, 0x7FC00000, size | Blend((bits & f.sign()) != 0, INT32_MIN, 0)));
  }

  const Format f;
  const float step;
};

inline float DecodeBf16(uint32_t bits) { return BitCast<float>((bits & 0x7FFF) > 0x7F80 ? 0x7FC00000 : bits << 16); }

inline float DecodeE8M0(uint32_t bits) {
  return BitCast<float>(bits == 0xFF ? 0x7FC00000 : bits ? bits << 23 : 1 << 22);
}

// Returns the bitwise or of all results, if they are integers.
template <class From, class To>
struct Map {
  template <int, class Convert>
  static int32_t Run(const Byte* __restrict from, int64_t count, Byte* __restrict to, const Convert convert) {
    int32_t seen = 0;
    for (int64_t i = 0; i < count; ++i) {
      From value;
      Load(value, from + i * sizeof(From));
      const auto result = convert(value);
      if constexpr (std::is_integral_v<To>) seen |= result;
      Store(to + i * sizeof(To), static_cast<To>(result));
    }
    return seen;
  }
};

template <class Float>
bool Narrow(int format, const Byte* from, int64_t count, Byte* to, Byte* faults) {
  const auto with = [&](auto code, auto encode) {
    if (Dispatch<Map<Float, decltype(code)>>(from, count, to, encode) >= 0) return true;
    if (faults) Dispatch<Map<Float, Byte>>(from, count, faults, [=](Float value) { return encode(value) < 0; });
    return false;
  };
  if (format == kE8M0) return with(uint8_t{}, [](Float value) { return EncodeE8M0(value); });
  if (format == kBf16 && sizeof(Float) == 4) return with(uint16_t{}, [](float value) { return EncodeBf16(value); });
  const Encoder<Float> encoder(kFormats[format]);
  return FloatFormatBytes(format) == 2 ? with(uint16_t{}, encoder) : with(uint8_t{}, encoder);
}

}  // namespace

std::vector<std::string> FloatFormatNames() {
  std::vector<std::string> names;
  for (const Format& format : kFormats) names.push_back(format.name);
  return names;
}

int FloatFormatBytes(int format) { return kFormats[format].largest > 0xFF ? 2 : 1; }

bool NarrowFloats(int format, const Byte* from, int from_bytes, int64_t count, Byte* to, Byte* faults) {
  return from_bytes == 4 ? Narrow<float>(format, from, count, to, faults)
                         : Narrow<double>(format, from, count, to, faults);
}

void WidenFloats(int format, const Byte* from, int64_t count, Byte* to) {
  if (format == kBf16) {
    Dispatch<Map<uint16_t, float>>(from, count, to, [](uint16_t bits) { return DecodeBf16(bits); });
  } else if (format == kE8M0) {
    Dispatch<Map<uint8_t, float>>(from, count, to, [](uint8_t bits) { return DecodeE8M0(bits); });
  } else if (FloatFormatBytes(format) == 2) {
    Dispatch<Map<uint16_t, float>>(from, count, to, Decoder(kFormats[format]));
  } else {
    Dispatch<Map<uint8_t, float>>(from, count, to, Decoder(kFormats[format]));
  }
}

int64_t NarrowFloat(int32_t format, double value) {
  return format == kE8M0 ? EncodeE8M0(value) : Encoder<double>(kFormats[format])(value);
}

double WidenFloat(int32_t format, int64_t bits) {
  return format == kBf16 ? DecodeBf16(bits) : format == kE8M0 ? DecodeE8M0(bits) : Decoder(kFormats[format])(bits);
}

}  // namespace prefold
