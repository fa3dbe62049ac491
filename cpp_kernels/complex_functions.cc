#include <algorithm>
#include <complex>

#include "cpp_kernels/functions.h"
#include "cpp_kernels/wide_functions.h"

namespace prefold {
namespace {

using Complex = std::complex<double>;

struct WideComplex {
  Wide re, im;
};

// z = (x, y) * 2^exponent with the larger part near one, so that squares neither overflow nor vanish.
struct Normalised {
  explicit Normalised(Complex z)
      : exponent(z == 0.0 ? 0 : std::ilogb(std::max(std::fabs(z.real()), std::fabs(z.imag()))) / 2 * 2),
        x(std::ldexp(z.real(), -exponent)),
        y(std::ldexp(z.imag(), -exponent)),
        norm(x * x + y * y) {}

  int exponent;
  Wide x, y, norm;
};

Complex Rounded(Wide re, Wide im, int exponent = 0) {
  return {std::ldexp(re.hi, exponent), std::ldexp(im.hi, exponent)};
}

Complex Exp(WideComplex z) {
  const Exponential size = Exp(z.re);
  const Pair turn = SinCos(z.im);
  return {size.Times(turn.even), size.Times(turn.odd)};
}

Complex Expm1(Complex z) {
  if (z.real() > 500) return Exp({z.real(), z.imag()});
  const Wide grown = Expm1(Wide(z.real())), half_sine = SinCos(z.imag() / 2).odd;
  const Pair turn = SinCos(z.imag());
  return {(grown * turn.even - 2 * half_sine * half_sine).hi, Exp(Wide(z.real())).Times(turn.odd)};
}

WideComplex Log(Complex z) {
  const Normalised n(z);
  return {Log(n.norm) * 0.5 + kLn2 * n.exponent, Atan2(z.imag(), z.real())};
}

Complex Log1p(Complex z) {
  if (std::fabs(z.real()) > 0x1p100 || std::fabs(z.imag()) > 0x1p100 || std::fabs(z.real() + 1) <= 0.5) {
    const WideComplex log = Log(z + 1.0);
    return Rounded(log.re, log.im);
  }
  const Wide x = z.real(), y = z.imag();
  return Rounded(Log1p(x * (2 + x) + y * y) * 0.5, Atan2(y, 1 + x));
}

// Of the normalised number.
WideComplex Sqrt(const Normalised& n) {
  const Wide large = Sqrt((Sqrt(n.norm) + Abs(n.x)) * 0.5), small = Abs(n.y) / (2 * large);
  const WideComplex root = n.x.hi < 0 ? WideComplex{small, large} : WideComplex{large, small};
  return {root.re, std::signbit(n.y.hi) ? -root.im : root.im};
}

Complex Root(Complex z, bool inverse) {
  const Normalised n(z);
  const WideComplex root = Sqrt(n);
  if (!inverse) return Rounded(root.re, root.im, n.exponent / 2);
  return Rounded(root.re / Sqrt(n.norm), -(root.im / Sqrt(n.norm)), -n.exponent / 2);
}

Complex Divide(Complex z, Complex w) {
  const Normalised a(z), b(w);
  return Rounded((a.x * b.x + a.y * b.y) / b.norm, (a.y * b.x - a.x * b.y) / b.norm, a.exponent - b.exponent);
}

Complex Pow(Complex z, Complex w) {
  const WideComplex log = Log(z);
  const Wide angle = log.re * w.imag() + log.im * w.real();
  return std::isfinite(angle.hi) ? Exp({log.re * w.real() - log.im * w.imag(), angle}) : NAN;
}

Complex Sine(Complex z, bool cosine) {
  if (std::fabs(z.imag()) > 500) return NAN;
  const Pair turn = SinCos(z.real()), stretch = SinhCosh(z.imag());
  return cosine ? Rounded(turn.even * stretch.even, -(turn.odd * stretch.odd))
                : Rounded(turn.odd * stretch.even, turn.even * stretch.odd);
}

Complex Tanh(Complex z) {
  if (std::fabs(z.real()) > 300) return NAN;
  const Pair stretch = SinhCosh(z.real()), turn = SinCos(z.imag());
  const Wide below = stretch.odd * stretch.odd + turn.even * turn.even;
  return Rounded(stretch.odd * stretch.even / below, turn.odd * turn.even / below);
}

Complex TimesI(Complex z) { return {-z.imag(), z.real()}; }

Complex Sign(Complex z) {
  const Normalised n(z);
  return Rounded(n.x / Sqrt(n.norm), n.y / Sqrt(n.norm));
}

struct Function {
  const char* name;
  Complex (*platform)(Complex, Complex);  // for special values, as C defines them
  Complex (*portable)(Complex, Complex);  // for finite arguments, the first not zero; NaN where it gives up
};

#define PREFOLD_FUNCTION(name, platform, portable)                 \
  {name, [](Complex z, Complex w) -> Complex { return platform; }, \
   [](Complex z, Complex w) -> Complex { return portable; }}

const Function kFunctions[] = {
    PREFOLD_FUNCTION("abs", std::abs(z), Rounded(Sqrt(Normalised(z).norm), 0, Normalised(z).exponent)),
    PREFOLD_FUNCTION("angle", std::arg(z), Atan2(z.imag(), z.real()).hi),
    PREFOLD_FUNCTION("cos", std::cos(z), Sine(z, true)),
    PREFOLD_FUNCTION("div", z / w, Divide(z, w)),
    PREFOLD_FUNCTION("exp", std::exp(z), Exp({z.real(), z.imag()})),
    PREFOLD_FUNCTION("expm1", std::exp(z) - 1.0, Expm1(z)),
    PREFOLD_FUNCTION("log", std::log(z), Rounded(Log(z).re, Log(z).im)),
    PREFOLD_FUNCTION("log1p", std::log(z + 1.0), z == -1.0 ? NAN : Log1p(z)),
    PREFOLD_FUNCTION("pow", w == 0.0 ? 1.0 : std::pow(z, w), Pow(z, w)),
    PREFOLD_FUNCTION("rsqrt", 1.0 / std::sqrt(z), Root(z, true)),
    PREFOLD_FUNCTION("sign", z == 0.0 ? z : z / std::abs(z), Sign(z)),
    PREFOLD_FUNCTION("sin", std::sin(z), Sine(z, false)),
    PREFOLD_FUNCTION("sqrt", std::sqrt(z), Root(z, false)),
    PREFOLD_FUNCTION("tan", std::tan(z), -TimesI(Tanh(TimesI(z)))),
    PREFOLD_FUNCTION("tanh", std::tanh(z), Tanh(z)),
};

bool IsFinite(Complex z) { return std::isfinite(z.real()) && std::isfinite(z.imag()); }

}  // namespace

std::vector<std::string> ComplexFunctionNames() {
  std::vector<std::string> names;
  for (const Function& function : kFunctions) names.push_back(function.name);
  return names;
}

void ComplexFunction(int32_t number, double* z_parts, const double* w_parts) {
  const Function& function = kFunctions[number];
  const Complex z(z_parts[0], z_parts[1]), w(w_parts[0], w_parts[1]);
  const Complex special = function.platform(z, w);
  Complex result = IsFinite(z) && IsFinite(w) && z != 0.0 ? function.portable(z, w) : NAN;
  if (!IsFinite(result)) result = special;
  // Wide arithmetic loses the sign of a zero.
  z_parts[0] = result.real() == 0 && special.real() == 0 ? special.real() : result.real();
  z_parts[1] = result.imag() == 0 && special.imag() == 0 ? special.imag() : result.imag();
}

}  // namespace prefold
