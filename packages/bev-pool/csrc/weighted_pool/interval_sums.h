// Sums each cell's terms, a depth value times a feature row, with its channels in registers.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "driving_ops/cell_map.h"
#include "driving_ops/vec_wide.h"
#include "intervals.h"

namespace driving_ops {

// A tile is one strip of cells from each of two neighbouring lines of the map. The strips are
// summed in alternation, since a ray that crosses one line also crosses the next and its feature
// row is then still cached.
constexpr int kStrips = 2;

class StripTiling {
 public:
  // `width` is the map's last size, and a strip has about `most_cells` at most. Strips begin at
  // multiples of `unit` cells, so that no two share a cache line of the map.
  StripTiling(int64_t cells, int64_t width, int64_t most_cells, int64_t unit)
      : cells_(cells), unit_(unit), line_(width * ceil_div(kShortestLine, width)) {
    const int64_t pieces = ceil_div(line_, std::max(most_cells, unit));
    length_ = ceil_div(ceil_div(line_, pieces), unit) * unit;
    down_ = ceil_div(cells_, kStrips * line_);
  }

  int64_t count() const { return down_ * ceil_div(line_, length_); }
  int64_t length() const { return length_; }

  // Tiles run down the map, since a tile shares the most rays with the one below it. A strip is
  // empty where a tile hangs over the end of the map.
  Range strip(int64_t tile, int index) const {
    const int64_t line = (tile % down_ * kStrips + index) * line_, left = tile / down_ * length_;
    return {edge(line + left), edge(line + std::min(left + length_, line_))};
  }

 private:
  int64_t edge(int64_t cell) const { return std::min(ceil_div(cell, unit_) * unit_, cells_); }

