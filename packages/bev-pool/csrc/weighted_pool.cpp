// The forward pass of bev_pool_v2, bev_pool_v3 and splat.
#include "driving_ops/cell_map.h"
#include "driving_ops/entry.h"
#include "intervals.h"
#include "terms.h"

namespace driving_ops {
namespace {

// Looks up a batch of terms before summing any, so that their cache misses overlap.
template <class T>
void add_intervals(const TileItem* items, int64_t count, const Span* spans, const Ranks ranks,
                   const T* depth, const Wide<T>* feat, int64_t row_size, Wide<T>* sums) {
  constexpr int kBatch = 256;
  Term<Wide<T>> terms[kBatch];
  struct {
    int32_t row, length;
  } runs[kBatch];
  int term_count = 0, run_count = 0;
  const TermAdder<Wide<T>> add(row_size);
  const auto flush = [&] {
    for (int run = 0, first = 0; run < run_count; first += runs[run++].length) {
      add(terms + first, runs[run].length, sums + runs[run].row * row_size);
    }
    term_count = run_count = 0;
  };
  for (int64_t i = 0; i < count; ++i) {
    for (auto [at, end] = spans[items[i].item]; at < end;) {
      const int length = std::min(end - at, kBatch - term_count);
      runs[run_count++] = {items[i].row, length};
      for (const int32_t stop = at + length; at < stop; ++at) {
        terms[term_count++] = {feat + ranks.row(at) * row_size, widen(depth[ranks.point(at)])};
      }
      if (term_count == kBatch) flush();
    }
  }
  flush();
}

void pool_intervals(const Threads& threads, const Tensor& depth, const Tensor& feat,
                    const Ranks& ranks, const Intervals& intervals, const Tensor& map) {
  const CellMap sizes(map);
  with_floats(map, [&](auto zero) {
    using T = decltype(zero);
    const FeatureRows<Wide<T>> rows(threads, sizes, feat.data<T>(), ranks.feat_rows);
    // Small tiles leave the cache to the feature rows.
    sum_tiles(threads, sizes, map.result<T>(), intervals.cells.data(), intervals.size(),
              intervals.total_length, 48 << 10,
              [&](const TileItem* items, int64_t count, Wide<T>* sums) {
                add_intervals(items, count, intervals.spans.data(), ranks, depth.data<T>(),
                              rows.data(), sizes.row_size, sums);
              });
  });
}

void pool_ranks(const Threads& threads, Tensor depth, Tensor feat, Tensor ranks_depth,
                Tensor ranks_feat, Tensor ranks_bev, std::optional<Tensor> starts,
                std::optional<Tensor> lengths, Tensor map) {
  if (map.numel() == 0) return;
  pool_intervals(threads, depth, feat, Ranks(ranks_depth, ranks_feat, depth, feat),
                 Intervals::of_ranks(threads, ranks_bev, starts, lengths, CellMap(map).cells), map);
}

void splat(const Threads& threads, Tensor depth, Tensor feat, Tensor ranks_depth, Tensor ranks_feat,
           Tensor interval_cells, Tensor interval_offsets, Tensor map) {
  if (map.numel() == 0) return;
  const Intervals intervals =
      Intervals::of_offsets(threads, Indices(interval_cells), interval_offsets.data<int32_t>(),
                            ranks_depth.numel(), CellMap(map).cells);
  pool_intervals(threads, depth, feat, Ranks(ranks_depth, ranks_feat, depth, feat), intervals, map);
}

}  // namespace

DRIVING_OPS_ENTRY(pool_ranks)
DRIVING_OPS_ENTRY(splat)

}  // namespace driving_ops
