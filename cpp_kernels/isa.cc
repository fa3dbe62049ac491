#include "cpp_kernels/isa.h"

#include <algorithm>
#include <atomic>
#include <stdexcept>

namespace prefold {
namespace {

const char* const kNames[] = {"baseline", "avx2", "avx512"};

Isa BestIsa() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq"))
    return Isa::kAvx512;
  if (__builtin_cpu_supports("avx2")) return Isa::kAvx2;
#endif
  return Isa::kBaseline;
}

std::atomic<Isa> current{BestIsa()};

}  // namespace

std::vector<std::string> SupportedIsas() { return {kNames, kNames + static_cast<int>(BestIsa()) + 1}; }

void UseIsa(const std::string& name) {
  const auto names = SupportedIsas();
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) throw std::invalid_argument("this CPU has no instruction set named " + name);
  current = static_cast<Isa>(found - names.begin());
}

Isa CurrentIsa() { return current.load(std::memory_order_relaxed); }

}  // namespace prefold
