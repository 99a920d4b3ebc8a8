// Scratch memory, huge pages and prefetching.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <memory>

#include "driving_ops/error.h"

namespace driving_ops {

constexpr uintptr_t kHugePage = 2 << 20;

// Asks for huge pages wherever a whole one fits in the block.
inline void advise_huge_pages([[maybe_unused]] void* block, [[maybe_unused]] int64_t bytes) {
#ifdef MADV_HUGEPAGE
  const auto address = reinterpret_cast<uintptr_t>(block);
  const uintptr_t begin = (address + kHugePage - 1) & ~(kHugePage - 1);
  const uintptr_t end = (address + bytes) & ~(kHugePage - 1);
  madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
}

// Faulting a fresh block in 4 KiB at a time often costs more than the kernel that fills it.
inline void prefer_huge_pages(void* block, int64_t bytes) {
  if (bytes >= static_cast<int64_t>(2 * kHugePage)) advise_huge_pages(block, bytes);
}

// Starts loading a row that will be read soon. The hardware prefetcher takes over after the first
// kilobyte. Always inlined, as g++ drops calls to a function that does nothing but prefetch.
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
    const int64_t bytes = allocate(64, 1);
    prefer_huge_pages(data(), bytes);
  }
  Buffer(int64_t size, T value) : Buffer(size) { std::fill_n(data(), size, value); }

  // For a few megabytes that are allocated again and again. The allocator tends to hand such blocks
  // back to the system in between, and they are too small to hold huge pages unless rounded up.
  static Buffer on_huge_pages(int64_t size) {
    if (size < static_cast<int64_t>(kHugePage / 2 / sizeof(T))) return Buffer(size);
    Buffer buffer;
    buffer.size_ = size;
    const int64_t bytes = buffer.allocate(kHugePage, kHugePage);
    advise_huge_pages(buffer.data(), bytes);
    return buffer;
  }

  T* data() const { return data_.get(); }
  int64_t size() const { return size_; }
  T& operator[](int64_t index) const { return data()[index]; }

 private:
  // Rounds the block up to a multiple of `unit` bytes, and returns that size.
  int64_t allocate(int64_t alignment, int64_t unit) {
    int64_t bytes;
    void* block = nullptr;
    if (__builtin_mul_overflow(std::max<int64_t>(size_, 1), sizeof(T), &bytes) ||
        __builtin_add_overflow(bytes, -bytes & (unit - 1), &bytes) ||
        posix_memalign(&block, alignment, bytes) != 0) {
      fail(Fault::memory, "not enough memory for %" PRId64 " working values of %zu bytes", size_,
           sizeof(T));
    }
    data_.reset(static_cast<T*>(block));
    return bytes;
  }

  struct Free {
    void operator()(T* block) const { std::free(block); }
  };
  std::unique_ptr<T, Free> data_;
  int64_t size_ = 0;
};

}  // namespace driving_ops
