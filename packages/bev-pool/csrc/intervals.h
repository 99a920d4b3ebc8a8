// The one form that v2, v3 and a plan are pooled in: runs of ranks that go to one cell each.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "driving_ops/memory.h"
#include "driving_ops/tensor.h"
#include "driving_ops/threads.h"

namespace driving_ops {

// An int32 or int64 vector. A predictable branch costs less than a kernel for each mix of widths.
class Indices {
 public:
  explicit Indices(const Tensor& tensor) : size_(tensor.numel()) {
    with_indices(tensor, [&](auto zero) {
      data_ = tensor.data<decltype(zero)>();
      is_wide_ = sizeof zero == 8;
    });
  }
  int64_t size() const { return size_; }
  int64_t operator[](int64_t at) const {
    return is_wide_ ? static_cast<const int64_t*>(data_)[at]
                    : static_cast<const int32_t*>(data_)[at];
  }

 private:
  const void* data_;
  int64_t size_;
  bool is_wide_;
};

inline int64_t checked_index(const char* name, int64_t at, int64_t value, int64_t size) {
  if (in_range(value, size)) return value;
  fail(Fault::index, "%s[%" PRId64 "] must be in [0, %" PRId64 "), got %" PRId64, name, at, size,
       value);
}

// Which depth value and feature row each rank names.
struct Ranks {
  Indices depth, feat;
  int64_t depth_values, feat_rows;

  Ranks(const Tensor& ranks_depth, const Tensor& ranks_feat, const Tensor& depth_tensor,
        const Tensor& feat_tensor)
      : depth(ranks_depth),
        feat(ranks_feat),
        depth_values(depth_tensor.numel()),
        feat_rows(feat_tensor.numel() / feat_tensor.size(-1)) {}

  int64_t point(int64_t at) const {
    return checked_index("ranks_depth", at, depth[at], depth_values);
  }
  int64_t row(int64_t at) const { return checked_index("ranks_feat", at, feat[at], feat_rows); }
};

struct Span {
  int32_t begin, end;
  int32_t size() const { return end - begin; }
};

// Every span lies within the ranks. One that is dropped is empty and has cell -1.
class Intervals {
 public:
  Buffer<int32_t> cells;
  Buffer<Span> spans;
  int64_t total_length = 0;

  int64_t size() const { return cells.size(); }

  // v2's intervals, or without them v3's runs of equal cells.
  static Intervals of_ranks(const Threads& threads, const Tensor& ranks_bev,
                            const std::optional<Tensor>& starts,
                            const std::optional<Tensor>& lengths, int64_t cell_count) {
    const Indices bev(ranks_bev);
    if (!starts) return of_runs(threads, bev, cell_count);
    const Indices firsts(*starts), counts(lengths.value());
    return Intervals(threads, firsts.size(), bev.size(), cell_count, [&](int64_t at) {
      if (counts[at] <= 0) return Listed{-1, 0, 0};
      const int64_t start = checked_index("interval_starts", at, firsts[at], bev.size());
      return Listed{bev[start], start, counts[at]};
    });
  }

  // Interval i goes to interval_cells[i] and ends where the next begins.
  static Intervals of_offsets(const Threads& threads, Indices interval_cells,
                              const int32_t* offsets, int64_t ranks, int64_t cell_count) {
    return Intervals(threads, interval_cells.size(), ranks, cell_count, [&](int64_t at) {
      const int64_t start = checked_index("interval_offsets", at, offsets[at], ranks + 1);
      return Listed{interval_cells[at], start, offsets[at + 1] - start};
    });
  }

 private:
  struct Listed {
    int64_t cell, start, length;
  };

  template <class ListedAt>
  Intervals(const Threads& threads, int64_t count, int64_t ranks, int64_t cell_count,
            const ListedAt& listed_at)
      : cells(count), spans(count) {
    std::atomic<int64_t> total{0};
    threads.for_ranges(count, 4096, [&](Range range) {
      int64_t kept = 0;
      for (int64_t at = range.begin; at < range.end; ++at) {
        const auto [cell, start, length] = listed_at(at);
        cells[at] = -1, spans[at] = {0, 0};
        if (length <= 0 || !in_range(cell, cell_count)) continue;
        if (length > ranks - start) {
          fail(Fault::index,
               "interval_lengths[%" PRId64 "] must end the interval within the %" PRId64
               " ranks, got %" PRId64 " from start %" PRId64,
               at, ranks, length, start);
        }
        cells[at] = cell;
        spans[at] = {static_cast<int32_t>(start), static_cast<int32_t>(start + length)};
        kept += length;
      }
      total += kept;
    });
    total_length = total;
  }

  static Intervals of_runs(const Threads& threads, Indices bev, int64_t cell_count) {
    // Each part lists its runs from its own first position on; they are closed up afterwards.
    const Buffer<int32_t> starts(bev.size() + 1);
    const int64_t parts = threads.parts(bev.size(), 1 << 15);
    const Buffer<int64_t> ends(parts);
    threads.run(parts, [&](int64_t part) {
      const Range range = even_part(bev.size(), parts, part);
      int64_t end = range.begin;
      for (int64_t at = range.begin; at < range.end; ++at) {
        starts[end] = at;
        end += at == 0 || bev[at] != bev[at - 1];
      }
      ends[part] = end;
    });
    int64_t runs = 0;
    for (int64_t part = 0; part < parts; ++part) {
      for (int64_t at = even_part(bev.size(), parts, part).begin; at < ends[part]; ++at) {
        starts[runs++] = starts[at];
      }
    }
    starts[runs] = bev.size();
    return Intervals(threads, runs, bev.size(), cell_count, [&](int64_t at) {
      return Listed{bev[starts[at]], starts[at], starts[at + 1] - starts[at]};
    });
  }
};

}  // namespace driving_ops
