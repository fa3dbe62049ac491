// Shares a range of work among threads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <future>
#include <vector>

namespace prefold {

// Calls work(begin, end) on disjoint parts of [0, count). `bytes` is the size of the whole job: a thread
// is only worth starting for about a megabyte.
template <class Work>
void ParallelFor(int64_t count, int64_t bytes, int jobs, const Work& work) {
  const int64_t parts = std::max<int64_t>(1, std::min<int64_t>({jobs, count, bytes >> 20}));
  const auto boundary = [&](int64_t part) { return count / parts * part + std::min(part, count % parts); };
  std::vector<std::future<void>> others;
  for (int64_t part = 1; part < parts; ++part)
    others.push_back(std::async(std::launch::async, work, boundary(part), boundary(part + 1)));
  work(int64_t{0}, boundary(1));
  for (auto& other : others) other.get();
}

}  // namespace prefold
