#include "cpp_kernels/wide_functions.h"

#include <algorithm>
#include <cstdint>

namespace prefold {
namespace {

// 1 + x * ratio(1) * (1 + x * ratio(2) * (...)). The later terms are too small to need the width.
template <class Ratio>
Wide Series(Wide x, int terms, const Ratio& ratio) {
  constexpr int kWideTerms = 5;
  double tail = 1;
  for (int n = terms; n > kWideTerms; --n) tail = 1 + x.hi * ratio(n).first / ratio(n).second * tail;
  Wide sum = tail;
  for (int n = kWideTerms; n > 0; --n) sum = 1 + x * ratio(n).first / ratio(n).second * sum;
  return sum;
}

using Fraction = std::pair<double, double>;

// For |x| < 0.35.
Wide SmallExpm1(Wide x) {
  return x * Series(x, 19, [](int n) { return Fraction(1, n + 1); });
}

// atanh(x) if `square` is x^2, and atan(x) if it is -x^2, for |x| < 0.2.
Wide InverseTangent(Wide x, Wide square) {
  return x * Series(square, 17, [](int n) { return Fraction(2 * n - 1, 2 * n + 1); });
}

// The bits of 2 / pi, after two words of leading zeros.
constexpr uint64_t kTwoOverPi[] = {0,
                                   0,
                                   0xA2F9836E4E441529,
                                   0xFC2757D1F534DDC0,
                                   0xDB6295993C439041,
                                   0xFE5163ABDEBBC561,
                                   0xB7246E3A424DD2E0,
                                   0x06492EEA09D1921C,
                                   0xFE1DEB1CB129A73E,
                                   0xE88235F52EBB4484,
                                   0xE99C7026B45F7E41,
                                   0x3991D639835339F4,
                                   0x9C845F8BBDF9283B,
                                   0x1FF897FFDE05980F,
                                   0xEF2F118B5A0A6D1F,
                                   0x6D367ECF27CB09B7,
                                   0x4F463F669E5FEA2D,
                                   0x7527BAC7EBE5F17B,
                                   0x3D0739F78A5292EA,
                                   0x6BFB5FB11F8D5D08,
                                   0x56033046FC7B6BAB,
                                   0xF0CFBC209AF4361D};

// For x > 0.5: x less the nearest multiple of pi / 2, and that multiple modulo 4. Exact however large x is,
// because only the bits of 2 / pi that matter modulo 4 are multiplied in.
Wide Reduce(double x, int& quadrant) {
  using Double = unsigned __int128;
  int exponent;
  const auto digits = static_cast<uint64_t>(std::ldexp(std::frexp(x, &exponent), 53));
  const int first = exponent - 53 - 2 + 128;
  const auto word = [&](int n) {
    const uint64_t* at = kTwoOverPi + first / 64 + n;
    return static_cast<uint64_t>((Double{at[0]} << 64 | at[1]) << first % 64 >> 64);
  };
  const Double low = Double{digits} * word(2);
  const Double turns = (Double{digits * word(0)} << 64) + Double{digits} * word(1) + (low >> 64);
  quadrant = static_cast<int>((turns + (Double{1} << 125)) >> 126);
  const Double fraction = turns << 2 | static_cast<uint64_t>(low) >> 62;
  const bool negative = fraction >> 127;
  const Double size = negative ? -fraction : fraction;
  Wide rest;
  for (int shift = 0; shift < 128; shift += 32)
    rest = rest + std::ldexp(static_cast<uint32_t>(size >> shift), shift - 128);
  return (negative ? -rest : rest) * kHalfPi;
}

Pair SinCos(double x) {
  int quadrant = 0;
  const Wide angle = std::fabs(x) < 0.78 ? Wide(std::fabs(x)) : Reduce(std::fabs(x), quadrant);
  const Wide square = -(angle * angle);
  Pair result{angle * Series(square, 12, [](int n) { return Fraction(1, 2 * n * (2 * n + 1)); }),
              Series(square, 12, [](int n) { return Fraction(1, 2 * n * (2 * n - 1)); })};
  for (; quadrant; --quadrant) result = {result.even, -result.odd};
  return {x < 0 ? -result.odd : result.odd, result.even};
}

}  // namespace

Exponential Exp(Wide x) {
  if (std::fabs(x.hi) > 2000) return {1, x.hi > 0 ? 4000 : -4000};
  const double doublings = std::floor(x.hi / kLn2.hi + 0.5);
  return {1 + SmallExpm1(x - kLn2 * doublings), static_cast<int>(doublings)};
}

Wide Expm1(Wide x) {
  if (std::fabs(x.hi) < 0.35) return SmallExpm1(x);
  const Exponential power = Exp(x);
  return Scaled(power.mantissa, power.exponent) - 1;
}

Wide Log(Wide x) {
  int exponent;
  if (std::frexp(x.hi, &exponent) < 0.7071) --exponent;
  return kLn2 * exponent + Log1p(Scaled(x, -exponent) - 1);
}

Wide Log1p(Wide x) {
  if (x.hi < -0.3 || x.hi > 0.42) return Log(1 + x);
  if (std::fabs(x.hi) < 0x1p-200) return x;
  const Wide ratio = x / (2 + x);
  return 2 * InverseTangent(ratio, ratio * ratio);
}

Pair SinCos(Wide x) {
  const Pair a = SinCos(x.hi);
  if (x.lo == 0) return a;
  const Pair b = SinCos(x.lo);
  return {a.odd * b.even + a.even * b.odd, a.even * b.even - a.odd * b.odd};
}

Pair SinhCosh(double x) {
  if (std::fabs(x) < 0x1p-200) return {x, 1};
  const Wide up = Expm1(x), down = Expm1(-x);
  return {(up - down) * 0.5, (up + down) * 0.5 + 1};
}

Wide Atan2(Wide y, Wide x) {
  const bool steep = std::fabs(y.hi) > std::fabs(x.hi);
  const Wide small = Abs(steep ? x : y), large = Abs(steep ? y : x);
  Wide angle = large.hi == 0 ? 0 : small.hi / large.hi;
  if (angle.hi > 0x1p-200) {
    const int exponent = std::ilogb(large.hi);
    Wide slope = Scaled(small, -exponent) / Scaled(large, -exponent);
    for (int halving = 0; halving < 2; ++halving) slope = slope / (1 + Sqrt(1 + slope * slope));
    angle = 4 * InverseTangent(slope, -(slope * slope));
  }
  if (steep) angle = kHalfPi - angle;
  if (std::signbit(x.hi)) angle = 2 * kHalfPi - angle;
  return std::signbit(y.hi) ? -angle : angle;
}

}  // namespace prefold
