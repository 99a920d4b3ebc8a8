// Gradients for any ranks and intervals, by grouping the ranks that share a feature row.
#pragma once

#include <algorithm>
#include <cstdint>

#include "driving_ops/grouping.h"
#include "intervals.h"
#include "term_gradients.h"
#include "wide_rows.h"

namespace driving_ops {

// The ranks of a run of intervals, grouped by feature row.
struct RowUses {
  Buffer<int32_t> offsets, cells, points;

  // Takes intervals from `next` on, and advances it. Overlapping intervals can name far more ranks
  // than there are, so it stops before memory would outgrow the input.
  template <class Index>
  RowUses(const Threads& threads, const Ranks<Index>& ranks, const Intervals& intervals,
          int64_t& next) {
    const int64_t room = std::max({ranks.size, ranks.feat_rows, intervals.count});
    const int64_t first = next;
    const Buffer<int32_t> before(intervals.count - first + 1);
    int64_t total = before[0] = 0;
    for (; next < intervals.count && total + intervals.length(next) <= room; ++next) {
      before[next - first + 1] = total += intervals.length(next);
    }
    struct Use {
      int32_t row, cell, point;
    };
    const Buffer<Use> listed(total);
    threads.for_segments(before.data(), next - first, 1, 1 << 14, [&](Range range) {
      for (int64_t i = range.begin, to = before[i]; i < range.end; ++i) {
        for (int64_t at = intervals.begins[first + i]; at < intervals.ends[first + i]; ++at) {
          const int32_t row = ranks.row(at), point = ranks.point(at);
          listed[to++] = {row, intervals.cells[first + i], point};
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

// Adds the gradients of the terms in `uses` to `grad_depth` and `grad_feat`.
template <class W>
[[gnu::noinline]] void add_use_gradients(const Threads& threads, const RowUses& uses,
                                         const CellRows<W>& grad, const W* depth, const W* feat,
                                         int64_t row_size, W* grad_depth, W* grad_feat) {
  const int32_t* offsets = uses.offsets.data();
  const Buffer<W> dots(uses.points.size());
  threads.for_segments(offsets, uses.offsets.size() - 1, 1, (1 << 16) / row_size, [&](Range rows) {
    // `dots` first holds the weights, fetched in one loop so that their cache misses overlap.
    for (int64_t i = offsets[rows.begin]; i < offsets[rows.end]; ++i) {
      dots[i] = depth[uses.points[i]];
    }
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t first = offsets[row]; first < offsets[row + 1]; first += kLanes) {
        const int count = std::min<int64_t>(kLanes, offsets[row + 1] - first);
        Vec<W> lane_dots[kLanes] = {};
        for (int done = 0; done < count; done += kQuad) {
          TermQuad<W> terms;
          for (int i = 0; i < kQuad; ++i) {
            const bool present = done + i < count;
            terms.weights[i] = present ? dots[first + done + i] : 0;
            terms.grads[i] = grad[present ? uses.cells[first + done + i] : -1];
          }
          add_gradients(terms, feat + row * row_size, row_size, grad_feat + row * row_size,
                        lane_dots + done, 1);
        }
        store_first(&dots[first], lane_sums(lane_dots), count);
      }
    }
  });
  // One thread, since depth ranks may repeat.
  for (int64_t i = 0; i < dots.size(); ++i) grad_depth[uses.points[i]] += dots[i];
}

template <class T, class Index>
void rank_gradients(const Threads& threads, const Backward<T>& pass, const Ranks<Index>& ranks,
                    const Intervals& intervals) {
  using W = Wide<T>;
  const int64_t channels = pass.map.channels, row_size = pass.map.row_size;
  const WideRows<W> depth(threads, pass.depth, ranks.depth_values, 1, 1);
  const Buffer<W> grad_depth(ranks.depth_values, 0), grad_feat(ranks.feat_rows * row_size, 0);
  for (int64_t next = 0; next < intervals.count;) {
    add_use_gradients(threads, RowUses(threads, ranks, intervals, next), pass.grad, depth.data(),
                      pass.feat, row_size, grad_depth.data(), grad_feat.data());
  }
  convert_values(grad_depth.data(), ranks.depth_values, pass.grad_depth);
  for (int64_t row = 0; row < ranks.feat_rows; ++row) {
    convert_values(&grad_feat[row * row_size], channels, pass.grad_feat + row * channels);
  }
}

}  // namespace driving_ops
