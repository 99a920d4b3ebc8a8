// The maximum, mean or sum of each group of a matrix's rows.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "driving_ops/streaming.h"
#include "driving_ops/tensor.h"
#include "driving_ops/threads.h"
#include "driving_ops/vec.h"
#include "driving_ops/vec_memory.h"

namespace driving_ops {

// The order matches runtime/reduction.py.
enum class Reduction { max, mean, sum };

// Group g holds the rows members[offsets[g] .. offsets[g + 1]), in that order. None is empty.
struct Groups {
  const int32_t* offsets;
  const int32_t* members;
  int64_t count;

  int32_t size(int64_t group) const { return offsets[group + 1] - offsets[group]; }

  // The member to prefetch while members[at] is read: the processor cannot guess its row.
  int64_t member_after(int64_t at) const {
    constexpr int64_t kRowsAhead = 32;
    return members[std::min<int64_t>(at + kRowsAhead, offsets[count] - 1)];
  }
};

// A row number with as many bits as Wide<T>, so that one mask can select both values and rows.
template <class T>
using Winner = MaskLane<Wide<T>>;

// `channels` rounded up to whole vectors.
constexpr int64_t padded(int64_t channels) { return ceil_div(channels, kLanes) * kLanes; }

// Calls body(channel, lanes) for each vector of a row; only the last can be short.
template <class Body>
DRIVING_OPS_INLINE void for_channel_vectors(int64_t channels, Body body) {
  int64_t channel = 0;
  for (; channel + kLanes <= channels; channel += kLanes) body(channel, kLanes);
  if (channel < channels) body(channel, static_cast<int>(channels - channel));
}

// The channels that are held in registers together: kVectors vectors of `lanes` values each.
template <int vectors>
struct ChannelTile {
  static constexpr int kVectors = vectors;
  int64_t first;
  int lanes = kLanes;

  int64_t channel(int vector) const { return first + vector * kLanes; }
};

// Covers channels[first ..] with the widest tiles that fit, of at most kVectors vectors.
template <int kVectors, class Body>
DRIVING_OPS_INLINE void for_channel_tiles(int64_t channels, Body body, int64_t first = 0) {
  constexpr int64_t kWidth = kVectors * kLanes;
  if constexpr (kVectors > 1) {
    for (; first + kWidth <= channels; first += kWidth) body(ChannelTile<kVectors>{first});
    for_channel_tiles<kVectors / 2>(channels, body, first);
  } else {
    for (; first < channels; first += kWidth) {
      body(ChannelTile<1>{first, static_cast<int>(std::min(channels - first, kWidth))});
    }
  }
}

// How many vectors of T fill eight registers, half of what x86 has.
template <class T>
constexpr int kVectorsInRegisters = 8 / Vec<Wide<T>>::kParts;

// Calls step(vector, values, row) on the tile of each of a group's rows.
template <class T, class Tile, class Step>
DRIVING_OPS_INLINE void fold_group(Rows<T> rows, Groups groups, int64_t group, Tile tile,
                                   Step step) {
  constexpr int kVectorsPerLine = 64 / (kLanes * sizeof(T));
  rows.data += tile.first;
  int64_t at = groups.offsets[group];
  do {
    const T* later = rows[groups.member_after(at)];
    const int32_t row = groups.members[at];
#pragma GCC unroll 8
    for (int vector = 0; vector < Tile::kVectors; ++vector) {
      if (vector % kVectorsPerLine == 0) __builtin_prefetch(later + vector * kLanes);
      step(vector, load_first(rows[row] + vector * kLanes, tile.lanes), row);
    }
  } while (++at < groups.offsets[group + 1]);
}

// The lanes in which `value` replaces `best`. NaN beats any number, and a tie keeps `best`.
template <class T>
DRIVING_OPS_INLINE Mask<T> beats(Vec<T> value, Vec<T> best) {
  return ~(value <= best) & (best == best);
}

// Reduces one tile of the groups in `range`.
template <bool kMax, class T, class Tile, class Destination>
DRIVING_OPS_INLINE void reduce_tile(bool mean, Rows<T> rows, Tile tile, Groups groups, Range range,
                                    Destination destination, bool streaming) {
  for (int64_t group = range.begin; group < range.end; ++group) {
    T* out = destination(group) + tile.first;
    Vec<Wide<T>> results[Tile::kVectors];
    for (auto& result : results) result = broadcast<Wide<T>>(kMax ? -INFINITY : 0);
    const auto size = broadcast<Wide<T>>(groups.size(group));
    fold_group(rows, groups, group, tile, [&](int i, auto values, int32_t) {
      if constexpr (kMax) {
        results[i] = select(beats(values, results[i]), values, results[i]);
      } else {
        results[i] += values;
      }
    });
    if (!kMax && mean) {
      for (auto& result : results) result = result / size;
    }
#pragma GCC unroll 8
    for (int i = 0; i < Tile::kVectors; ++i) {
      T* place = out + i * kLanes;
      streaming ? stream(place, results[i]) : store_first(place, results[i], tile.lanes);
    }
  }
}

// Reduces the groups in `range`, each to the row that destination(group) points to.
// `streaming` is what worth_streaming says of those rows.
template <class T, class Destination>
[[gnu::flatten]] void reduce_groups(Reduction reduction, Rows<T> rows, int64_t channels,
                                    Groups groups, Range range, Destination destination,
                                    bool streaming = false) {
  // Most groups have a row or two, so choosing the code for each would cost more than running it.
  constexpr int64_t kBatch = 64;
  for (int64_t first = range.begin; first < range.end; first += kBatch) {
    const Range batch{first, std::min(first + kBatch, range.end)};
    for_channel_tiles<kVectorsInRegisters<T>>(channels, [&](auto tile) {
      if (reduction == Reduction::max) {
        reduce_tile<true>(false, rows, tile, groups, batch, destination, streaming);
      } else {
        reduce_tile<false>(reduction == Reduction::mean, rows, tile, groups, batch, destination,
                           streaming);
      }
    });
  }
  if (streaming) finish_streaming();
}

// Writes which row holds each channel's maximum, padded(channels) `winners` for each group.
template <class T>
[[gnu::flatten]] void find_winners(Rows<T> rows, int64_t channels, Groups groups, Range range,
                                   Winner<T>* winners) {
  for (int64_t group = range.begin; group < range.end; ++group, winners += padded(channels)) {
    for_channel_tiles<kVectorsInRegisters<T> / 2>(channels, [&](auto tile) {
      Vec<Wide<T>> best[tile.kVectors];
      Vec<Winner<T>> holders[tile.kVectors];
      for (auto& value : best) value = broadcast<Wide<T>>(-INFINITY);
      for (auto& holder : holders) {
        holder = broadcast<Winner<T>>(groups.members[groups.offsets[group]]);
      }
      fold_group(rows, groups, group, tile, [&](int i, auto values, int32_t row) {
        const auto better = beats(values, best[i]);
        best[i] = select(better, values, best[i]);
        holders[i] = select(better, broadcast<Winner<T>>(row), holders[i]);
      });
#pragma GCC unroll 8
      for (int i = 0; i < tile.kVectors; ++i) store(winners + tile.channel(i), holders[i]);
    });
  }
}

}  // namespace driving_ops
