// Points, boxes and the squared distances between them, eight at a time.
//
// Rounding is monotonic, so the distance to a box, summed in the same order, never exceeds the
// rounded distance to a point inside it. That is why pruning by boxes is exact.
#pragma once

#include <cstdint>
#include <limits>

#include "driving_ops/tensor.h"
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

// Points that remember their place in the cloud. An unused lane is NaN, with kNoIndex.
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

// One batch entry of a float32 [B, N, 3] tensor with any strides.
class Cloud {
 public:
  Cloud(const Tensor& xyz, int64_t batch)
      : data_(static_cast<const float*>(xyz.address)),
        size_(xyz.size(1)),
        point_stride_(xyz.strides[1]),
        axis_stride_(xyz.strides[2]) {
    if (xyz.kind != Kind::f32) fail(Fault::internal, "a kernel was given the wrong dtype");
    if (size_ > 0) data_ += batch * xyz.strides[0];
  }

  int64_t size() const { return size_; }

  // The point in every lane.
  Points spread(int64_t point) const {
    return {{broadcast(at(point, 0)), broadcast(at(point, 1)), broadcast(at(point, 2))}};
  }

  // The points index_at(first), index_at(first + 1) ..., as far as they come before `end`.
  template <class IndexAt>
  DRIVING_OPS_INLINE IndexedPoints read(int64_t first, int64_t end, IndexAt index_at) const {
    const auto lanes = [&](int64_t count) __attribute__((always_inline)) {
      IndexedPoints points;
#pragma GCC unroll 3
      for (int axis = 0; axis < 3; ++axis) {
        points.axes[axis] = from_lanes<float>([&](int lane) __attribute__((always_inline)) {
          return lane < count ? at(index_at(first + lane), axis) : kNaN;
        });
      }
      points.index = from_lanes<int32_t>([&](int lane) __attribute__((always_inline)) {
        return lane < count ? static_cast<int32_t>(index_at(first + lane)) : kNoIndex;
      });
      return points;
    };
    return first + kLanes <= end ? lanes(kLanes) : lanes(end - first);
  }

 private:
  float at(int64_t point, int axis) const {
    return data_[point * point_stride_ + axis * axis_stride_];
  }

  const float* data_;
  int64_t size_, point_stride_, axis_stride_;
};

}  // namespace driving_ops
