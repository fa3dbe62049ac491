// The library functions that both engines use: within 1 ULP, and the same on every CPU.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace prefold {

// A function's number is its position in its list.
std::vector<std::string> RealFunctionNames();
std::vector<std::string> ComplexFunctionNames();

// With `narrow`, the result is only good for rounding once more, to f32 or less. Unused arguments are ignored.
double RealFunction(int32_t function, int32_t narrow, double a, double b, double c);

// Replaces z, a real and an imaginary part, with the function of z and w.
void ComplexFunction(int32_t function, double* z, const double* w);

}  // namespace prefold
