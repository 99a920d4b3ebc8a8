// Finds the points in a box, in input order, without testing them all.
//
// The ground is cut into slabs along x and along y. For each slab border a bitmap says which points
// lie below it, so four bitmaps give the points in a box's bounding rectangle. Unlike a grid of
// sorted points, this keeps the input order that pooling needs, whatever that order is.
#pragma once

#include <algorithm>
#include <array>
#include <cfloat>
#include <cstdint>
#include <vector>

#include "box.h"
#include "driving_ops/memory.h"
#include "driving_ops/tensor.h"
#include "driving_ops/threads.h"
#include "driving_ops/vec.h"
#include "driving_ops/vec_lanes.h"
#include "driving_ops/vec_memory.h"
#include "slab_span.h"

namespace driving_ops {

constexpr int kSlabs = 128;
constexpr int kBlockWords = 8;
constexpr int kBlockPoints = 64 * kBlockWords;

// A box and the slabs [begin, end) that it touches along x and y.
struct SlabbedBox : Box {
  int32_t begin[2], end[2];
};

// The boxes of one scene, and slabs that span all but the stray ones.
class Scene {
 public:
  Scene() = default;

  Scene(Rows<float> rows, int64_t count, float origin_level) : boxes_(count) {
    for (int64_t i = 0; i < count; ++i) boxes_[i] = {Box::from_row(rows[i], origin_level), {}, {}};
    for (int axis = 0; axis < 2; ++axis) cut_into_slabs(axis);
  }

  int64_t size() const { return boxes_.size(); }
  const SlabbedBox& operator[](int64_t box) const { return boxes_[box]; }

  // Monotonic despite rounding, so a point between a box's edges is always in one of its slabs.
  DRIVING_OPS_INLINE Vec<int32_t> slab_of(int axis, Vec<float> coordinate) const {
    // The outermost slabs take whatever is beyond the span: far points, NaN and stray boxes.
    const Vec<float> position =
        (coordinate - broadcast(low_[axis])) * broadcast(slabs_per_unit_[axis]) + broadcast(1.0f);
    return convert<int32_t>(min(max(position, Vec<float>{}), broadcast(kSlabs - 1.0f)));
  }

 private:
  static float edge(const Box& box, int axis, int side) {
    return std::clamp<double>(box.origin[axis] + side * box.reach(axis), -FLT_MAX, FLT_MAX);
  }

  void cut_into_slabs(int axis) {
    std::vector<float> edges;
    edges.reserve(2 * size());
    for (int64_t i = 0; i < size(); ++i) {
      if (boxes_[i].holds_nothing) continue;
      for (const int side : {-1, 1}) edges.push_back(edge(boxes_[i], axis, side));
    }
    const Span span = slab_span(edges, kSlabs);
    low_[axis] = span.low;
    slabs_per_unit_[axis] = (kSlabs - 3) / std::max(double{span.high} - span.low, 1e-30);
    for (int64_t i = 0; i < size(); ++i) {
      SlabbedBox& box = boxes_[i];
      if (box.holds_nothing) continue;
      box.begin[axis] = slab_of(axis, broadcast(edge(box, axis, -1)))[0];
      box.end[axis] = slab_of(axis, broadcast(edge(box, axis, 1)))[0] + 1;
    }
  }

