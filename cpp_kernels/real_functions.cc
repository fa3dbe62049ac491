#include <cstring>

#include "cpp_kernels/functions.h"
#include "cpp_kernels/wide_functions.h"

namespace prefold {
namespace {

constexpr Wide kLn10{0x1.26bb1bbb55516p+1, -0x1.f48ad494ea3e9p-53};
constexpr Wide kInverseRootPi{0x1.20dd750429b6dp-1, 0x1.1ae3a914fed80p-57};
constexpr double kErfSeriesLimit = 2.5;

double Pow(double x, double y) {
  const Wide log = Log(std::fabs(x));
  if (log.hi == 0) return std::pow(x, y);
  const double size = Exp(std::fabs(y) > 0x1p900 ? Wide(y * log.hi) : log * y).Times(1);
  return x < 0 && std::fmod(y, 2) != 0 ? -size : size;
}

// x to the power of the integer high + low, which may have more bits than a double. `high` is even.
double WidePow(double x, double high, double low) {
  const double base = std::fabs(x);
  const bool is_special = !std::isfinite(base) || base == 0 || base == 1;
  const double size = is_special ? std::pow(base, high) : Exp(Log(base) * ExactSum(high, low)).Times(1);
  return std::signbit(x) && std::fmod(low, 2) != 0 ? -size : size;
}

Wide SmallErf(double x) {
  const Wide square = ExactProduct(x, x);
  Wide sum = 1, term = 1;
  for (int n = 1; term.hi > 0x1p-80; ++n) sum = sum + (term = term * square / (n + 0.5));
  const Exponential bell = Exp(-square);
  return Scaled(2 * kInverseRootPi * sum * bell.mantissa * Scaled(x, 200), bell.exponent - 200);
}

// Laplace's continued fraction, for positive x.
double LargeErfc(double x) {
  if (x > 28) return 0;
  double tail = x;
  for (int n = 120; n > 8; --n) tail = x + 0.5 * n / tail;
  Wide fraction = tail;
  for (int n = 8; n > 0; --n) fraction = x + 0.5 * n / fraction;
  return Exp(-ExactProduct(x, x)).Times(kInverseRootPi / fraction);
}

double Erf(double x) {
  return std::fabs(x) < kErfSeriesLimit ? SmallErf(x).hi : std::copysign(1 - LargeErfc(std::fabs(x)), x);
}

double Erfc(double x) {
  return std::fabs(x) < kErfSeriesLimit ? (1 - SmallErf(x)).hi : x > 0 ? LargeErfc(x) : 2 - LargeErfc(-x);
}

double HalfExp(double x) {
  Exponential power = Exp(std::fabs(x));
  --power.exponent;
  return power.Times(1);
}

Wide OtherSide(double x) { return Sqrt((1 - Wide(x)) * (1 + Wide(x))); }

double Asinh(double x) {
  const Wide size = std::fabs(x), square = size * size;
  return std::copysign((size.hi > 0x1p60 ? Log(size) + kLn2 : Log1p(size + square / (1 + Sqrt(1 + square)))).hi, x);
}

double Acosh(double x) {
  return (x > 0x1p60 ? Log(x) + kLn2 : Log1p(Wide(x) - 1 + Sqrt((Wide(x) - 1) * (Wide(x) + 1)))).hi;
}

double Rsqrt(double x) {
  const int half = std::ilogb(x) / 2;
  return std::ldexp((1 / Sqrt(std::ldexp(x, -2 * half))).hi, -half);
}

double Ratio(Pair pair) { return (pair.odd / pair.even).hi; }

// Rounds to odd, so that rounding again gives what rounding the exact sum would.
double StickySum(double a, double b) {
  const Wide sum = ExactSum(a, b);
  int64_t bits;
  std::memcpy(&bits, &sum.hi, sizeof bits);
  return std::isfinite(sum.hi) && sum.lo != 0 && bits % 2 == 0 ? std::nextafter(sum.hi, sum.lo * INFINITY) : sum.hi;
}

struct Function {
  const char* name;
  int arguments;
  double (*platform)(double, double);  // quick, and exact in every special case, but its last bit may vary
  double (*portable)(double, double);  // for finite arguments that are not zero and are in the domain
};

#define PREFOLD_FUNCTION(name, arguments, platform, portable) \
  {name, arguments, [](double x, double y) { return platform; }, [](double x, double y) { return portable; }}
#define PREFOLD_UNARY(name, portable) PREFOLD_FUNCTION(#name, 1, std::name(x), portable)

const Function kFunctions[] = {
    {"fma", 3, nullptr, nullptr},
    PREFOLD_UNARY(acos, Atan2(OtherSide(x), x).hi),
    PREFOLD_UNARY(acosh, Acosh(x)),
    PREFOLD_UNARY(asin, Atan2(x, OtherSide(x)).hi),
    PREFOLD_UNARY(asinh, Asinh(x)),
    PREFOLD_UNARY(atan, Atan2(x, 1).hi),
    PREFOLD_UNARY(atanh, std::fabs(x) == 1 ? x * INFINITY : Log1p(2 * x / (1 - Wide(x))).hi / 2),
    PREFOLD_UNARY(cbrt, Exp(Log(std::fabs(x)) / 3).Times(std::copysign(1, x))),
    PREFOLD_UNARY(cos, SinCos(x).even.hi),
    PREFOLD_UNARY(cosh, std::fabs(x) < 500 ? SinhCosh(x).even.hi : HalfExp(x)),
    PREFOLD_UNARY(erf, Erf(x)),
    PREFOLD_UNARY(erfc, Erfc(x)),
    PREFOLD_UNARY(exp, Exp(x).Times(1)),
    PREFOLD_UNARY(exp2, Pow(2, x)),
    PREFOLD_UNARY(expm1, x < 500 ? Expm1(x).hi : Exp(x).Times(1)),
    PREFOLD_UNARY(log, Log(x).hi),
    PREFOLD_UNARY(log10, (Log(x) / kLn10).hi),
    PREFOLD_UNARY(log1p, x == -1 ? -HUGE_VAL : Log1p(x).hi),
    PREFOLD_UNARY(log2, (Log(x) / kLn2).hi),
    PREFOLD_UNARY(sin, SinCos(x).odd.hi),
    PREFOLD_UNARY(sinh, std::fabs(x) < 500 ? SinhCosh(x).odd.hi : std::copysign(HalfExp(x), x)),
    PREFOLD_UNARY(tan, Ratio(SinCos(x))),
    PREFOLD_UNARY(tanh, std::fabs(x) < 40 ? Ratio(SinhCosh(x)) : std::copysign(1, x)),
    PREFOLD_FUNCTION("rsqrt", 1, 1 / std::sqrt(x), Rsqrt(x)),
    PREFOLD_FUNCTION("atan2", 2, std::atan2(x, y), Atan2(x, y).hi),
    PREFOLD_FUNCTION("powf", 2, std::pow(x, y), Pow(x, y)),
    {"fpowi", 3, nullptr, nullptr},
};
constexpr int kFma = 0, kPowf = std::size(kFunctions) - 2, kFpowi = kPowf + 1;

// Every value and every tie of f32 and the narrower formats has zeros in a double's last 28 bits. Far from those,
// a few units of error cannot change the rounding.
bool RoundsSafely(double value) {
  uint64_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  return (bits + 256) % (1 << 28) > 512;
}

bool IsOrdinary(double x) { return std::isfinite(x) && x != 0; }

}  // namespace

std::vector<std::string> RealFunctionNames() {
  std::vector<std::string> names;
  for (const Function& function : kFunctions) names.push_back(function.name);
  return names;
}

double RealFunction(int32_t number, int32_t narrow, double a, double b, double c) {
  const Function& function = kFunctions[number];
  if (number == kFma) return narrow ? StickySum(a * b, c) : std::fma(a, b, c);
  if (number == kFpowi) return ExactSum(b, c).lo ? WidePow(a, b, c) : RealFunction(kPowf, narrow, a, b + c, 0);
  const double quick = function.platform(a, b);
  if (narrow && RoundsSafely(quick)) return quick;
  const bool ordinary = IsOrdinary(a) && (function.arguments == 1 || IsOrdinary(b)) && !std::isnan(quick);
  return ordinary ? function.portable(a, b) : quick;
}

}  // namespace prefold
