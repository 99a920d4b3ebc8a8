// Scratch memory, and cheaper first touches of large blocks.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <memory>

#include "driving_ops/error.h"

namespace driving_ops {

// Faulting a fresh block in 4 KiB at a time often costs more than the kernel that fills it.
inline void prefer_huge_pages([[maybe_unused]] void* block, [[maybe_unused]] int64_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kHugePage = 2 << 20;
  if (bytes < static_cast<int64_t>(2 * kHugePage)) return;
  const auto address = reinterpret_cast<uintptr_t>(block);
  const uintptr_t begin = (address + kHugePage - 1) & ~(kHugePage - 1);
  const uintptr_t end = (address + bytes) & ~(kHugePage - 1);
  madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
}

// Starts loading a row that will be read soon. Past its first lines the processor follows by
// itself. Always inlined, as g++ drops calls to a function that does nothing but prefetch.
[[gnu::always_inline]] inline void prefetch(const void* row, int64_t bytes) {
  const char* first = static_cast<const char*>(row);
  bytes = std::min<int64_t>(bytes, 1024);
  for (int64_t at = 0; at < bytes; at += 64) __builtin_prefetch(first + at);
  __builtin_prefetch(first + bytes - 1);
}

// Starts loading what lies `bytes` further on. That may be outside the array, so the address is
// computed as an integer.
[[gnu::always_inline]] inline void prefetch_past(const void* address, uintptr_t bytes) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(address) + bytes));
}

// An array that starts on a cache line and, unlike std::vector, is not zeroed.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(int64_t size) : size_(size) {
    int64_t bytes;
    void* block = nullptr;
    if (__builtin_mul_overflow(std::max<int64_t>(size, 1), sizeof(T), &bytes) ||
        posix_memalign(&block, 64, bytes) != 0) {
      fail(Fault::memory, "not enough memory for %" PRId64 " working values of %zu bytes", size,
           sizeof(T));
    }
    data_.reset(static_cast<T*>(block));
    prefer_huge_pages(block, bytes);
  }
  Buffer(int64_t size, T value) : Buffer(size) { std::fill_n(data(), size, value); }

  T* data() const { return data_.get(); }
  int64_t size() const { return size_; }
  T& operator[](int64_t index) const { return data()[index]; }

 private:
  struct Free {
    void operator()(T* block) const { std::free(block); }
  };
  std::unique_ptr<T, Free> data_;
  int64_t size_ = 0;
};

}  // namespace driving_ops
