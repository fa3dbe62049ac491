// Portable vector types, and stores that bypass the cache. Vectors pass by reference: by value, their
// calling convention depends on the instruction set.
#pragma once

#include <cstdint>
#include <cstring>

namespace prefold {

using Byte = unsigned char;

constexpr int64_t kCacheLine = 64;

template <class T, int kBytes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(kBytes)));
};
template <class T, int kBytes>
using Vector = typename VectorOf<T, kBytes>::Type;

template <int kBytes>
struct UnsignedOf {
  using Type = unsigned __int128;
};
// clang-format off
template <> struct UnsignedOf<1> { using Type = uint8_t; };
template <> struct UnsignedOf<2> { using Type = uint16_t; };
template <> struct UnsignedOf<4> { using Type = uint32_t; };
template <> struct UnsignedOf<8> { using Type = uint64_t; };
// clang-format on
template <int kBytes>
using Unsigned = typename UnsignedOf<kBytes>::Type;

template <class T>
inline void Load(T& value, const Byte* from) {
  std::memcpy(&value, from, sizeof value);
}

template <class T>
inline void Store(Byte* to, const T& value) {
  std::memcpy(to, &value, sizeof value);
}

// An inline memcpy for short runs, where the call would cost more than the copy.
template <int kWidth>
inline void CopyRun(Byte* to, const Byte* from, int64_t bytes) {
  if (bytes >= kWidth) {
    for (int64_t at = 0; at < bytes - kWidth; at += kWidth) std::memcpy(to + at, from + at, kWidth);
    std::memcpy(to + bytes - kWidth, from + bytes - kWidth, kWidth);
  } else if constexpr (kWidth > 1) {
    CopyRun<kWidth / 2>(to, from, bytes);
  }
}

// Output of this size would only evict the cache, so it is written around it.
constexpr int64_t kStreamingBytes = 24 << 20;

// Writes a vector to an aligned address without reading its cache line first.
template <class V>
inline void StreamStore(Byte* to, const V& value) {
#if defined(__clang__)
  __builtin_nontemporal_store(value, reinterpret_cast<V*>(to));
#elif defined(__x86_64__)
  if constexpr (sizeof(V) == 16) {
    asm("%vmovntdq %1, %0" : "=m"(*reinterpret_cast<V*>(to)) : "x"(value));
  } else {
    asm("vmovntdq %1, %0" : "=m"(*reinterpret_cast<V*>(to)) : "v"(value));
  }
#else
  Store(to, value);
#endif
}

// Orders streamed stores before whatever tells another thread that they are done.
inline void FinishStreaming() {
#if defined(__x86_64__)
  asm volatile("sfence" ::: "memory");
#endif
}

// Like CopyRun, but whole cache lines are streamed.
template <int kWidth>
inline void StreamRun(Byte* to, const Byte* from, int64_t bytes) {
  const int64_t head = -reinterpret_cast<uintptr_t>(to) % kCacheLine;
  if (bytes < head + kCacheLine) return CopyRun<kWidth>(to, from, bytes);
  const int64_t tail = bytes - (bytes - head) % kCacheLine;
  CopyRun<kWidth>(to, from, head);
  for (int64_t at = head; at < tail; at += kWidth) {
    Vector<uint64_t, kWidth> value;
    Load(value, from + at);
    StreamStore(to + at, value);
  }
  CopyRun<kWidth>(to + tail, from + tail, bytes - tail);
}

}  // namespace prefold
