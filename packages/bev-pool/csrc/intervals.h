// The one form that v2, v3 and a plan are pooled in: runs of ranks that go to one cell each.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "driving_ops/memory.h"
#include "driving_ops/tensor.h"
#include "driving_ops/threads.h"
#include "terms.h"

namespace driving_ops {

struct Span {
  int32_t begin, end;
  int32_t size() const { return end - begin; }
};

// An int32 or int64 vector. A predictable branch costs less than a kernel for each mix of widths.
class Indices {
 public:
  Indices(const int32_t* values, int64_t size) : narrow_(values), size_(size) {}
  explicit Indices(const Tensor& tensor);

  int64_t size() const { return size_; }
  int64_t operator[](int64_t at) const { return wide_ ? wide_[at] : narrow_[at]; }

  // The index at `at`, which must be in [0, bound). `name` is the vector's.
  int32_t checked(const char* name, int64_t at, int64_t bound) const {
    const int64_t value = (*this)[at];
    if (in_range(value, bound)) return value;
    fail(Fault::index, "%s[%" PRId64 "] must be in [0, %" PRId64 "), got %" PRId64, name, at, bound,
         value);
  }

  // `checked` for a span, written to `to`.
  void read_checked(const char* name, Span span, int64_t bound, int32_t* to) const;

 private:
  const int32_t* narrow_ = nullptr;
  const int64_t* wide_ = nullptr;
  int64_t size_;
};

// Which depth value and feature row each rank names.
struct Ranks {
  Indices depth, feat;
  int64_t depth_values, feat_rows;

  int32_t point(int64_t at) const { return depth.checked("ranks_depth", at, depth_values); }
  int32_t row(int64_t at) const { return feat.checked("ranks_feat", at, feat_rows); }
  void read(Span span, int32_t* points, int32_t* rows) const {
    depth.read_checked("ranks_depth", span, depth_values, points);
    feat.read_checked("ranks_feat", span, feat_rows, rows);
  }
};

inline Ranks ranks_into(const Tensor& depth, const Tensor& feat, Indices ranks_depth,
                        Indices ranks_feat) {
  return {ranks_depth, ranks_feat, depth.numel(), feat.numel() / feat.size(-1)};
}

// Every span lies within the ranks. One that is dropped is empty and has cell -1.
struct Intervals {
  Buffer<int32_t> cells;
  Buffer<Span> spans;
  int64_t total_length;

  int64_t size() const { return cells.size(); }
};

// v2's intervals, or without them v3's runs of equal cells.
Intervals intervals_of_ranks(const Threads& threads, Indices ranks_bev,
                             const std::optional<Tensor>& starts,
                             const std::optional<Tensor>& lengths, int64_t cell_count);

// Interval i ends where the next begins, and goes to cells[i], or without `cells` to cell i.
Intervals intervals_of_offsets(const Threads& threads, const int32_t* cells, Indices offsets,
                               int64_t rank_count, int64_t cell_count);

// Reads the ranks of `count` spans, span_at(0) on, checked and as int32. Calls
// body(i, points, rows, length) for each piece of span i, in order.
template <class SpanAt, class Body>
void for_pieces(const Ranks& ranks, int64_t count, const SpanAt& span_at, const Body& body) {
  constexpr int32_t kWindow = 1024;
  int32_t points[kWindow + kWeightsAhead], rows[kWindow];
  Span window{0, 0};
  for (int64_t i = 0; i < count; ++i) {
    for (Span rest = span_at(i); rest.size() > 0;) {
      if (rest.begin < window.begin || rest.begin >= window.end) {
        // Spans normally follow each other, and are then read many at a time.
        window = rest;
        for (int64_t next = i + 1;
             next < count && window.size() < kWindow && span_at(next).begin == window.end; ++next) {
          window.end = span_at(next).end;
        }
        window.end = window.begin + std::min(window.size(), kWindow);
        ranks.read(window, points, rows);
        std::fill_n(points + window.size(), kWeightsAhead, 0);
      }
      const int32_t first = rest.begin - window.begin;
      const int32_t length = std::min(rest.end, window.end) - rest.begin;
      body(i, points + first, rows + first, length);
      rest.begin += length;
    }
  }
}

}  // namespace driving_ops
