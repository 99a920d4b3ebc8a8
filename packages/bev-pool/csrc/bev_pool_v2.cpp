// bev_pool_v2 and bev_pool_v3: depth-weighted feature rows summed into the cells that ranks name.
#include <atomic>
#include <numeric>
#include <optional>

#include "driving_ops/entry.h"
#include "driving_ops/grouping.h"
#include "weighted_pool/backward.h"
#include "weighted_pool/forward.h"
#include "weighted_pool/rank_gradients.h"
#include "weighted_pool/ray_gradients.h"

namespace driving_ops {
namespace {

// Whether more than a sixteenth of a sample of the ranks are out of order. Either answer leads to
// the same result; it only picks the faster way.
bool is_shuffled(Indices ranks_bev) {
  const int64_t step = ranks_bev.size() / 512 + 1;
  int64_t votes = 0;
  for (int64_t at = 1; at < ranks_bev.size(); at += step) {
    votes += ranks_bev[at] < ranks_bev[at - 1] ? 15 : -1;
  }
  return votes > 0;
}

// Sorts the ranks themselves by cell. Shuffled ranks would make one interval each, and sorting
// those would leave a cache miss for every rank.
template <class Index>
void pool_shuffled(const Threads& threads, const Tensor& depth, const Tensor& feat,
                   const Ranks<Index>& ranks, Indices ranks_bev, const Tensor& map) {
  const int64_t count = ranks_bev.size(), cells = CellMap(map).cells;
  const Buffer<int32_t> offsets(cells + 1), points(count), rows(count), every_cell(cells);
  std::iota(every_cell.data(), every_cell.data() + cells, 0);
  group_by_key(
      threads, count, cells, offsets.data(),
      [=](int64_t at) { return in_range(ranks_bev[at], cells) ? ranks_bev[at] : -1; },
      [&](int32_t position, int64_t at) {
        points[position] = ranks.point(at), rows[position] = ranks.row(at);
      });
  pool_intervals<int32_t>(threads, depth, feat,
                          {points.data(), rows.data(), count, ranks.depth_values, ranks.feat_rows},
                          intervals_of_offsets(cells, every_cell.data(), offsets.data(), count),
                          map);
}

void pool_ranks(const Threads& threads, Tensor depth, Tensor feat, Tensor ranks_depth,
                Tensor ranks_feat, Tensor ranks_bev, std::optional<Tensor> starts,
                std::optional<Tensor> lengths, Tensor map) {
  if (map.numel() == 0) return;
  const Indices bev(ranks_bev);
  const int64_t cells = CellMap(map).cells;
  with_indices(ranks_depth, [&](auto zero) {
    const auto ranks = ranks_into<decltype(zero)>(depth, feat, ranks_depth, ranks_feat);
    if (!starts && bev.size() > cells && is_shuffled(bev)) {
      return pool_shuffled(threads, depth, feat, ranks, bev, map);
    }
    pool_intervals(threads, depth, feat, ranks,
                   intervals_of_ranks(threads, bev, starts, lengths, cells), map);
  });
}

// Writes cells[point] for the ranks of some intervals. Returns whether each of those ranks pairs
// its point with the pixel that the point lies behind.
template <class Index>
bool mark_points(const FrustumShape shape, const Ranks<Index> ranks, const Intervals& intervals,
                 Range range, int32_t* cells) {
  int32_t differences = 0;
  for (int64_t i = range.begin; i < range.end; ++i) {
    const int32_t cell = intervals.cells[i];
    const int64_t end = intervals.ends[i];
    const Index* soon = ranks.depth_ahead(end);
    for (int64_t at = intervals.begins[i]; at < end; ++at) {
      prefetch_past(cells, static_cast<uintptr_t>(soon[at]) * sizeof(int32_t));
      const int64_t point = ranks.point(at);
      differences |= ranks.row(at) ^ shape.pixel_of(point);
      __atomic_store_n(cells + point, cell, __ATOMIC_RELAXED);
    }
  }
  return differences == 0;
}

// Each point's cell, or -1 if it has none. Gives nothing unless the ranks are those of a frustum:
// no point is named twice, and each is paired with the pixel that it lies behind.
template <class Index>
std::optional<Buffer<int32_t>> frustum_cells(const Threads& threads, const FrustumShape shape,
                                             const Ranks<Index> ranks, const Intervals& intervals) {
  if (shape.pixels() != ranks.feat_rows || intervals.total_length > ranks.depth_values) return {};
  Buffer<int32_t> buffer(ranks.depth_values);
  int32_t* cells = buffer.data();
  threads.for_ranges(buffer.size(), 1 << 16,
                     [=](Range range) { std::fill(cells + range.begin, cells + range.end, -1); });
  std::atomic<bool> foreign_pixel{false};
  const int64_t grain = (intervals.count << 14) / (intervals.total_length + 1);
  threads.for_ranges(intervals.count, grain, [&](Range range) {
    if (!mark_points(shape, ranks, intervals, range, cells)) foreign_pixel = true;
  });
  if (foreign_pixel) return {};
  std::atomic<int64_t> named{0};
  threads.for_ranges(buffer.size(), 1 << 16, [&](Range range) {
    int32_t count = 0;
    for (int64_t point = range.begin; point < range.end; ++point) count += cells[point] >= 0;
    named += count;
  });
  if (named != intervals.total_length) return {};
  return buffer;
}

void pool_ranks_backward(const Threads& threads, Operands operands, Tensor ranks_depth,
                         Tensor ranks_feat, Tensor ranks_bev, std::optional<Tensor> starts,
                         std::optional<Tensor> lengths) {
  const FrustumShape shape(operands.depth);
  const Intervals intervals = intervals_of_ranks(threads, Indices(ranks_bev), starts, lengths,
                                                 CellMap(operands.grad).cells);
  with_indices(ranks_depth, [&](auto zero) {
    const auto ranks =
        ranks_into<decltype(zero)>(operands.depth, operands.feat, ranks_depth, ranks_feat);
    const auto point_cells = frustum_cells(threads, shape, ranks, intervals);
    operands.prepare(threads, intervals.cells, intervals.count, [&](const auto& pass) {
      point_cells ? ray_gradients(threads, pass, shape, point_cells->data())
                  : rank_gradients(threads, pass, ranks, intervals);
    });
  });
}

}  // namespace

DRIVING_OPS_ENTRY(pool_ranks)
DRIVING_OPS_ENTRY(pool_ranks_backward)

}  // namespace driving_ops
