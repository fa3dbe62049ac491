// Handlers for the signals that would end the process before Python could say why.
#pragma once

#include <cstdint>
#include <string>

namespace prefold {

struct GuardedRange;

// While it lives, a page that the mapped file no longer has reads as zeros instead of raising SIGBUS.
class MappingGuard {
 public:
  MappingGuard(const void* start, int64_t size);
  MappingGuard(const MappingGuard&) = delete;
  ~MappingGuard();

  bool LostPages() const;

 private:
  GuardedRange* range_;
};

// From now on a crash of this process, but not of a fork, prints the message and exits with status 1.
void ExplainCrashes(const std::string& message);

}  // namespace prefold
