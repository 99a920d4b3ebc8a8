// Gradients for any ranks and intervals, by grouping the ranks that share a feature row.
#pragma once

#include <algorithm>
#include <cstdint>

#include "driving_ops/grouping.h"
#include "intervals.h"
#include "ray_gradients.h"
#include "terms.h"

namespace driving_ops {

// The ranks of a run of intervals, grouped by feature row.
struct RowUses {
  Buffer<int32_t> offsets, cells, points;

  // Takes intervals from `next` on, and advances it. Overlapping intervals can name far more ranks
  // than there are, so it stops before memory would outgrow the input.
  RowUses(const Threads& threads, const Ranks& ranks, const Intervals& intervals, int64_t& next) {
    const int64_t room = std::max({ranks.depth.size(), ranks.feat_rows, intervals.size()});
    const int64_t first = next;
    const Buffer<int32_t> before(intervals.size() - first + 1);
    int64_t total = before[0] = 0;
    for (; next < intervals.size() && total + intervals.spans[next].size() <= room; ++next) {
      before[next - first + 1] = total += intervals.spans[next].size();
    }
    struct Use {
      int32_t row, cell, point;
    };
    const Buffer<Use> listed(total);
    threads.for_segments(before.data(), next - first, 1, 1 << 14, [&](Range range) {
      for (int64_t i = range.begin, to = before[i]; i < range.end; ++i) {
        for (auto [at, end] = intervals.spans[first + i]; at < end; ++at) {
          listed[to++] = {ranks.row(at), intervals.cells[first + i], ranks.point(at)};
        }
      }
    });
    offsets = Buffer<int32_t>(ranks.feat_rows + 1);
    cells = Buffer<int32_t>(total), points = Buffer<int32_t>(total);
    group_by_key(
        threads, total, ranks.feat_rows, offsets.data(), [&](int64_t i) { return listed[i].row; },
        [&](int32_t position, int64_t i) {
          cells[position] = listed[i].cell, points[position] = listed[i].point;
        });
  }
};

// Adds to zeroed, widened gradients.
template <class W>
[[gnu::noinline]] void add_rank_gradients(const Threads& threads, const Ranks& ranks,
                                          const Intervals& intervals, const CellRows<W>& grad,
                                          const W* depth, const W* feat, int64_t row_size,
                                          W* grad_depth, W* grad_feat) {
  for (int64_t next = 0; next < intervals.size();) {
    const RowUses uses(threads, ranks, intervals, next);
    const int32_t* offsets = uses.offsets.data();
    const Buffer<W> dots(uses.points.size());
    threads.for_segments(offsets, ranks.feat_rows, 1, (1 << 16) / row_size, [&](Range rows) {
      const int64_t begin = offsets[rows.begin], end = offsets[rows.end];
      const W* cell_rows = grad.number_rows(uses.cells.data() + begin, end - begin);
      for (int64_t i = begin; i < end; ++i) dots[i] = depth[uses.points[i]];
      const TermAdder<W, true> adder(row_size);
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        const int64_t first = offsets[row], count = offsets[row + 1] - first;
        adder.add_and_dot(cell_rows, uses.cells.data() + first, dots.data() + first, count,
                          grad_feat + row * row_size, feat + row * row_size);
      }
    });
    // One thread, since depth ranks may repeat.
    for (int64_t i = 0; i < dots.size(); ++i) grad_depth[uses.points[i]] += dots[i];
  }
}

template <class T>
void rank_gradients(const Threads& threads, const Backward<T>& pass, const Ranks& ranks,
                    const Intervals& intervals) {
  using W = Wide<T>;
  const int64_t channels = pass.map.channels, row_size = pass.map.row_size;
  const WideRows<W> depth(threads, pass.depth, ranks.depth_values, 1, 1);
  const Buffer<W> grad_depth(ranks.depth_values, 0), grad_feat(ranks.feat_rows * row_size, 0);
  add_rank_gradients(threads, ranks, intervals, pass.grad, depth.data(), pass.feat, row_size,
                     grad_depth.data(), grad_feat.data());
  convert_values(grad_depth.data(), ranks.depth_values, pass.grad_depth);
  for (int64_t row = 0; row < ranks.feat_rows; ++row) {
    convert_values(&grad_feat[row * row_size], channels, pass.grad_feat + row * channels);
  }
}

}  // namespace driving_ops
