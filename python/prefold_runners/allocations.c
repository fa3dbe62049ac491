// Checks results that a routine allocates. The linker sends its calls of malloc and the like here.
#include <malloc.h>
#include <string.h>

#include "runner.h"

void* __real_malloc(size_t bytes);
void* __real_realloc(void* block, size_t bytes);
int __real_posix_memalign(void** block, size_t alignment, size_t bytes);
void* __real_memalign(size_t alignment, size_t bytes);
void* __real_aligned_alloc(size_t alignment, size_t bytes);
void __real_free(void* block);

enum { kSlack = 1 << 12, kMostBlocks = 256 };

// Live blocks that are large enough to be a result.
static struct {
  unsigned char* start;
  size_t bytes;
} blocks[kMostBlocks];
static int block_count, busy;
static size_t least_watched = SIZE_MAX;

static void lock(void) {
  while (__atomic_exchange_n(&busy, 1, __ATOMIC_ACQUIRE)) {
  }
}

static void unlock(void) { __atomic_store_n(&busy, 0, __ATOMIC_RELEASE); }

static int find(const void* start) {
  for (int n = 0; n < block_count; ++n)
    if (blocks[n].start == start) return n;
  return -1;
}

static void forget(const void* start) {
  lock();
  int n = find(start);
  if (n >= 0) blocks[n] = blocks[--block_count];
  unlock();
}

static size_t padded(size_t bytes) { return bytes >= least_watched && bytes < SIZE_MAX / 2 ? bytes + kSlack : bytes; }

// The first `kept` bytes are the routine's already. If there are too many blocks, the largest are watched.
static void* watched(unsigned char* start, size_t bytes, size_t kept) {
  forget(start);  // one allocator of the C library may be built on another
  if (!start || padded(bytes) == bytes) return start;
  memset(start + kept, prefold_fill, bytes + kSlack - kept);
  lock();
  int place = block_count < kMostBlocks ? block_count++ : -1;
  if (place < 0) {
    int smallest = 0;
    for (int n = 1; n < kMostBlocks; ++n) smallest = blocks[n].bytes < blocks[smallest].bytes ? n : smallest;
    place = blocks[smallest].bytes <= bytes ? smallest : -1;
  }
  if (place >= 0) blocks[place].start = start, blocks[place].bytes = bytes;
  unlock();
  return start;
}

void* __wrap_malloc(size_t bytes) { return watched(__real_malloc(padded(bytes)), bytes, 0); }

void* __wrap_calloc(size_t count, size_t size) {
  void* start = size && count > SIZE_MAX / size ? NULL : __wrap_malloc(count * size);
  return start ? memset(start, 0, count * size) : NULL;
}

int __wrap_posix_memalign(void** start, size_t alignment, size_t bytes) {
  int error = __real_posix_memalign(start, alignment, padded(bytes));
  if (!error) watched(*start, bytes, 0);
  return error;
}

void* __wrap_realloc(void* start, size_t bytes) {
  lock();
  int n = find(start);
  size_t old = n >= 0 ? blocks[n].bytes : start ? malloc_usable_size(start) : 0;
  unlock();
  forget(start);
  return watched(__real_realloc(start, padded(bytes)), bytes, old < bytes ? old : bytes);
}

void __wrap_free(void* start) {
  forget(start);
  __real_free(start);
}

void* __wrap_memalign(size_t alignment, size_t bytes) {
  return watched(__real_memalign(alignment, padded(bytes)), bytes, 0);
}
void* __wrap_aligned_alloc(size_t alignment, size_t bytes) {
  return watched(__real_aligned_alloc(alignment, padded(bytes)), bytes, 0);
}

void prefold_watch_allocations(size_t least_bytes) { least_watched = least_bytes; }

void prefold_take_result(prefold_slot* slots, int slot, void* allocated, void* aligned) {
  size_t bytes = slots[slot].bytes;
  if (!bytes) return;
  if (!aligned) prefold_fail("descriptor", slot);
  int n = find(allocated);
  if (n >= 0) {
    unsigned char *data = aligned, *end = blocks[n].start + blocks[n].bytes;
    if (data < blocks[n].start || data + bytes > end) prefold_fail("short", slot);
    for (int at = 0; at < kSlack; ++at)
      if (end[at] != prefold_fill) prefold_fail("past", slot);
  }
  memcpy(slots[slot].data, aligned, bytes);
}

// A result may also be an input or a static buffer.
void prefold_release_result(void* allocated) {
  if (find(allocated) >= 0) __wrap_free(allocated);
}
