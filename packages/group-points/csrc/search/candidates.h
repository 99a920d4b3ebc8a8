// The points that may lie in the balls around a box of centres, in index order.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "cloud.h"
#include "driving_ops/memory.h"
#include "driving_ops/threads.h"

namespace driving_ops {

// The squared distances at which a point is in a ball: from `inner` to `outer` inclusive, and 0.
struct Shell {
  float inner, outer;

  static Shell between(float min_radius, float max_radius) {
    // The float just below max_radius squared, which is itself outside the ball.
    return {min_radius * min_radius, std::nextafter(max_radius * max_radius, 0.0f)};
  }

  // Whether a ball can hold a point whose squared distance is between `nearest` and `furthest`.
  DRIVING_OPS_INLINE Mask<float> meets(Vec<float> nearest, Vec<float> furthest) const {
    return ((furthest >= broadcast(inner)) & (nearest <= broadcast(outer))) |
           (nearest == Vec<float>{});
  }
};

// A list of points with one array for each axis. A vector can be read from any position up to its
// size: the lanes past the end are NaN.
class PointList {
 public:
  struct View {
    float* axes[3];
    int32_t* indices;

    DRIVING_OPS_INLINE IndexedPoints operator[](int64_t at) const {
      return {{{load(axes[0] + at), load(axes[1] + at), load(axes[2] + at)}}, load(indices + at)};
    }

    // Writes the lanes set in `chosen` from `at` on, and returns the position after them.
    DRIVING_OPS_INLINE int64_t put(int64_t at, const IndexedPoints& points, unsigned chosen) const {
      for (int axis = 0; axis < 3; ++axis) store_packed(axes[axis] + at, points.axes[axis], chosen);
      store_packed(indices + at, points.index, chosen);
      return at + __builtin_popcount(chosen);
    }
  };

  explicit PointList(int64_t capacity)
      : stride_(ceil_div(capacity, 2 * kLanes) * 2 * kLanes + 2 * kLanes),
        arrays_(Buffer<float>::on_huge_pages(4 * stride_)) {}

  int64_t size() const { return size_; }

  View view() const {
    float* x = arrays_.data();
    return {{x, x + stride_, x + 2 * stride_}, reinterpret_cast<int32_t*>(x + 3 * stride_)};
  }

  // Makes room for `count` more points, which are put through the view and then counted by end_at.
  View with_room_for(int64_t count) {
    if (size_ + count + kLanes > stride_) {
      PointList larger(2 * (size_ + count));
      const View from = view(), to = larger.view();
      for (int axis = 0; axis < 3; ++axis) std::copy_n(from.axes[axis], size_, to.axes[axis]);
      std::copy_n(from.indices, size_, to.indices);
      larger.size_ = size_;
      *this = std::move(larger);
    }
    return view();
  }

  void end_at(int64_t size) {
    size_ = size;
    for (int axis = 0; axis < 3; ++axis) store(view().axes[axis] + size, broadcast(kNaN));
  }

 private:
  int64_t stride_, size_ = 0;
  Buffer<float> arrays_;  // x, y, z and the indices
};

// The points that are within reach of a box, taken from the list of the enclosing box or, at the
// top of the tree, from the cloud.
//
// A list starts empty and is filled on demand. Balls stop at their first few points, so with a
// large radius only the start of the cloud is ever looked at.
class Candidates {
 public:
  Candidates(const Cloud& cloud, Candidates* source, const Shell& shell, int64_t capacity)
      : cloud_(cloud), source_(source), shell_(shell), points_(capacity) {}

  const PointList& points() const { return points_; }

  // Starts again, with the points of the source that can be in a ball whose centre is in `box`.
  void restart(const Boxes& box) {
    box_ = box;
    examined_ = 0;
    in_empty_stretch_ = false;
    points_.end_at(0);
  }

  // Whether there are more than `count` points. Fills the list as far as it takes to tell.
  DRIVING_OPS_INLINE bool has_more_than(int64_t count) {
    return points_.size() > count || (examined_ != kAll && extend());
  }

 private:
  static constexpr int64_t kAll = -1, kLeastStep = 256, kStretch = 256;

  // Adds at least one point, or returns false because there are no more.
  [[gnu::noinline]] bool extend() {
    for (const int64_t before = points_.size(); points_.size() == before;) {
      if (source_ ? !source_->has_more_than(examined_) : examined_ == cloud_.size()) {
        examined_ = kAll;
        return false;
      }
      // Steps grow, so that there are few of them and at most a fifth of the work is not needed.
      const int64_t step = (kLeastStep + examined_ / 4) / kLanes * kLanes;
      const int64_t available = source_ ? source_->points_.size() : cloud_.size();
      const Range next{examined_, std::min(examined_ + step, available)};
      if (source_) {
        // The step is a whole number of vectors, unless it ends where the source does.
        append(next, [from = source_->points_.view()](int64_t at) { return from[at]; });
      } else {
        append(next, [cloud = cloud_, next](int64_t at) __attribute__((always_inline)) {
          return cloud.read(at, next.end, [](int64_t i) { return i; });
        });
      }
      examined_ = next.end;
    }
    return true;
  }

  // Keeps those of the points in `range` that are within reach.
  template <class Read>
  void append(Range range, Read read) {
    const PointList::View to = points_.with_room_for(range.size());
    const Boxes box = box_;
    const Shell shell = shell_;
    const auto within_reach = [&](const Points& points) __attribute__((always_inline)) {
      const auto nearest = squared_distance(points, box);
      return lane_bits(shell.inner > 0 ? shell.meets(nearest, squared_distance_across(points, box))
                                       : nearest <= broadcast(shell.outer));
    };
    int64_t size = points_.size();
    for (int64_t at = range.begin; at < range.end;) {
      // A lidar lists nearby points together, so after a stretch with none in reach the next few
      // are likely to have none either, and are skipped without storing.
      if (in_empty_stretch_) {
        while (at < range.end && within_reach(read(at)) == 0) at += kLanes;
      }
      const int64_t before = size;
      for (const int64_t end = std::min(at + kStretch, range.end); at < end; at += kLanes) {
        const IndexedPoints points = read(at);
        size = to.put(size, points, within_reach(points));
      }
      in_empty_stretch_ = size == before;
    }
    points_.end_at(size);
  }

  Cloud cloud_;
  Candidates* source_;  // null at the top of the tree
  Shell shell_;
  Boxes box_{};
  int64_t examined_ = 0;           // how many points of the source have been tested, or kAll
  bool in_empty_stretch_ = false;  // the latest stretch had no point within reach
  PointList points_;
};

}  // namespace driving_ops
