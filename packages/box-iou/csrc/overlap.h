// How much of box a lies in box b, for eight pairs at a time and without a branch.
//
// Clamping every point of a's outline into b gives a closed path that encloses exactly their
// intersection. Its area varies continuously with the boxes, so equal, parallel and touching edges
// need no tolerance. overlap_kernels.py and iou/onnx.py compute the same.
#pragma once

#include <array>

#include "boxes.h"
#include "driving_ops/entry.h"

namespace driving_ops {

template <class T>
DRIVING_OPS_INLINE Vec<T> clamp(Vec<T> value, Vec<T> low, Vec<T> high) {
  return min(max(value, low), high);
}

// The length that two intervals share, from their half lengths and the offset of their centres.
template <class T>
DRIVING_OPS_INLINE Vec<T> shared_length(Vec<T> offset, Vec<T> half_a, Vec<T> half_b) {
  const Vec<T> shorter = min(half_a, half_b);
  return clamp(half_a + half_b - magnitude(offset), {}, shorter + shorter);
}

// One coordinate of an edge: middle + t * step, for t from -1 to 1.
template <class T>
struct Line {
  Vec<T> middle, step, inverse_step;

  // The t at which it has this value; far outside [-1, 1] if it is constant.
  Vec<T> reaching(Vec<T> value) const { return (value - middle) * inverse_step; }
  Vec<T> at(Vec<T> t) const { return middle + t * step; }
};

// Box a in the frame of box b. Only offsets enter, so the distance from the origin costs no
// precision.
template <class T>
struct Pose {
  Vec<T> x, y, cos, sin;
  Mask<T> is_parallel;

  DRIVING_OPS_INLINE Pose(const Boxes<T>& a, const Boxes<T>& b) {
    const Vec<T> dx = a.x - b.x, dy = a.y - b.y, one = broadcast<T>(1);
    x = dx * b.cos + dy * b.sin;
    y = dy * b.cos - dx * b.sin;
    sin = a.sin * b.cos - a.cos * b.sin;
    cos = a.cos * b.cos + a.sin * b.sin;
    is_parallel = sin == Vec<T>{};
    cos = select(is_parallel, select(cos < Vec<T>{}, Vec<T>{} - one, one), cos);
  }
};

// One coordinate of a's four edges, counter-clockwise from the front. `along` and `across` are that
// coordinate of its two half axes.
template <class T>
DRIVING_OPS_INLINE std::array<Line<T>, 4> edge_lines(Vec<T> centre, Vec<T> along, Vec<T> across) {
  const auto inverse = [](Vec<T> step) {
    const Vec<T> tiny = broadcast<T>(1e-30);
    return broadcast<T>(1) / select(magnitude(step) < tiny, tiny, step);
  };
  const Vec<T> zero{}, over_along = inverse(along), over_across = inverse(across);
  return {{{centre + along, across, over_across},
           {centre + across, zero - along, zero - over_along},
           {centre - along, zero - across, zero - over_across},
           {centre - across, along, over_along}}};
}

// No less than the shared area. It is that area for parallel boxes, and exactly 0 for boxes apart.
template <class T>
DRIVING_OPS_INLINE Vec<T> area_bound(const Boxes<T>& a, const Boxes<T>& b, const Pose<T>& pose) {
  const Vec<T> cos = magnitude(pose.cos), sin = magnitude(pose.sin);
  const auto in_frame_of = [&](const Boxes<T>& own, const Boxes<T>& other, Vec<T> x, Vec<T> y) {
    return shared_length(x, own.half_x, other.half_x * cos + other.half_y * sin) *
           shared_length(y, own.half_y, other.half_x * sin + other.half_y * cos);
  };
  return min(in_frame_of(b, a, pose.x, pose.y),
             in_frame_of(a, b, pose.x * pose.cos + pose.y * pose.sin,
                         pose.y * pose.cos - pose.x * pose.sin));
}

// The integral of x dy along the clamped outline.
template <class T>
DRIVING_OPS_INLINE Vec<T> shared_area(const Boxes<T>& a, const Boxes<T>& b) {
  const Pose<T> pose(a, b);
  const Vec<T> zero{}, one = broadcast<T>(1), bound = area_bound(a, b, pose);
  // Measured from b's nearest point to a's centre, x is no larger than the smaller box.
  const Vec<T> origin = clamp(pose.x, zero - b.half_x, b.half_x);
  const Vec<T> left = zero - b.half_x - origin, right = b.half_x - origin;
  const auto xs = edge_lines(pose.x - origin, a.half_x * pose.cos, zero - a.half_y * pose.sin);
  const auto ys = edge_lines(pose.y, a.half_x * pose.sin, a.half_y * pose.cos);
  Vec<T> area{};
#pragma GCC unroll 4
  for (int edge = 0; edge < 4; ++edge) {
    const Line<T>&x = xs[edge], &y = ys[edge];
    // The clamped y moves only from `start` to `end`. Meanwhile the clamped x rests, moves evenly
    // and rests again, which integrates like one jump in the middle of its move.
    const Vec<T> bottom = y.reaching(zero - b.half_y), top = y.reaching(b.half_y);
    const Vec<T> start = clamp(min(bottom, top), zero - one, one);
    const Vec<T> end = clamp(max(bottom, top), zero - one, one);
    const Vec<T> jump =
        (clamp(x.reaching(left), start, end) + clamp(x.reaching(right), start, end)) *
        broadcast<T>(0.5);
    area += y.step * ((jump - start) * clamp(x.at(start), left, right) +
                      (end - jump) * clamp(x.at(end), left, right));
  }
  return select(pose.is_parallel, bound, clamp(area, zero, bound));
}

// What a call computes: intersection / (of_a * a + of_b * (b - intersection) + constant).
struct Measure {
  double of_a, of_b, constant;
  double origin_level;  // the share of a box's height that lies below its z

  static Measure read(Arguments& arguments) {
    return {arguments.read<double>(), arguments.read<double>(), arguments.read<double>(),
            arguments.read<double>()};
  }

  // How far a's bottom is above b's.
  template <class T>
  DRIVING_OPS_INLINE Vec<T> lift(const Boxes<T>& a, const Boxes<T>& b) const {
    return a.z - b.z + (b.height - a.height) * broadcast<T>(origin_level);
  }

  template <class T>
  DRIVING_OPS_INLINE Vec<T> shared_height(const Boxes<T>& a, const Boxes<T>& b) const {
    const Vec<T> above = lift(a, b);
    return clamp(min(a.height + above, b.height - above), {}, min(a.height, b.height));
  }

  // 1 where nothing is shared, so that it is never 0.
  template <class T>
  DRIVING_OPS_INLINE Vec<T> divisor(const Boxes<T>& a, const Boxes<T>& b, Vec<T> shared) const {
    const Vec<T> sum = broadcast<T>(of_a) * a.volume() +
                       broadcast<T>(of_b) * (b.volume() - shared) + broadcast<T>(constant);
    return select(shared > Vec<T>{}, sum, broadcast<T>(1));
  }

  template <class T>
  DRIVING_OPS_INLINE Vec<T> operator()(const Boxes<T>& a, const Boxes<T>& b) const {
    const Vec<T> shared = shared_area(a, b) * shared_height(a, b);
    return shared / divisor(a, b, shared);
  }
};

}  // namespace driving_ops
