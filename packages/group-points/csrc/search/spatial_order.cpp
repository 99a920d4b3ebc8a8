// Sorts points along a Hilbert curve. Only speed depends on how well that goes.
#include "spatial_order.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "driving_ops/threads.h"

namespace driving_ops {
namespace {

constexpr int64_t kFewSearches = 24, kFewPoints = 64;
constexpr int kMostBits = 8, kDeepestRefinement = 8;

// The place along the curve of cells that have `bits` bits an axis, by Skilling's method: undo
// each level's reflections and swaps, interleave the axes, and decode the Gray code.
Vec<int32_t> hilbert_keys(Vec<int32_t> (&cell)[3], int bits) {
  const Vec<int32_t> zero{};
  Vec<int32_t> key{};
  for (int level = bits - 1; level >= 0; --level) {
    const auto bit = broadcast(1 << level), below = broadcast((1 << level) - 1);
#pragma GCC unroll 3
    for (int axis = 0; axis < 3; ++axis) {
      const auto clear = (cell[axis] & bit) == zero;
      const auto swapped = (cell[0] ^ cell[axis]) & below & clear;
      cell[axis] = cell[axis] ^ swapped;
      cell[0] = cell[0] ^ swapped ^ (below & ~clear);
      key = key + key + ((key ^ ~clear) & broadcast(1));
    }
  }
  return key;
}

// A stable counting sort by one digit of the keys, which are not negative.
void sort_by_digit(const int32_t* keys, const int32_t* indices, int64_t size, int shift, int width,
                   int32_t* sorted_keys, int32_t* sorted_indices) {
  int32_t next[1 << 3 * kMostBits / 2];
  const int32_t digits = 1 << width;
  std::fill_n(next, digits, 0);
  for (int64_t i = 0; i < size; ++i) ++next[keys[i] >> shift & (digits - 1)];
  for (int32_t digit = 0, before = 0; digit < digits; ++digit) {
    before += std::exchange(next[digit], before);
  }
  for (int64_t i = 0; i < size; ++i) {
    const int32_t to = next[keys[i] >> shift & (digits - 1)]++;
    sorted_keys[to] = keys[i];
    sorted_indices[to] = indices[i];
  }
}

void sort_along_curve(const Cloud& cloud, int32_t* indices, int64_t size, int depth) {
  const auto read = [&](int64_t first) {
    return cloud.read(first, size, [&](int64_t i) { return indices[i]; });
  };
  Boxes bounds = empty_boxes();
  for (int64_t first = 0; first < size; first += kLanes) include(bounds, read(first));
  bounds = enclosing(bounds);
  Vec<float> side{};
  for (int axis = 0; axis < 3; ++axis)
    side = max(side, bounds.high.axes[axis] - bounds.low.axes[axis]);
  if (side[0] == 0) return;

  // Scans are surfaces: about one cell a point on a sheet through the cube.
  int bits = 2;
  while (bits < kMostBits && int64_t{2} << 2 * bits < size) ++bits;
  const auto last_cell = broadcast<float>((1 << bits) - 1),
             scale = broadcast<float>(1 << bits) / side;
  const Buffer<int32_t> keys(size + kLanes), other_keys(size), other_indices(size);
  for (int64_t first = 0; first < size; first += kLanes) {
    const Points points = read(first);
    Vec<int32_t> cell[3];
    for (int axis = 0; axis < 3; ++axis) {
      cell[axis] =
          convert<int32_t>(min((points.axes[axis] - bounds.low.axes[axis]) * scale, last_cell));
    }
    store(&keys[first], hilbert_keys(cell, bits));
  }
  const int width = (3 * bits + 1) / 2;
  sort_by_digit(keys.data(), indices, size, 0, width, other_keys.data(), other_indices.data());
  sort_by_digit(other_keys.data(), other_indices.data(), size, width, width, keys.data(), indices);

  // An outlier or a dense cluster crowds many points into one cell: give those a grid of their own.
  for (int64_t begin = 0; depth < kDeepestRefinement && begin + kFewPoints < size; ++begin) {
    if (keys[begin] != keys[begin + kFewPoints]) continue;
    const int64_t end = std::upper_bound(&keys[begin], &keys[size], keys[begin]) - keys.data();
    sort_along_curve(cloud, indices + begin, end - begin, depth + 1);
    begin = end - 1;
  }
}

}  // namespace

SpatialOrder::SpatialOrder(const Cloud& cloud, int64_t searches) : indices(cloud.size() + kLanes) {
  for (int64_t first = 0; first < cloud.size(); first += kLanes) {
    const IndexedPoints points = cloud.read(first, cloud.size(), [](int64_t i) { return i; });
    const unsigned finite = lane_bits(squared_distance(points, points) == Vec<float>{});
    store_packed(&indices[size], points.index, finite);
    size += __builtin_popcount(finite);
  }
  if (searches > kFewSearches && size > kFewPoints)
    sort_along_curve(cloud, indices.data(), size, 0);
}

}  // namespace driving_ops
