// Sorts points along a Hilbert curve through a grid. A poor order slows the searches down but never
// changes their results.
#include "spatial_order.h"

#include <algorithm>
#include <array>
#include <utility>

#include "driving_ops/radix_sort.h"
#include "driving_ops/threads.h"

namespace driving_ops {
namespace {

constexpr int64_t kFewSearches = 24, kFewPoints = 64;
constexpr int kMostKeyBits = 30;  // with one more for the outliers, a key fits in an int32_t
constexpr int kMostRowBits = 12;
// A refinement usually has at most half of the points of the one before, so this is seldom reached.
constexpr int kDeepestRefinement = 40;

// Vectors whose keys are computed together. Each is a long chain of dependent steps.
constexpr int kTogether = 2;
using Cells = Vec<int32_t>[kTogether][3];

// The places along the curve of cells that have `bits` bits an axis, by Skilling's method: undo
// each level's reflections and swaps, interleave the axes, and decode the Gray code. Higher
// bits of the cells are ignored and left as they are.
DRIVING_OPS_INLINE std::array<Vec<int32_t>, kTogether> hilbert_keys(Cells& cells, int bits) {
  std::array<Vec<int32_t>, kTogether> keys{};
  for (int level = bits - 1; level >= 0; --level) {
    const auto bit = broadcast(1 << level);
#pragma GCC unroll 6
    for (int step = 0; step < 3 * kTogether; ++step) {
      auto& cell = cells[step % kTogether];
      auto& key = keys[step % kTogether];
      const int axis = step / kTogether;
      const auto set = (cell[axis] & bit) == bit, below = bit - broadcast(1);
      const auto swapped = (cell[0] ^ cell[axis]) & below & ~set;
      cell[axis] = cell[axis] ^ swapped;
      cell[0] = cell[0] ^ swapped ^ (below & set);
      key = key + key - set;
    }
  }
  for (auto& key : keys) {
    for (int shift = 1; shift < 32; shift *= 2) {
      key = key ^ from_parts<Vec<int32_t>>([&](int i) { return key.part[i] >> shift; });
    }
  }
  return keys;
}

// A box around the bulk of the points. What lies outside, such as a corrupt row at 1e20, would
// stretch the grid until all the others shared one cell.
Boxes bulk_of(const Cloud& cloud, const int32_t* indices, int64_t size) {
  constexpr int kSamples = 15;
  constexpr float kMedianDistances = 16;  // from the middle of the box to its faces
  using Sample = std::array<float, kSamples>;
  const auto median = [](Sample values) {
    std::nth_element(values.begin(), values.begin() + kSamples / 2, values.end());
    return values[kSamples / 2];
  };
  float middle[3];
  Sample distances{};
  for (int axis = 0; axis < 3; ++axis) {
    Sample values;
    for (uint32_t i = 0; i < kSamples; ++i) {
      // Even steps could always hit the same row of a repeating pattern; golden-ratio steps cannot.
      values[i] = cloud.at(indices[(i + 1) * 0x9e3779b9u * size >> 32], axis);
    }
    middle[axis] = median(values);
    for (int i = 0; i < kSamples; ++i) {
      distances[i] = std::max(distances[i], std::abs(values[i] - middle[axis]));
    }
  }
  const float reach = kMedianDistances * median(distances);
  Boxes bulk;
  for (int axis = 0; axis < 3; ++axis) {
    bulk.low.axes[axis] = broadcast(middle[axis] - reach);
    bulk.high.axes[axis] = broadcast(middle[axis] + reach);
  }
  return bulk;
}

DRIVING_OPS_INLINE Mask<float> contains(const Boxes& box, const Points& points) {
  const auto within = [&](int axis) {
    return (points.axes[axis] >= box.low.axes[axis]) & (points.axes[axis] <= box.high.axes[axis]);
  };
  return within(0) & within(1) & within(2);
}

// For points outside the box, one of its six faces that each lies beyond: 0 to 5.
DRIVING_OPS_INLINE Vec<int32_t> face_passed(const Boxes& box, const Points& points) {
  Vec<int32_t> face{};
  for (int axis = 0; axis < 3; ++axis) {
    face = select(points.axes[axis] < box.low.axes[axis], broadcast(axis), face);
    face = select(points.axes[axis] > box.high.axes[axis], broadcast(3 + axis), face);
  }
  return face;
}

// A grid is a row of equal cubes along the points' longest side, so that a long street gets cells
// as fine as a room's. The curve leaves each cube where it enters the next.
struct GridShape {
  int row_bits = 0;   // there are 2^row_bits cubes
  int cube_bits = 1;  // and 2^cube_bits cells along each side of one

  GridShape() = default;

  GridShape(std::array<float, 3> sides, int64_t size) {
    std::sort(sides.begin(), sides.end());
    if (sides[2] == 0) return;
    const float elongation = sides[2] / sides[1];
    while (row_bits < kMostRowBits && (2 << row_bits) <= elongation) ++row_bits;
    // Scans are surfaces, so this aims at a few points a cell on a sheet across the two longest
    // sides.
    const float cells_on_face = size / 4.0f * elongation / (1 << 2 * row_bits);
    while (key_bits() + 3 <= kMostKeyBits && (1 << 2 * cube_bits) < cells_on_face) ++cube_bits;
  }

