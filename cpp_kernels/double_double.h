// Numbers of about 106 bits, as the sum of two doubles. Only + - * / and sqrt are used, which IEEE 754 defines
// exactly, so every CPU gives the same bits. Operands must stay below 2^995.
#pragma once

#include <cmath>

namespace prefold {

struct Wide {
  constexpr Wide(double high = 0, double low = 0) : hi(high), lo(low) {}
  double hi, lo;  // `hi` is the sum, rounded
};

inline Wide ExactSum(double a, double b) {
  const double sum = a + b, from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

inline Wide ExactProduct(double a, double b) {
  const auto top_half = [](double x) {
    const double spread = x * 134217729.0;
    return spread - (spread - x);
  };
  const double product = a * b, ah = top_half(a), al = a - ah, bh = top_half(b), bl = b - bh;
  return {product, ((ah * bh - product) + ah * bl + al * bh) + al * bl};
}

inline Wide operator-(Wide a) { return {-a.hi, -a.lo}; }

inline Wide operator+(Wide a, Wide b) {
  const Wide high = ExactSum(a.hi, b.hi), low = ExactSum(a.lo, b.lo), partial = ExactSum(high.hi, high.lo + low.hi);
  return ExactSum(partial.hi, partial.lo + low.lo);
}

inline Wide operator-(Wide a, Wide b) { return a + -b; }

inline Wide operator*(Wide a, Wide b) {
  const Wide product = ExactProduct(a.hi, b.hi);
  return ExactSum(product.hi, product.lo + (a.hi * b.lo + a.lo * b.hi));
}

inline Wide operator/(Wide a, Wide b) {
  const double first = a.hi / b.hi;
  return ExactSum(first, (a - b * first).hi / b.hi);
}

inline Wide Sqrt(Wide a) {
  const double first = std::sqrt(a.hi);
  return first == 0 ? Wide() : ExactSum(first, (a - ExactProduct(first, first)).hi / (2 * first));
}

inline Wide Scaled(Wide a, int exponent) { return {std::ldexp(a.hi, exponent), std::ldexp(a.lo, exponent)}; }

inline Wide Abs(Wide a) { return a.hi < 0 ? -a : a; }

}  // namespace prefold
