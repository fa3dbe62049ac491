// Picks the vector instruction set at run time. A kernel is written once, as a template on the vector width.
#pragma once

#include <string>
#include <vector>

namespace prefold {

enum class Isa { kBaseline, kAvx2, kAvx512 };

// The names of the instruction sets that this CPU has, best last.
std::vector<std::string> SupportedIsas();

// Throws std::invalid_argument unless SupportedIsas() has the name.
void UseIsa(const std::string& name);

Isa CurrentIsa();

// `flatten` inlines the whole kernel, so all of it is compiled for the entry point's target.
#if defined(__x86_64__)
template <class Kernel, class... Args>
__attribute__((target("avx512f,avx512bw,avx512vl,avx512dq,f16c"), flatten)) auto RunAvx512(const Args&... args) {
  return Kernel::template Run<64>(args...);
}

template <class Kernel, class... Args>
__attribute__((target("avx2,f16c"), flatten)) auto RunAvx2(const Args&... args) {
  return Kernel::template Run<32>(args...);
}
#endif

template <class Kernel, class... Args>
__attribute__((flatten)) auto RunBaseline(const Args&... args) {
  return Kernel::template Run<16>(args...);
}

// Calls Kernel::Run<bytes per vector>(args...).
template <class Kernel, class... Args>
auto Dispatch(const Args&... args) {
#if defined(__x86_64__)
  if (CurrentIsa() == Isa::kAvx512) return RunAvx512<Kernel>(args...);
  if (CurrentIsa() == Isa::kAvx2) return RunAvx2<Kernel>(args...);
#endif
  return RunBaseline<Kernel>(args...);
}

}  // namespace prefold
