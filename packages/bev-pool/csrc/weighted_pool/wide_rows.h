// What weighted pooling computes on: rows of float or double, padded to whole vectors.
#pragma once

#include <cstdint>
#include <type_traits>

#include "driving_ops/memory.h"
#include "driving_ops/threads.h"
#include "driving_ops/vec_memory.h"

namespace driving_ops {

// Copies `count` values, converting them.
template <class From, class To>
[[gnu::noinline]] void convert_values(const From* from, int64_t count, To* to) {
  int64_t at = 0;
  for (; at + kLanes <= count; at += kLanes) store(to + at, load(from + at));
  for (; at < count; ++at) to[at] = narrow<To>(widen(from[at]));
}

// Rows widened and zero-padded to `row_size`; copied only if that changes them.
template <class W>
class WideRows {
 public:
  template <class T>
  WideRows(const Threads& threads, const T* values, int64_t rows, int64_t length,
           int64_t row_size) {
    if constexpr (std::is_same_v<T, W>) {
      data_ = values;
      if (length == row_size) return;
    }
    copy_ = Buffer<W>(rows * row_size);
    data_ = copy_.data();
    threads.for_ranges(rows, (1 << 16) / row_size, [=, to = copy_.data()](Range range) {
      if (length == row_size) {
        return convert_values(values + range.begin * length, range.size() * length,
                              to + range.begin * length);
      }
      for (int64_t row = range.begin; row < range.end; ++row) {
        for (int64_t at = length / kLanes * kLanes; at < row_size; at += kLanes) {
          store(to + row * row_size + at, Vec<W>{});
        }
        convert_values(values + row * length, length, to + row * row_size);
      }
    });
  }
  const W* data() const { return data_; }

 private:
  const W* data_;
  Buffer<W> copy_;
};

}  // namespace driving_ops
