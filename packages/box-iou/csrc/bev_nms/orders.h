// The two orders in which suppression needs the boxes: by score, and by place.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <type_traits>

#include "../boxes.h"
#include "driving_ops/radix_sort.h"
#include "driving_ops/vec_lanes.h"

namespace driving_ops {

// Falling scores, then NaN; ties stay in input order.
template <class T>
Buffer<int32_t> order_by_score(const Threads& threads, const T* scores, int64_t count) {
  using Bits = std::make_unsigned_t<MaskLane<T>>;
  constexpr Bits kAll = ~Bits{0}, kMagnitude = kAll >> 1;
  const Buffer<uint64_t> keys(count);
  for (int64_t i = 0; i < count; ++i) {
    const T score = scores[i] + 0;  // turns -0 into 0, so that the two tie
    const auto bits = bit_cast<Bits>(score);
    // A positive float's bits rise with it, and a negative one's fall and lie above them all.
    keys[i] = score != score ? kAll : bits > kMagnitude ? bits : kMagnitude - bits;
  }
  Buffer<int32_t> order(count);
  radix_sort(threads, keys, 8 * sizeof(T), order.data());
  return order;
}

// Moves bit i of a 16-bit number to bit 2i.
inline uint32_t spread_bits(uint32_t bits) {
  bits = (bits | bits << 8) & 0x00ff00ff;
  bits = (bits | bits << 4) & 0x0f0f0f0f;
  bits = (bits | bits << 2) & 0x33333333;
  return (bits | bits << 1) & 0x55555555;
}

// Sorts the row numbers in `order` along a Z-shaped curve through their boxes' centres. Only speed
// depends on how well that goes.
template <class T>
void sort_along_curve(const Threads& threads, const BoxRows<T>& rows, int32_t* order,
                      int64_t count) {
  constexpr int64_t kFew = 4 * kLanes;
  if (count <= kFew) return;
  // Centres count from the first box's, so that float32 resolves a float64 scene anywhere.
  const auto within_range = [](T value) { return std::fabs(value) < T(1e37) ? value : 0; };
  const T* first_row = rows.data + int64_t{order[0]} * rows.columns;
  const T first[] = {within_range(first_row[0]), within_range(first_row[1])};
  const Buffer<float> centres[] = {Buffer<float>(count + kLanes), Buffer<float>(count + kLanes)};
  for (int64_t i = 0; i < count + kLanes; ++i) {
    const T* row = rows.data + int64_t{order[std::min(i, count - 1)]} * rows.columns;
    for (int axis = 0; axis < 2; ++axis) {
      centres[axis][i] = within_range(row[axis]) - first[axis];
    }
  }
  float low[2], side = 0;
  for (int axis = 0; axis < 2; ++axis) {
    Vec<float> lows = load(centres[axis].data()), highs = lows;
    for (int64_t i = kLanes; i < count; i += kLanes) {
      lows = min(lows, load(&centres[axis][i])), highs = max(highs, load(&centres[axis][i]));
    }
    low[axis] = least(lows)[0];
    side = std::max(side, greatest(highs)[0] - low[axis]);
  }
  if (side < kShortestSide) return;

  const int bits = std::min(bit_width(count) / 2 + 3, 15);
  const float scale = ((1 << bits) - 1) / side;
  const Buffer<uint64_t> keys(count);
  for (int64_t i = 0; i < count; ++i) {
    const int32_t x = (centres[0][i] - low[0]) * scale, y = (centres[1][i] - low[1]) * scale;
    keys[i] = spread_bits(x) | spread_bits(y) << 1;
  }
  const Buffer<int32_t> sorted(count);
  radix_sort(threads, keys, 2 * bits, sorted.data());
  for (int64_t i = 0; i < count; ++i) sorted[i] = order[sorted[i]];
  std::copy_n(sorted.data(), count, order);

  // One stray box crowds all the others into a cell. Such a cell gets a grid of its own.
  for (int64_t begin = 0; begin + kFew < count; ++begin) {
    if (keys[begin] != keys[begin + kFew]) continue;
    const int64_t end =
        std::upper_bound(&keys[begin], keys.data() + count, keys[begin]) - keys.data();
    sort_along_curve(threads, rows, order + begin, end - begin);
    begin = end - 1;
  }
}

// The rows group after group, with neighbours together.
struct PlaceOrder {
  PlaceOrder() = default;
  explicit PlaceOrder(int64_t count) : rows(count), groups(count + kLanes, 0) {}

  Buffer<int32_t> rows;
  Buffer<int32_t> groups;  // of those rows, renumbered from 0; padded to whole vectors
};

template <class T>
PlaceOrder order_by_place(const Threads& threads, const BoxRows<T>& rows, const int64_t* groups) {
  const int64_t count = rows.count;
  PlaceOrder order(count);
  if (!groups) {
    std::iota(order.rows.data(), order.rows.data() + count, 0);
    sort_along_curve(threads, rows, order.rows.data(), count);
    return order;
  }
  const auto [lowest, highest] = std::minmax_element(groups, groups + count);
  const auto base = static_cast<uint64_t>(*lowest);
  const Buffer<uint64_t> keys(count);
  for (int64_t i = 0; i < count; ++i) keys[i] = groups[i] - base;
  radix_sort(threads, keys, bit_width(*highest - base), order.rows.data());
  const Buffer<int32_t> starts(count + 1);
  const int64_t runs = find_runs(threads, keys.data(), {0, count}, starts.data());
  starts[runs] = count;
  threads.for_segments(starts.data(), runs, 0, 8192, [&](Range own) {
    for (int64_t run = own.begin; run < own.end; ++run) {
      const int64_t first = starts[run], size = starts[run + 1] - first;
      std::fill_n(&order.groups[first], size, run);
      sort_along_curve(kAlone, rows, &order.rows[first], size);
    }
  });
  return order;
}

}  // namespace driving_ops
