// Runs the kernels on buffers that touch an unmapped page, so that one byte too many is a crash.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>

#include "cpp_kernels/hex.h"
#include "cpp_kernels/isa.h"
#include "cpp_kernels/strided_copy.h"

#define CHECK(condition) ((condition) || (std::printf("line %d: %s\n", __LINE__, #condition), std::exit(1), false))

namespace prefold {
namespace {

class Guarded {
 public:
  Guarded(int64_t size, bool at_end) {
    const int64_t page = sysconf(_SC_PAGESIZE), inner = (size / page + 1) * page;
    length_ = inner + 2 * page;
    base_ = static_cast<Byte*>(mmap(nullptr, length_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    CHECK(mprotect(base_ + page, inner, PROT_READ | PROT_WRITE) == 0);
    data = base_ + page + (at_end ? inner - size : 0);
  }
  ~Guarded() { munmap(base_, length_); }

  Byte* data;

 private:
  Byte* base_;
  int64_t length_;
};

void CheckRandomCopy(std::mt19937& random) {
  const int64_t item = 1 << random() % 5;
  const int rank = 1 + random() % 3;
  Axes axes(rank);
  int64_t source_bytes = item, from_stride = item, target_bytes = item;
  for (Axis& axis : axes) {
    axis.size = 1 + random() % (random() % 2 ? 6 : 200 / rank);
    axis.from = from_stride * (random() % 3 ? 1 : 1 + random() % 4);
    source_bytes += (axis.size - 1) * axis.from;
    from_stride = axis.size * axis.from;
  }
  std::shuffle(axes.begin(), axes.end(), random);
  for (int axis = rank; axis--; target_bytes *= axes[axis].size) axes[axis].to = target_bytes;

  const Guarded source(source_bytes, random() % 4), target(target_bytes, random() % 4);
  std::generate_n(source.data, source_bytes, std::ref(random));
  StridedCopy({source.data, target.data, item, axes}, 1);
  for (int64_t element = 0; element < target_bytes / item; ++element) {
    int64_t from = 0;
    for (const Axis& axis : axes) from += element * item / axis.to % axis.size * axis.from;
    CHECK(std::equal(source.data + from, source.data + from + item, target.data + element * item));
  }
}

void CheckHex(std::mt19937& random, int64_t size) {
  const Guarded data(size, true), digits(2 * size, true), decoded(size, true);
  std::generate_n(data.data, size, std::ref(random));
  EncodeHex(data.data, size, digits.data, 1);
  for (int64_t i = 0; i < size; ++i) {
    char expected[3];
    std::snprintf(expected, sizeof expected, "%02X", data.data[i]);
    CHECK(std::equal(expected, expected + 2, digits.data + 2 * i));
  }
  CHECK(CountHexDigits(digits.data, 2 * size) == 2 * size);
  CHECK(DecodeHex(digits.data, size, decoded.data, 1));
  CHECK(std::equal(data.data, data.data + size, decoded.data));
}

}  // namespace
}  // namespace prefold

int main() {
  for (const std::string& isa : prefold::SupportedIsas()) {
    prefold::UseIsa(isa);
    std::mt19937 random(1);
    for (int trial = 0; trial < 3000; ++trial) prefold::CheckRandomCopy(random);
    for (int size = 0; size < 1100; ++size) prefold::CheckHex(random, size);
    std::printf("%s: ok\n", isa.c_str());
  }
}
