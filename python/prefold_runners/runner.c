// runner INPUTS OUTPUTS FILL: calls a routine once for each request on standard input.
//
// A request is hex numbers: the seconds allowed, the count of slots, and for each slot its role, bits, bytes, rank and
// sizes. A reply is a line "@prefold EVENT SLOT", so that whatever else is printed does no harm.
#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64
#include "runner.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

// As in protocol.py. A buffer starts on a multiple of the first, which any page size divides.
enum { kGranule = 1 << 16, kSlack = 1 << 12, kFence = 1 << 20, kMostSlots = 256 };

unsigned char prefold_fill;
static prefold_slot slots[kMostSlots];
static int slot_count;
static FILE* requests;

static void reply(const char* event, int slot) {
  char line[64] = "\n@prefold ", number[] = {' ', '0' + slot / 100, '0' + slot / 10 % 10, '0' + slot % 10, '\n', 0};
  strcat(strcat(line, event), number);
  if (write(STDOUT_FILENO, line, strlen(line)) < 0) _exit(1);
}

void prefold_fail(const char* event, int slot) {
  reply(event, slot);
  _exit(1);
}

static size_t room(const prefold_slot* slot) { return (slot->bytes + kSlack + kGranule - 1) / kGranule * kGranule; }

static void on_fault(int number, siginfo_t* info, void* context) {
  (void)context;
  for (int n = 0; n < slot_count; ++n) {
    uintptr_t at = (uintptr_t)info->si_addr, start = (uintptr_t)slots[n].data;
    if (!start || at < start - kFence || at >= start + room(&slots[n]) + kFence) continue;
    prefold_fail(at < start ? "before" : at >= start + slots[n].bytes ? "past" : "wrote-input", n);
  }
  prefold_fail("signal", number);
}

static uint64_t next_number(void) {
  unsigned long long number;
  if (fscanf(requests, "%llx", &number) != 1) _exit(0);
  return number;
}

// Between fences that fault. What follows an input differs between the two processes, so a result cannot depend on it.
static void map(prefold_slot* slot, int file) {
  int input = slot->role == PREFOLD_INPUT;
  unsigned char* area = mmap(NULL, room(slot) + 2 * kFence, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (area == MAP_FAILED) prefold_fail("no-room", 0);
  int flags = MAP_FIXED | (input ? MAP_PRIVATE : MAP_SHARED);
  slot->data = mmap(area + kFence, room(slot), PROT_READ | PROT_WRITE, flags, file, (off_t)slot->bits);
  if (slot->data == MAP_FAILED) prefold_fail("no-room", 0);
  if (!input) return;
  memset(slot->data + slot->bytes, prefold_fill + 1, kSlack);  // unlike what follows an output
  if (mprotect(slot->data, room(slot), PROT_READ)) prefold_fail("no-room", 0);
}

static void read_slot(prefold_slot* slot, int inputs, int outputs) {
  slot->role = (enum prefold_role)next_number();
  slot->bits = next_number();
  uint64_t bytes = next_number();
  if (bytes > SIZE_MAX / 2) prefold_fail("no-room", 0);
  slot->bytes = (size_t)bytes;
  slot->rank = (int)next_number();
  for (int axis = 0; axis < slot->rank; ++axis) slot->sizes[axis] = (int64_t)next_number();
  for (int axis = slot->rank - 1; axis >= 0; --axis)
    slot->strides[axis] = axis == slot->rank - 1 ? 1 : slot->strides[axis + 1] * slot->sizes[axis + 1];
  slot->data = NULL;
  if (slot->role != PREFOLD_SCALAR) map(slot, slot->role == PREFOLD_INPUT ? inputs : outputs);
}

// Leave no core file, and never outlive prefold.
static void detach(void) {
  struct rlimit none = {0, 0};
  setrlimit(RLIMIT_CORE, &none);
#ifdef __linux__
  prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
  struct sigaction action;
  memset(&action, 0, sizeof action);
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, NULL);
}

int main(int count, char** arguments) {
  if (count != 4) return 2;
  detach();
  requests = fdopen(dup(STDIN_FILENO), "r");
  if (!requests || !freopen("/dev/null", "r", stdin)) return 2;
  int inputs = open(arguments[1], O_RDONLY), outputs = open(arguments[2], O_RDWR);
  if (inputs < 0 || outputs < 0) prefold_fail("no-files", 0);
  prefold_fill = (unsigned char)atoi(arguments[3]);
  setvbuf(stdout, NULL, _IONBF, 0);
  for (;;) {
    unsigned seconds = (unsigned)next_number();
    slot_count = (int)next_number();
    for (int n = 0; n < slot_count; ++n) read_slot(&slots[n], inputs, outputs);
    alarm(seconds);
    prefold_call(slots);
    alarm(0);
    for (int n = 0; n < slot_count; ++n)
      if (slots[n].data) munmap(slots[n].data - kFence, room(&slots[n]) + 2 * kFence);
    reply("done", 0);
  }
}