  // In cells. Shorter strips write the map slowly, so a narrow map's lines are taken together.
  static constexpr int64_t kShortestLine = 64;
  int64_t cells_, unit_, line_, length_, down_;
};

// What the forward pass reads. `intervals` are sorted by cell.
template <class T, class Index>
struct Terms {
  const Intervals& intervals;
  Ranks<Index> ranks;
  const T* depth;
  const Wide<T>* feat;
  int64_t row_size;
};

template <class T>
DRIVING_OPS_INLINE WideVec<Wide<T>> load_weight(const T* from) {
  if constexpr (kWideLanes == kLanes) {
    return load_broadcast(from);
  } else {
    return broadcast_wide(widen(*from));
  }
}

// Sums the terms of a range of intervals, for kVectors vectors of channels from `channel` on.
template <int kVectors, class T, class Index>
DRIVING_OPS_INLINE void sum_channels(const Terms<T, Index>& terms, Range intervals, int64_t channel,
                                     Wide<T>* sums) {
  const Ranks<Index>& ranks = terms.ranks;
  WideVec<Wide<T>> totals[kVectors] = {};
  for (int64_t i = intervals.begin; i < intervals.end; ++i) {
    const int64_t begin = terms.intervals.begins[i], end = terms.intervals.ends[i];
    ranks.prefetch_after(begin);
    const Index* soon = ranks.depth_ahead(end);
    for (int64_t at = begin; at < end; ++at) {
      prefetch_past(terms.depth, static_cast<uintptr_t>(soon[at]) * sizeof(T));
      const auto weight = load_weight(terms.depth + ranks.point(at));
      const Wide<T>* row = terms.feat + channel + ranks.row(at) * terms.row_size;
#pragma GCC unroll 14
      for (int v = 0; v < kVectors; ++v) totals[v] += weight * load_wide(row + v * kWideLanes);
    }
  }
#pragma GCC unroll 14
  for (int v = 0; v < kVectors; ++v) store(sums + channel + v * kWideLanes, totals[v]);
}

// A strip being summed: its cells, a row of sums for each, and the next interval to read.
template <class W>
struct Strip {
  Range cells;
  W* sums;
  int64_t interval;
};

// Step i sums cell i of each strip. Returns the first of `steps` at which any strip has an
// interval, and zeroes the sums of the steps that it skips.
template <class W>
DRIVING_OPS_INLINE int64_t skip_empty(const Intervals& intervals, const Strip<W> (&strips)[kStrips],
                                      Range steps, int64_t row_size) {
  auto [step, end] = steps;
  for (const auto& [cells, sums, next] : strips) {
    if (next == intervals.count) continue;
    end = std::min(end, static_cast<uint32_t>(intervals.cells[next]) - cells.begin);
    if (end <= step) return step;
  }
  for (const Strip<W>& strip : strips) {
    std::fill(strip.sums + step * row_size, strip.sums + end * row_size, 0);
  }
  return end;
}

// Covers each row in passes of kVectors vectors, of which the last may overlap the one before.
template <int kVectors, class T, class Index>
void sum_tile(const Terms<T, Index> terms, Strip<Wide<T>> (&strips)[kStrips]) {
  const Intervals& intervals = terms.intervals;
  const int64_t last_pass = terms.row_size - kVectors * kWideLanes;
  const int64_t steps = std::max(strips[0].cells.size(), strips[1].cells.size());
  for (int64_t step = 0; step < steps; ++step) {
    step = skip_empty(intervals, strips, {step, steps}, terms.row_size);
    for (auto& [cells, sums, next] : strips) {
      if (step >= cells.size()) continue;
      const int64_t first = next;
      while (next < intervals.count && intervals.cells[next] == cells.begin + step) ++next;
      for (int64_t channel = 0; channel < terms.row_size; channel += kVectors * kWideLanes) {
        sum_channels<kVectors>(terms, {first, next}, std::min(channel, last_pass),
                               sums + step * terms.row_size);
      }
    }
  }
}

// The sum_tile that covers a row in the fewest passes.
template <class T, class Index, int... kIndex>
auto tile_kernel(int64_t vectors, std::integer_sequence<int, kIndex...>) {
  static constexpr decltype(&sum_tile<1, T, Index>) kKernels[] = {sum_tile<kIndex + 1>...};
  return kKernels[ceil_div(vectors, ceil_div(vectors, sizeof...(kIndex))) - 1];
}

// Writes every element of `map` once.
template <class T, class Index>
void sum_intervals(const Threads& threads, const Terms<T, Index>& terms, const Tensor& map) {
  using W = Wide<T>;
  // AVX2 has sixteen registers. Eight of AVX-512's hold the usual channel counts in one pass.
  constexpr int kMostVectors = (kWideLanes > kLanes ? 8 : 14) / WideVec<W>::kParts;
  constexpr int64_t kUnit = std::max<int64_t>(16, 64 / sizeof(T));
  const CellMap sizes(map, kWideLanes);
  const Intervals& intervals = terms.intervals;
  T* out = faulted_in<T>(threads, map);
  const bool streaming = worth_streaming_cells(sizes, kUnit, out);
  // Short strips leave the cache to the feature rows, but only streaming writes them quickly.
  const int64_t strip_bytes = streaming ? 32 << 10 : 48 << 10;
  const int64_t wanted_parts =
      threads.parts(intervals.total_length + sizes.cells, (1 << 16) / sizes.row_size, 32);
  const StripTiling tiling(sizes.cells, map.size(-1),
                           std::min<int64_t>(strip_bytes / (sizes.row_size * sizeof(W)),
                                             sizes.cells / (kStrips * wanted_parts)),
                           kUnit);
  const auto sum = tile_kernel<T, Index>(sizes.row_size / kWideLanes,
                                         std::make_integer_sequence<int, kMostVectors>{});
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
      sum(terms, strips);
      for (const Strip<W>& strip : strips) {
        write_cells(sizes, strip.cells, strip.sums, out, streaming);
      }
    }
    if (streaming) finish_streaming();
  });
}

}  // namespace driving_ops
