// Points are handled a block at a time, in short loops that have no unpredictable branch.
#pragma once

#include <algorithm>
#include <cstdint>

#include "driving_ops/threads.h"
#include "driving_ops/vec_lanes.h"

namespace driving_ops {

// The points in a block: few enough for their working values to stay in the first-level cache.
constexpr int kBlock = 256;

// Calls body(first, count) for each block of `range`.
template <class Body>
void for_blocks(Range range, Body body) {
  for (int64_t first = range.begin; first < range.end; first += kBlock) {
    body(first, static_cast<int>(std::min<int64_t>(range.end - first, kBlock)));
  }
}

// A mark for `keep_marked`, found without a branch: it is negative unless `value` lies in `range`.
// `value` is at least -1.
inline int32_t mark_within(int32_t value, Range range) {
  const uint32_t lowest = range.begin, highest = range.end - 1;
  return (value - lowest) | (highest - value);
}

// Copies the values whose mark is not negative to `kept`, which has room for `count` and may be
// `values` itself. Returns how many there are.
inline int keep_marked(const int32_t* values, const int32_t* marks, int count, int32_t* kept) {
  int at = 0, size = 0;
  for (; at + kLanes <= count; at += kLanes) {
    const unsigned lanes = lane_bits(load(marks + at) >= Vec<int32_t>{});
    store_packed(kept + size, load(values + at), lanes);
    size += __builtin_popcount(lanes);
  }
  for (; at < count; ++at) {
    kept[size] = values[at];
    size += marks[at] >= 0;
  }
  return size;
}

}  // namespace driving_ops
