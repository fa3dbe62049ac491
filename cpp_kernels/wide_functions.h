// The functions that all others are built from, to about 70 bits, for finite arguments.
#pragma once

#include "cpp_kernels/double_double.h"

namespace prefold {

constexpr Wide kLn2{0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};
constexpr Wide kHalfPi{0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54};

// mantissa * 2^exponent, which may be out of a double's range.
struct Exponential {
  Wide mantissa;
  int exponent;

  double Times(Wide factor) const { return std::ldexp((mantissa * factor).hi, exponent); }
};

Exponential Exp(Wide x);
Wide Expm1(Wide x);  // for x < 600
Wide Log(Wide x);
Wide Log1p(Wide x);

struct Pair {
  Wide odd, even;
};

Pair SinCos(Wide x);
Pair SinhCosh(double x);  // for |x| < 600
Wide Atan2(Wide y, Wide x);

}  // namespace prefold