  int key_bits() const { return row_bits + 3 * cube_bits; }
  int32_t length() const { return 1 << (row_bits + cube_bits); }  // in cells
};

// A grid of cubic cells over the bulk of some points, which gives each of them a key to sort by.
class CurveGrid {
 public:
  CurveGrid(const Cloud& cloud, const int32_t* indices, int64_t size)
      : cloud_(cloud), indices_(indices), size_(size), bulk_(bulk_of(cloud, indices, size)) {
    Boxes bounds = empty_boxes();
    int64_t in_bulk = 0;
    for (int64_t first = 0; first < size; first += kLanes) {
      Points points = read(first);
      const auto inside = contains(bulk_, points);
      for (Vec<float>& values : points.axes) values = select(inside, values, broadcast(kNaN));
      include(bounds, points);
      in_bulk += __builtin_popcount(lane_bits(inside));
    }
    bounds = enclosing(bounds);
    corner_ = bounds.low;
    has_outliers_ = in_bulk < size;
    std::array<float, 3> sides;
    for (int axis = 0; axis < 3; ++axis) sides[axis] = from_corner(bounds.high, axis)[0];
    longest_axis_ = std::max_element(sides.begin(), sides.end()) - sides.begin();
    longest_side_ = sides[longest_axis_];
    shape_ = GridShape(sides, size);
  }

  bool all_coincide() const { return longest_side_ == 0 && !has_outliers_; }
  int key_bits() const { return shape_.key_bits() + has_outliers_; }

  // Also overwrites up to kTogether vectors after the last key.
  void write_keys(int32_t* keys) const {
    const int bits = shape_.cube_bits;
    const auto scale = broadcast(shape_.length() / longest_side_);
    // The curve crosses a cube along its first axis, so the axes are rotated to put the longest
    // first.
    const int places_of_axes[] = {(3 - longest_axis_) % 3, (4 - longest_axis_) % 3,
                                  2 - longest_axis_};
    const float last_cell[] = {shape_.length() - 1.0f, (1 << bits) - 1.0f, (1 << bits) - 1.0f};
    for (int64_t first = 0; first < size_; first += kTogether * kLanes) {
      Cells cells;
#pragma GCC unroll 2
      for (int i = 0; i < kTogether; ++i) {
        const Points points = read(first + i * kLanes);
#pragma GCC unroll 3
        for (int axis = 0; axis < 3; ++axis) {
          const auto position = from_corner(points, axis) * scale;
          const int place = places_of_axes[axis];
          cells[i][place] =
              convert<int32_t>(min(max(position, Vec<float>{}), broadcast(last_cell[place])));
        }
      }
      const auto in_cube = hilbert_keys(cells, bits);
      for (int i = 0; i < kTogether; ++i) {
        const auto cube_start = (cells[i][0] & broadcast(-(1 << bits))) * broadcast(1 << 2 * bits);
        store(keys + first + i * kLanes, cube_start + in_cube[i]);
      }
    }
    // Outliers come last, face by face, so that a box around some of them seldom covers the bulk.
    for (int64_t first = 0; has_outliers_ && first < size_; first += kLanes) {
      const Points points = read(first);
      const auto outlier_key = broadcast(1 << shape_.key_bits()) + face_passed(bulk_, points);
      store(keys + first, select(contains(bulk_, points), load(keys + first), outlier_key));
    }
  }

 private:
  DRIVING_OPS_INLINE Points read(int64_t first) const {
    return cloud_.read(first, size_, [&](int64_t i) { return indices_[i]; });
  }

  // Halved, as the difference of two finite floats can overflow.
  DRIVING_OPS_INLINE Vec<float> from_corner(const Points& points, int axis) const {
    return points.axes[axis] * broadcast(0.5f) - corner_.axes[axis] * broadcast(0.5f);
  }

  const Cloud cloud_;
  const int32_t* indices_;
  const int64_t size_;
  const Boxes bulk_;
  Points corner_;
  float longest_side_;  // halved
  int longest_axis_;
  GridShape shape_;
  bool has_outliers_;
};

void sort_along_curve(const Cloud& cloud, int32_t* indices, int64_t size, int depth) {
  const CurveGrid grid(cloud, indices, size);
  if (grid.all_coincide()) return;
  const Buffer<int32_t> scratch(size + kTogether * kLanes);
  const Buffer<uint64_t> sorted(size);
  grid.write_keys(scratch.data());
  std::copy_n(scratch.data(), size, sorted.data());
  if (depth == 0 && size == cloud.size()) {
    // The indices are still 0, 1, 2 ..., so the keys' order is theirs.
    radix_sort(kAlone, sorted, grid.key_bits(), indices);
  } else {
    radix_sort(kAlone, sorted, grid.key_bits(), scratch.data());
    for (int64_t i = 0; i < size; ++i) scratch[i] = indices[scratch[i]];
    std::copy_n(scratch.data(), size, indices);
  }

  // Many points with one key, a dense cluster or the outliers, get a grid of their own.
  for (int64_t begin = 0; depth < kDeepestRefinement && begin + kFewPoints < size; ++begin) {
    if (sorted[begin] != sorted[begin + kFewPoints]) continue;
    int64_t end = begin + kFewPoints;
    while (end < size && sorted[end] == sorted[begin]) ++end;
    if (end - begin < size) sort_along_curve(cloud, indices + begin, end - begin, depth + 1);
    begin = end - 1;
  }
}

}  // namespace

SpatialOrder::SpatialOrder(const Cloud& cloud, int64_t searches) : indices(cloud.size() + kLanes) {
  for (int64_t first = 0; first < cloud.size(); first += kLanes) {
    const IndexedPoints points = cloud.read(first, cloud.size(), [](int64_t i) { return i; });
    // Infinity minus itself is NaN, so only a finite point is at distance 0 from itself.
    const unsigned finite = lane_bits(squared_distance(points, points) == Vec<float>{});
    store_packed(&indices[size], points.index, finite);
    size += __builtin_popcount(finite);
  }
  if (searches > kFewSearches && size > kFewPoints) {
    sort_along_curve(cloud, indices.data(), size, 0);
  }
}

}  // namespace driving_ops
