// Feeds the kernel checks without libFuzzer, so any compiler can build them. The argument is how many inputs.
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#include "cpp_kernels/isa.h"
#include "tests/fuzz/kernel_checks.h"

int main(int count, char** arguments) {
  std::mt19937 random(1);
  const uint8_t edges[] = {0x00, 0x00, 0x00, 0x80, 0x7F, 0xFF, 0xF0, 0x3F};  // of zeros, infinities and NaNs
  for (int left = count > 1 ? std::atoi(arguments[1]) : 30000; left > 0; --left) {
    std::vector<uint8_t> input(random() % 400);
    for (size_t at = 0; at < input.size(); ++at) input[at] = at > 8 && left % 2 ? edges[random() % 8] : random();
    LLVMFuzzerTestOneInput(input.data(), input.size());
  }
  std::printf("%s %016" PRIx64 "\n", prefold::SupportedIsas().back().c_str(), prefold::ResultDigest());
}
