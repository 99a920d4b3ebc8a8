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
  struct Use {
    int32_t cell, point;
  };
  Buffer<int32_t> offsets;
  Buffer<Use> uses;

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
    const Buffer<Use> listed(total);
    const Buffer<int32_t> rows(total);
    threads.for_segments(before.data(), next - first, 1, 1 << 14, [&](Range range) {
      for (int64_t i = range.begin, to = before[i]; i < range.end; ++i) {
        for (auto [at, end] = intervals.spans[first + i]; at < end; ++at, ++to) {
          rows[to] = ranks.row(at);
          listed[to] = {intervals.cells[first + i], static_cast<int32_t>(ranks.point(at))};
        }
      }
    });
    offsets = Buffer<int32_t>(ranks.feat_rows + 1);
    uses = Buffer<Use>(total);
    group_by_key(
        threads, total, ranks.feat_rows, offsets.data(), [&](int64_t i) { return rows[i]; },
        [&](int32_t position, int64_t i) { uses[position] = listed[i]; });
  }
};

template <class T>
void rank_gradients(const Threads& threads, const Backward<T>& pass, const Ranks& ranks,
                    const Intervals& intervals) {
  using W = Wide<T>;
  const int64_t row_size = pass.map.row_size;
  const Buffer<W> depth_sums(ranks.depth_values, 0), feat_sums(ranks.feat_rows * row_size, 0);
  for (int64_t next = 0; next < intervals.size();) {
    const RowUses grouped(threads, ranks, intervals, next);
    const int32_t* offsets = grouped.offsets.data();
    const Buffer<W> dots(grouped.uses.size());
    threads.for_segments(offsets, ranks.feat_rows, 1, (1 << 16) / row_size, [&](Range rows) {
      constexpr int64_t kBatch = 64;
      Term<W> terms[kBatch];
      W batch_dots[kBatch];
      const TermAdder<W> add(row_size);
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        for (int64_t first = offsets[row]; first < offsets[row + 1]; first += kBatch) {
          const int64_t count = std::min(kBatch, offsets[row + 1] - first);
          for (int64_t i = 0; i < count; ++i) {
            const auto [cell, point] = grouped.uses[first + i];
            terms[i] = {pass.grad[cell], widen(pass.depth[point])};
          }
          add(terms, count, &feat_sums[row * row_size]);
          dot_terms(terms, count, pass.feat + row * row_size, row_size, batch_dots);
          std::copy_n(batch_dots, count, &dots[first]);
        }
      }
    });
    // One thread, since depth ranks may repeat.
    for (int64_t i = 0; i < dots.size(); ++i) depth_sums[grouped.uses[i].point] += dots[i];
  }
  threads.for_ranges(ranks.depth_values, 1 << 16, [&](Range range) {
    for (int64_t point = range.begin; point < range.end; point += kLanes) {
      const int count = std::min<int64_t>(kLanes, range.end - point);
      store_first(pass.grad_depth + point, load_first(&depth_sums[point], count), count);
    }
  });
  threads.for_ranges(ranks.feat_rows, (1 << 16) / row_size, [&](Range rows) {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      pass.store_grad_feat(row, &feat_sums[row * row_size]);
    }
  });
}

}  // namespace driving_ops
