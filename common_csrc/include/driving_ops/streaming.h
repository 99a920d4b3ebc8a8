// Streaming stores, which bypass the cache and so do not first read the line that they overwrite.
#pragma once

#include <sys/mman.h>

#include <cstdint>

#include "driving_ops/vec_memory.h"

namespace driving_ops {

#ifdef __AVX2__

// Whether streaming is the faster way to fill a matrix. Its rows must be whole cache lines, and it
// must be too large for the cache. Its pages must also be resident already: the system zeroes a
// fresh page on the first write, which brings that page into the cache anyway.
inline bool worth_streaming(void* matrix, int64_t rows, int64_t row_bytes) {
  constexpr int64_t kLine = 64, kPage = 4096, kCacheShare = 24 << 20;
  const auto address = reinterpret_cast<uintptr_t>(matrix);
  if (rows * row_bytes < kCacheShare || row_bytes % kLine || address % kLine) return false;
  const uintptr_t middle_page = (address + rows * row_bytes / 2) / kPage * kPage;
  unsigned char resident = 0;
  mincore(reinterpret_cast<void*>(middle_page), kPage, &resident);
  return resident & 1;
}

// `to` is aligned to kLanes values. Call finish_streaming before another thread reads it.
template <class T>
DRIVING_OPS_INLINE void stream(T* to, Vec<Wide<T>> values) {
  if constexpr (sizeof(T) == 2) {
    T lanes[kLanes];
    store(lanes, values);
    _mm_stream_si128(reinterpret_cast<__m128i*>(to), bit_cast<__m128i>(lanes));
  } else {
    for (int i = 0; i < Vec<T>::kParts; ++i) {
      _mm256_stream_si256(reinterpret_cast<__m256i*>(to) + i, (__m256i)values.part[i]);
    }
  }
}

inline void finish_streaming() { _mm_sfence(); }

#else

inline bool worth_streaming(void*, int64_t, int64_t) { return false; }

template <class T>
DRIVING_OPS_INLINE void stream(T* to, Vec<Wide<T>> values) {
  store(to, values);
}

inline void finish_streaming() {}

#endif

}  // namespace driving_ops
