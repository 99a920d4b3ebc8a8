// Points, boxes and the squared distances between them, eight at a time.
//
// The distance to a box is summed in the same order as that to a point, and rounding never reverses
// an inequality. So a box is never further away than a point inside it, even in float32, and
// skipping distant boxes cannot change a result.
#pragma once

#include <cstdint>
#include <limits>

#include "driving_ops/tensor.h"
#include "driving_ops/threads.h"
#include "driving_ops/vec_lanes.h"

namespace driving_ops {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
constexpr int32_t kNoIndex = std::numeric_limits<int32_t>::max();

struct Points {
  Vec<float> axes[3];
};

// An empty box has low = +inf and high = -inf, and is infinitely far from everything.
struct Boxes {
  Points low, high;
};

// Points with their indices in the cloud. An unused lane is NaN, with kNoIndex.
struct IndexedPoints : Points {
  Vec<int32_t> index;
};

// One lane's point in every lane.
DRIVING_OPS_INLINE Points spread(const Points& points, int lane) {
  return {{broadcast(points.axes[0][lane]), broadcast(points.axes[1][lane]),
           broadcast(points.axes[2][lane])}};
}

DRIVING_OPS_INLINE Boxes empty_boxes() {
  const auto low = broadcast(kInfinity), high = broadcast(-kInfinity);
  return {{{low, low, low}}, {{high, high, high}}};
}

// Grows each lane's box to hold that lane's point, unless it is NaN.
DRIVING_OPS_INLINE void include(Boxes& boxes, const Points& points) {
  for (int axis = 0; axis < 3; ++axis) {
    boxes.low.axes[axis] = min(points.axes[axis], boxes.low.axes[axis]);
    boxes.high.axes[axis] = max(points.axes[axis], boxes.high.axes[axis]);
  }
}

// The box around all eight, in every lane.
DRIVING_OPS_INLINE Boxes enclosing(Boxes boxes) {
  for (int axis = 0; axis < 3; ++axis) {
    boxes.low.axes[axis] = least(boxes.low.axes[axis]);
    boxes.high.axes[axis] = greatest(boxes.high.axes[axis]);
  }
  return boxes;
}

DRIVING_OPS_INLINE Vec<float> squared_distance(const Points& a, const Points& b) {
  const auto x = a.axes[0] - b.axes[0], y = a.axes[1] - b.axes[1], z = a.axes[2] - b.axes[2];
  return x * x + y * y + z * z;
}

DRIVING_OPS_INLINE Vec<float> squared_distance(const Points& points, const Boxes& boxes) {
  const auto clamped = [&](int axis) {
    return min(max(points.axes[axis], boxes.low.axes[axis]), boxes.high.axes[axis]);
  };
  return squared_distance(points, Points{{clamped(0), clamped(1), clamped(2)}});
}

// The squared distance to the furthest corner of the box, which no point inside it exceeds.
DRIVING_OPS_INLINE Vec<float> squared_distance_across(const Points& points, const Boxes& boxes) {
  const auto span = [&](int axis) {
    return max(points.axes[axis] - boxes.low.axes[axis], boxes.high.axes[axis] - points.axes[axis]);
  };
  return squared_distance(Points{{span(0), span(1), span(2)}}, Points{});
}

// One cloud of a float32 tensor with any strides.
class Cloud {
 public:
  // A batch entry of [B, N, 3].
  Cloud(const Tensor& xyz, int64_t batch) : Cloud(xyz, batch, xyz.size(1)) {}
  // Some rows of [N, 3].
  Cloud(const Tensor& xyz, Range rows) : Cloud(xyz, rows.begin, rows.size()) {}

  int64_t size() const { return size_; }

  float at(int64_t point, int axis) const {
    return data_[point * point_stride_ + axis * axis_stride_];
  }

  // The point in every lane.
  Points spread(int64_t point) const {
    return {{broadcast(at(point, 0)), broadcast(at(point, 1)), broadcast(at(point, 2))}};
  }

  // Starts loading a point that will be read soon. Any index is safe.
  DRIVING_OPS_INLINE void prefetch(int64_t point) const {
    prefetch_past(data_, static_cast<uintptr_t>(point) * point_stride_ * sizeof(float));
  }

  // Lane i holds point index_at(first + i). Lanes from `end - first` on are unused.
  template <class IndexAt>
  DRIVING_OPS_INLINE IndexedPoints read(int64_t first, int64_t end, IndexAt index_at) const {
    if (first + kLanes > end) {
      return read_each(from_lanes<int32_t>([&](int lane) {
        return first + lane < end ? static_cast<int32_t>(index_at(first + lane)) : kNoIndex;
      }));
    }
    const auto index =
        from_lanes<int32_t>([&](int lane) { return static_cast<int32_t>(index_at(first + lane)); });
    if (lane_bits(index >= broadcast(overreadable_)) != 0) return read_each(index);
    const auto row = [&](int lane) { return data_ + index_at(first + lane) * point_stride_; };
    Vec<float> axes[kQuad];
#pragma GCC unroll 4
    for (int i = 0; i < kQuad; ++i) axes[i] = load_quads(row(i), row(i + kQuad));
    transpose_quads(axes);
    return {{{axes[0], axes[1], axes[2]}}, index};
  }

 private:
  Cloud(const Tensor& xyz, int64_t first, int64_t size)
      : data_(static_cast<const float*>(xyz.address)),
        size_(size),
        point_stride_(xyz.strides[xyz.dims - 2]),
        axis_stride_(xyz.strides[xyz.dims - 1]),
        overreadable_(axis_stride_ == 1 && point_stride_ > 0 ? size - 1 : 0) {
    if (xyz.kind != Kind::f32) fail(Fault::internal, "a kernel was given the wrong dtype");
    if (size_ > 0) data_ += first * xyz.strides[0];
  }

  DRIVING_OPS_INLINE IndexedPoints read_each(Vec<int32_t> index) const {
    const auto axis = [&](int which) __attribute__((always_inline)) {
      return from_lanes<float>([&](int lane) __attribute__((always_inline)) {
        return index[lane] == kNoIndex ? kNaN : at(index[lane], which);
      });
    };
    return {{{axis(0), axis(1), axis(2)}}, index};
  }

  const float* data_;
  int64_t size_, point_stride_, axis_stride_;
  // Points below this index can be fetched with one load of four floats: the fourth is still inside
  // the tensor.
  int32_t overreadable_;
};

}  // namespace driving_ops
