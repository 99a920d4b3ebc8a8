// The arithmetic of weighted pooling, on rows of float or double that are padded to whole vectors.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <utility>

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
        store(to + (row + 1) * row_size - kLanes, Vec<W>{});
        convert_values(values + row * length, length, to + row * row_size);
      }
    });
  }
  const W* data() const { return data_; }

 private:
  const W* data_;
  Buffer<W> copy_;
};

// A cell's weights lie far apart, so each is a cache miss unless it is asked for this many terms
// early. A sum without dot products needs as many valid weight indices after its last.
constexpr int kWeightsAhead = 32;

// Term i is weights[weight_index[i]] times row row_index[i] of `rows`.
template <class W>
struct Terms {
  const W* rows;
  const int32_t* row_index;
  const W* weights;
  const int32_t* weight_index;
  int64_t count;
};

// Adds terms to a row of sums, in order, holding as many channels as fit in registers. With kDots
// it is used through add_and_dot, which also finds each row . `other` while the row is loaded.
template <class W, bool kDots>
class TermAdder {
 public:
  explicit TermAdder(int64_t row_size)
      : row_size_(row_size),
        passes_(ceil_div(row_size / kLanes, kMostVectors)),
        width_(row_size / kLanes / passes_),
        wider_passes_(row_size / kLanes % passes_) {}

  void add(const Terms<W>& terms, W* sums) const { run_passes(terms, sums, nullptr, nullptr); }

  // Term i is weights[i] times row row_index[i]; the weight is replaced by the dot product.
  [[gnu::noinline]] void add_and_dot(const W* rows, const int32_t* row_index, W* weights,
                                     int64_t count, W* sums, const W* other) const {
    constexpr int64_t kBatch = 128;
    for (int64_t done = 0; done < count; done += kBatch) {
      const int64_t batch = std::min(count - done, kBatch);
      Vec<W> lane_dots[kBatch];
      std::fill_n(lane_dots, ceil_div(batch, kLanes) * kLanes, Vec<W>{});
      run_passes({rows, row_index + done, weights + done, nullptr, batch}, sums, other, lane_dots);
      for (int64_t first = 0; first < batch; first += kLanes) {
        Vec<W> v[kLanes];
        for (int i = 0; i < kLanes; ++i) v[i] = lane_dots[first + i];
        transpose(v);
        store_first(weights + done + first,
                    ((v[0] + v[1]) + (v[2] + v[3])) + ((v[4] + v[5]) + (v[6] + v[7])),
                    std::min<int64_t>(kLanes, batch - first));
      }
    }
  }

 private:
  // The same on every instruction set, since dot products are summed pass by pass.
  static constexpr int kMostVectors = sizeof(W) == 4 ? 10 : 4;
  static constexpr int kRowsAhead = 6;
  using Pass = void (*)(const Terms<W>&, int64_t, W*, const W*, Vec<W>*);

  void run_passes(Terms<W> terms, W* sums, const W* other, Vec<W>* lane_dots) const {
    for (int64_t pass = 0; pass < passes_; ++pass) {
      const int width = width_ + (pass < wider_passes_);
      const Pass run = pass_of(width, std::make_integer_sequence<int, kMostVectors>{});
      run(terms, row_size_, sums, other, lane_dots);
      terms.rows += width * kLanes, sums += width * kLanes;
      if constexpr (kDots) other += width * kLanes;
    }
  }

  template <int... kIndex>
  static Pass pass_of(int width, std::integer_sequence<int, kIndex...>) {
    static constexpr Pass kPasses[] = {add_vectors<kIndex + 1>...};
    return kPasses[width - 1];
  }

  template <int kVectors>
  static void add_vectors(const Terms<W>& given, int64_t row_size, W* sums,
                          [[maybe_unused]] const W* other, [[maybe_unused]] Vec<W>* lane_dots) {
    const Terms<W> terms = given;
    Vec<W> totals[kVectors];
#pragma GCC unroll 10
    for (int v = 0; v < kVectors; ++v) totals[v] = load(sums + v * kLanes);
    for (int64_t i = 0; i < terms.count; ++i) {
      if constexpr (!kDots) {
        __builtin_prefetch(terms.weights + terms.weight_index[i + kWeightsAhead]);
      } else {
        const W* soon =
            terms.rows + terms.row_index[std::min(i + kRowsAhead, terms.count - 1)] * row_size;
        for (int v = 0; v < kVectors; v += 2) __builtin_prefetch(soon + v * kLanes);
      }
      const Vec<W> weight = broadcast(terms.weights[kDots ? i : terms.weight_index[i]]);
      const W* row = terms.rows + terms.row_index[i] * row_size;
      [[maybe_unused]] Vec<W> dot[2];
#pragma GCC unroll 10
      for (int v = 0; v < kVectors; ++v) {
        const Vec<W> loaded = load(row + v * kLanes), values = kDots ? in_register(loaded) : loaded;
        totals[v] += weight * values;
        if constexpr (kDots) {
          const Vec<W> product = values * load(other + v * kLanes);
          dot[v % 2] = v == 1 ? product : (v == 0 ? lane_dots[i] : dot[v % 2]) + product;
        }
      }
      if constexpr (kDots) lane_dots[i] = kVectors > 1 ? dot[0] + dot[1] : dot[0];
    }
#pragma GCC unroll 10
    for (int v = 0; v < kVectors; ++v) store(sums + v * kLanes, totals[v]);
  }

  int64_t row_size_, passes_, width_, wider_passes_;
};

}  // namespace driving_ops
