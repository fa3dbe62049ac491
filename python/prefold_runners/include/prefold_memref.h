// MLIR's memref descriptors, for routines with abi = "ciface". This header is C and C++, and needs no library.
#ifndef PREFOLD_MEMREF_H_
#define PREFOLD_MEMREF_H_

#include <stdint.h>

// MLIR's index has 64 bits even on a 32-bit target, unless the lowering is told otherwise.
#if defined(PREFOLD_INDEX_BITS) && PREFOLD_INDEX_BITS == 32
typedef int32_t prefold_index;
#else
typedef int64_t prefold_index;
#endif

// typedef PREFOLD_MEMREF(float, 2) matrix;
#define PREFOLD_MEMREF(Element, rank)                 \
  struct {                                            \
    Element *allocated, *aligned;                     \
    prefold_index offset, sizes[rank], strides[rank]; \
  }

#define PREFOLD_MEMREF_0D(Element) \
  struct {                         \
    Element *allocated, *aligned;  \
    prefold_index offset;          \
  }

#endif  // PREFOLD_MEMREF_H_
