// What the runner shares with the code that prefold generates for each signature.
#ifndef PREFOLD_RUNNER_H_
#define PREFOLD_RUNNER_H_

#include <stddef.h>
#include <stdint.h>

enum { PREFOLD_HIGHEST_RANK = 32 };
enum prefold_role { PREFOLD_SCALAR, PREFOLD_INPUT, PREFOLD_OUTPUT };

// An operand or a result.
typedef struct {
  enum prefold_role role;
  uint64_t bits;  // of a scalar; for the others, an offset in their file
  unsigned char* data;
  size_t bytes;
  int rank;
  int64_t sizes[PREFOLD_HIGHEST_RANK], strides[PREFOLD_HIGHEST_RANK];
} prefold_slot;

// Generated. Calls the routine once.
void prefold_call(prefold_slot* slots);

// Tells prefold what happened, and to which slot, and ends the process.
void prefold_fail(const char* event, int slot);

// The byte that stands for "not written" in this process.
extern unsigned char prefold_fill;

// Only with the ciface convention, where the routine allocates its results.
void prefold_watch_allocations(size_t least_bytes);
void prefold_take_result(prefold_slot* slots, int slot, void* allocated, void* aligned);
void prefold_release_result(void* allocated);

#endif  // PREFOLD_RUNNER_H_
