#include "cpp_kernels/signals.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <utility>

namespace prefold {

// Reused but never freed, so that a handler can walk the list at any time.
struct GuardedRange {
  std::atomic<uintptr_t> start{0}, stop{0};
  std::atomic<pid_t> process{0};  // 0 while it is free. A fork could not report what it lost.
  std::atomic<bool> lost{false};
  GuardedRange* next = nullptr;
};

namespace {

std::mutex changing;
std::atomic<GuardedRange*> ranges{nullptr};
int guards = 0;
struct sigaction unguarded;
const uintptr_t kPage = sysconf(_SC_PAGESIZE);

void OnBusError(int number, siginfo_t* info, void*) {
  const auto address = reinterpret_cast<uintptr_t>(info->si_addr), page = address - address % kPage;
  for (GuardedRange* range = ranges; range; range = range->next) {
    if (range->process != getpid() || address < range->start || address >= range->stop) continue;
    range->lost = true;
    const int flags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS;
    if (mmap(reinterpret_cast<void*>(page), range->stop - page, PROT_READ, flags, -1, 0) != MAP_FAILED) return;
  }
  sigaction(number, &unguarded, nullptr);
  raise(number);
}

const std::string* crash_message;
pid_t explained_process;

void OnCrash(int number) {
  if (getpid() == explained_process && write(STDERR_FILENO, crash_message->data(), crash_message->size())) _exit(1);
  signal(number, SIG_DFL);
  raise(number);
}

}  // namespace

MappingGuard::MappingGuard(const void* start, int64_t size) {
  const std::lock_guard lock(changing);
  for (range_ = ranges; range_ && range_->process;) range_ = range_->next;
  if (!range_) {
    range_ = new GuardedRange;
    range_->next = ranges;
    ranges = range_;
  }
  range_->start = reinterpret_cast<uintptr_t>(start);
  range_->stop = range_->start + size;
  range_->lost = false;
  range_->process = getpid();
  struct sigaction action = {};
  action.sa_sigaction = OnBusError;
  action.sa_flags = SA_SIGINFO;
  if (!guards++) sigaction(SIGBUS, &action, &unguarded);
}

MappingGuard::~MappingGuard() {
  const std::lock_guard lock(changing);
  range_->process = 0;
  if (!--guards) sigaction(SIGBUS, &unguarded, nullptr);
}

bool MappingGuard::LostPages() const { return range_->lost; }

void ExplainCrashes(const std::string& message) {
  delete std::exchange(crash_message, new std::string(message));
  explained_process = getpid();
  static char room[1 << 16];  // for when the stack itself has run out
  stack_t stack = {};
  stack.ss_sp = room;
  stack.ss_size = sizeof room;
  sigaltstack(&stack, nullptr);
  struct sigaction action = {};
  action.sa_handler = OnCrash;
  action.sa_flags = SA_ONSTACK;
  for (int number : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP, SIGXCPU}) sigaction(number, &action, nullptr);
}

}  // namespace prefold
