// Sums each cell's terms, a depth value times a feature row, with its channels in registers.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "driving_ops/cell_map.h"
#include "intervals.h"

namespace driving_ops {

// A tile is a strip of cells from each of two neighbouring lines of the map, summed in turns: a ray
// that crosses one crosses the other, and its feature row is then still in the first-level cache.
constexpr int kStrips = 2;

class StripTiling {
 public:
  // `width` is the map's last size, and a strip has about `most_cells` at most.
  StripTiling(int64_t cells, int64_t width, int64_t most_cells)
      : cells_(cells), line_(width * ceil_div(kShortestLine, width)) {
    const int64_t pieces = ceil_div(line_, std::max(most_cells, kCacheLine));
    length_ = ceil_div(ceil_div(line_, pieces), kCacheLine) * kCacheLine;
    across_ = ceil_div(line_, length_);
  }

  int64_t count() const { return ceil_div(cells_, kStrips * line_) * across_; }
  int64_t length() const { return length_; }

  // Empty where a tile hangs over the end of the map.
  Range strip(int64_t tile, int index) const {
    const int64_t line = (tile / across_ * kStrips + index) * line_;
    const int64_t begin = std::min(line + tile % across_ * length_, cells_);
    return {begin, std::min({begin + length_, line + line_, cells_})};
  }

 private:
  // In cells. Shorter strips write the map slowly, so a narrow map's lines are taken together.
  static constexpr int64_t kShortestLine = 64, kCacheLine = 16;
  int64_t cells_, line_, length_, across_;
};

// `intervals` are sorted by cell.
template <class W, class Index>
struct Terms {
  const Intervals& intervals;
  Ranks<Index> ranks;
  const W *depth, *feat;
  int64_t row_size;
};

// Where a strip's rows of sums go, and the first interval that is not of an earlier cell.
template <class W>
struct Strip {
  Range cells;
  W* sums;
  int64_t interval;
};

// Writes kVectors vectors of a tile's sums, from `channel` on.
template <int kVectors, class W, class Index>
void sum_channels(const Terms<W, Index> terms, const Strip<W>* tile, int64_t channel) {
  constexpr int64_t kAhead = 32;
  const Intervals& intervals = terms.intervals;
  const W* feat = terms.feat + channel;
  Strip<W> strips[kStrips];
  std::copy_n(tile, kStrips, strips);
  for (int64_t step = 0; step < strips[0].cells.size(); ++step) {
    for (auto& [range, sums, next] : strips) {
      if (step >= range.size()) continue;
      Vec<W> totals[kVectors] = {};
      for (; next < intervals.count && intervals.cells[next] == range.begin + step; ++next) {
        const int64_t begin = intervals.begins[next], end = intervals.ends[next];
        terms.ranks.prefetch_after(begin);
        // Each weight is in a cache line of its own.
        const Index* soon = terms.ranks.depth + (end + kAhead <= terms.ranks.size ? kAhead : 0);
        for (int64_t at = begin; at < end; ++at) {
          prefetch_past(terms.depth, static_cast<uintptr_t>(soon[at]) * sizeof(W));
          const Vec<W> weight = broadcast(terms.depth[terms.ranks.point(at)]);
          const W* row = feat + terms.ranks.row(at) * terms.row_size;
#pragma GCC unroll 12
          for (int v = 0; v < kVectors; ++v) totals[v] += weight * load(row + v * kLanes);
        }
      }
      W* to = sums + step * terms.row_size + channel;
#pragma GCC unroll 12
      for (int v = 0; v < kVectors; ++v) store(to + v * kLanes, totals[v]);
    }
  }
}

// Covers a row in the fewest passes, of nearly equal width, that the registers allow.
template <class W, class Index, int... kIndex>
void sum_tile(const Terms<W, Index>& terms, const Strip<W>* tile,
              std::integer_sequence<int, kIndex...>) {
  static constexpr decltype(&sum_channels<1, W, Index>) kPasses[] = {sum_channels<kIndex + 1>...};
  const int64_t vectors = terms.row_size / kLanes, passes = ceil_div(vectors, sizeof...(kIndex));
  for (int64_t pass = 0; pass < passes; ++pass) {
    const Range part = even_part(vectors, passes, pass);
    kPasses[part.size() - 1](terms, tile, part.begin * kLanes);
  }
}

// Writes every element of `map` once.
template <class T, class Index>
void sum_intervals(const Threads& threads, const Terms<Wide<T>, Index>& terms, const Tensor& map) {
  using W = Wide<T>;
  constexpr int kMostVectors = 12 / Vec<W>::kParts;  // of the sixteen registers that x86 has
  constexpr int64_t kStripBytes = 48 << 10;          // leaves the cache to the feature rows
  const CellMap sizes(map);
  const Intervals& intervals = terms.intervals;
  const int64_t wanted_parts =
      threads.parts(intervals.total_length + sizes.cells, (1 << 16) / sizes.row_size, 16);
  const StripTiling tiling(sizes.cells, map.size(-1),
                           std::min<int64_t>(kStripBytes / (sizes.row_size * sizeof(W)),
                                             sizes.cells / (kStrips * wanted_parts)));
  T* out = faulted_in<T>(threads, map);
  const int64_t parts = std::min(wanted_parts, tiling.count());
  threads.run(parts, [&](int64_t part) {
    const int64_t strip_size = tiling.length() * sizes.row_size;
    const Buffer<W> sums(kStrips * strip_size);
    const Range tiles = even_part(tiling.count(), parts, part);
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      Strip<W> strips[kStrips];
      for (int i = 0; i < kStrips; ++i) {
        const Range cells = tiling.strip(tile, i);
        strips[i] = {cells, &sums[i * strip_size], intervals.first_from(cells.begin)};
      }
      sum_tile(terms, strips, std::make_integer_sequence<int, kMostVectors>{});
      for (const Strip<W>& strip : strips) write_cells(sizes, strip.cells, strip.sums, out);
    }
  });
}

}  // namespace driving_ops