  Buffer<SlabbedBox> boxes_;
  float low_[2] = {}, slabs_per_unit_[2] = {};
};

// Appends `first` plus the position of each set bit, and returns the new end. Up to kLanes values
// past that end are overwritten, because a branch for each bit would be unpredictable.
DRIVING_OPS_INLINE int32_t* list_bits(uint64_t bits, int32_t first, int32_t* list) {
  constexpr int kFew = 5;
  if (const int count = __builtin_popcountll(bits); count <= kFew) {
#pragma GCC unroll 5
    for (int i = 0; i < kFew; ++i, bits &= bits - 1) {
      list[i] = first + __builtin_ctzll(bits | uint64_t{1} << 63);
    }
    return list + count;
  }
  Vec<int32_t> numbers = broadcast(first) + lane_numbers();
#pragma GCC unroll 8
  for (int byte = 0; byte < 8; ++byte, bits >>= kLanes, numbers += broadcast(kLanes)) {
    store_packed(list, numbers, bits & 255);
    list += __builtin_popcount(bits & 255);
  }
  return list;
}

// A point that one load can fetch.
struct alignas(16) PaddedPoint {
  float coordinates[kQuad];
};

// x, y and z of the kLanes points that point_at(lane) names.
template <class PointAt>
DRIVING_OPS_INLINE std::array<Vec<float>, kQuad> gather_points(PointAt point_at) {
  std::array<Vec<float>, kQuad> axes;
#pragma GCC unroll 4
  for (int i = 0; i < kQuad; ++i) {
    axes[i] = load_quads<float>(point_at(i).coordinates, point_at(i + kQuad).coordinates);
  }
  transpose_quads(axes.data());
  return axes;
}

// The bitmaps of up to kBlockPoints consecutive points.
class SieveBlock {
 public:
  // Takes `count` rows of `points`, and copies them to the kBlockPoints places of `copies`.
  void fill(const Scene& scene, Rows<float> points, int count, PaddedPoint* copies) {
    for (int i = 0; i < count; ++i) copies[i] = {{points[i][0], points[i][1], points[i][2], 0}};
    std::fill(copies + count, copies + kBlockPoints, PaddedPoint{});
    int32_t slabs_by_axis[2][kBlockPoints];
    for (int i = 0; i < count; i += kLanes) {
      const auto axes = gather_points([&](int lane) -> auto& { return copies[i + lane]; });
      store(&slabs_by_axis[0][i], scene.slab_of(0, axes[0]));
      store(&slabs_by_axis[1][i], scene.slab_of(1, axes[1]));
    }
    for (int axis = 0; axis < 2; ++axis) {
      const int32_t* slabs = slabs_by_axis[axis];
      auto& below = below_[axis];
      std::fill_n(below, kSlabs + 1, Bitmap{});
      // Neighbours often share a slab; taking them a word apart keeps the updates independent.
      for (int bit = 0; bit < std::min(count, 64); ++bit) {
        for (int i = bit; i < count; i += 64) {
          below[slabs[i] + 1].word[i / 64] |= uint64_t{1} << bit;
        }
      }
      Bitmap so_far{};
      for (Bitmap& bitmap : below) {
        for (int w = 0; w < kBlockWords; ++w) so_far.word[w] |= bitmap.word[w];
        bitmap = so_far;
      }
    }
  }

  // Appends the points in the box's slabs to `found`, numbered from `first`, as list_bits does.
  DRIVING_OPS_INLINE int32_t* sift(const SlabbedBox& box, int32_t first, int32_t* found) const {
    Bitmap near;
    uint64_t any = 0;
    for (int w = 0; w < kBlockWords; ++w) {
      near.word[w] = below_[0][box.end[0]].word[w] & ~below_[0][box.begin[0]].word[w] &
                     below_[1][box.end[1]].word[w] & ~below_[1][box.begin[1]].word[w];
      any |= near.word[w];
    }
    if (!any) return found;
    for (int w = 0; w < kBlockWords; ++w) found = list_bits(near.word[w], first + 64 * w, found);
    return found;
  }

 private:
  struct alignas(64) Bitmap {
    uint64_t word[kBlockWords];
  };
  Bitmap below_[2][kSlabs + 1];
};

inline int points_in_block(int64_t block, int64_t points) {
  return std::min<int64_t>(points - block * kBlockPoints, kBlockPoints);
}

// Calls visit(numbers, placement) for kLanes points at a time, in input order. Every point of the
// `count` blocks that is in the box comes once with its lane of `placement.inside` set.
template <class Visit>
DRIVING_OPS_INLINE void for_points_in(const SlabbedBox box, const PaddedPoint* points,
                                      const SieveBlock* blocks, int64_t count, Visit visit) {
  int32_t near[2 * kBlockPoints + kLanes];
  for (int64_t block = 0; block < count;) {
    int32_t* end = near;
    for (; block < count && end - near <= kBlockPoints; ++block) {
      end = blocks[block].sift(box, block * kBlockPoints, end);
    }
    store(end, Vec<int32_t>{});
    for (const int32_t* numbers = near; numbers < end; numbers += kLanes) {
      const auto axes = gather_points([&](int lane) -> auto& { return points[numbers[lane]]; });
      Placement placement = box.place(axes[0], axes[1], axes[2]);
      placement.inside = placement.inside & (lane_numbers() < broadcast<int32_t>(end - numbers));
      visit(numbers, placement);
    }
  }
}

}  // namespace driving_ops
