// Extents that also tell boxes apart by their size and direction.
//
// Let two boxes have areas A and B, and an IoU above t. Their intersection is then more than t A,
// more than t B, and more than k sqrt(A B), where k = 2t / (1 + t). Each axis follows from that.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "layout.h"

namespace driving_ops {

enum ShapeAxis {
  kArea = kPlaceAxes,
  kLength,
  kCosSquared,  // this and the next give the direction, and are the same after a half turn
  kCosTimesSin,
  kFootX,  // the point nearest to the scene's middle on the line along the box
  kFootY,
  kAcrossGrain,  // the position at a right angle to the scene's prevailing direction
  kShapeAxes
};

using ShapeExtent = Extent<kShapeAxes>;

// A box with its longer side first. `cos` and `sin` are that side's.
struct Shape {
  double x, y, half_length, half_width, cos, sin;

  template <class T>
  explicit Shape(const Box<T>& box) {
    const auto& [box_x, box_y, half_x, half_y, box_cos, box_sin, z, height] = box.fields;
    const bool is_lengthwise = half_x >= half_y;
    x = box_x, y = box_y;
    half_length = std::max(half_x, half_y), half_width = std::min(half_x, half_y);
    cos = is_lengthwise ? box_cos : -box_sin, sin = is_lengthwise ? box_sin : box_cos;
  }

  bool overlaps_nothing() const { return half_width == 0; }

  // How far it extends from its centre along the unit vector (dx, dy).
  double reach(double dx, double dy) const {
    return half_length * std::fabs(cos * dx + sin * dy) +
           half_width * std::fabs(cos * dy - sin * dx);
  }
};

// Measures extents for one scene and threshold. Any middle and grain give correct extents; good
// ones make them narrow.
class ShapeRuler {
 public:
  template <class T>
  ShapeRuler(const OrderedBoxes<T>& scene, double threshold)
      : scale_(reach_scale(threshold)),
        largest_ratio_(threshold > 0 ? kSlack / threshold : INFINITY) {
    double xs[kSamples] = {}, ys[kSamples] = {}, cos_twice = 0, sin_twice = 0;
    int samples = 0;
    for (int64_t i = 0; i < scene.size(); ++i) {
      const Shape box(scene.boxes[i]);
      if (box.overlaps_nothing()) continue;
      if (i * kSamples >= samples * scene.size()) xs[samples] = box.x, ys[samples++] = box.y;
      // Doubled angles, so that opposite directions add up. Slender boxes count most.
      const double weight = box.half_length / box.half_width - 1;
      cos_twice += weight * (box.cos * box.cos - box.sin * box.sin);
      sin_twice += weight * 2 * box.cos * box.sin;
    }
    middle_x_ = median(xs, samples), middle_y_ = median(ys, samples);
    // Half the angle, without the C library, whose last bits differ between machines.
    const double norm = std::sqrt(cos_twice * cos_twice + sin_twice * sin_twice);
    const double cos = norm > 0 ? std::clamp(cos_twice / norm, -1.0, 1.0) : 1;
    across_x_ = -std::copysign(std::sqrt((1 - cos) / 2), sin_twice);
    across_y_ = std::sqrt((1 + cos) / 2);
  }

  // Leaves the group axis empty.
  ShapeExtent extent_of(const Shape& box) const {
    ShapeExtent extent = ShapeExtent::empty();
    if (box.overlaps_nothing()) return extent;
    const auto set = [&](int axis, double low, double high) {
      // Positions near the end of float64's range give NaN, which must rule nothing out.
      extent.low[axis] = low == low ? low : -INFINITY;
      extent.high[axis] = high == high ? high : INFINITY;
    };
    const auto around = [&](int axis, double centre, double reach) {
      set(axis, centre - reach, centre + reach);
    };
    // The middle is subtracted last, since rounding never reverses an order.
    const double reach_x = scale_ * box.reach(1, 0), reach_y = scale_ * box.reach(0, 1);
    set(kX, box.x - reach_x - middle_x_, box.x + reach_x - middle_x_);
    set(kY, box.y - reach_y - middle_y_, box.y + reach_y - middle_y_);

    // The intersection is at most the other's area, and at most its diagonal times this width.
    const double area = box.half_length * box.half_width;
    const double half_diagonal =
        std::sqrt(box.half_length * box.half_length + box.half_width * box.half_width);
    set(kArea, area, area * largest_ratio_);
    set(kLength, box.half_length, half_diagonal * largest_ratio_);

    // Boxes that cross at an angle share at most the product of their widths over its sine. That
    // sine is thus below the sum of both boxes' `turn`, width / (2k length), and neither of the
    // direction's axes changes by more than it.
    const double turn = box.half_width / box.half_length * (1 + largest_ratio_) / 4 + kRounding;
    around(kCosSquared, box.cos * box.cos, turn);
    around(kCosTimesSin, box.cos * box.sin, turn);

    // A shared point is within half a width of both lines. Turning a line about that point moves
    // its foot by at most the angle's sine times the point's distance from the middle.
    const double x = box.x - middle_x_, y = box.y - middle_y_;
    const double furthest = std::fabs(x) + std::fabs(y) + half_diagonal;
    const double offset = y * box.cos - x * box.sin, shift = box.half_width + turn * furthest;
    around(kFootX, -offset * box.sin, shift);
    around(kFootY, offset * box.cos, shift);

    // Unlike the others, this axis separates long boxes side by side even at a threshold of 0.
    around(kAcrossGrain, x * across_x_ + y * across_y_,
           scale_ * box.reach(across_x_, across_y_) + kRounding * furthest);
    return extent;
  }

 private:
  static constexpr int kSamples = 31;
  // Margins for the rounding of a computed IoU, and of float32 cosines and sines.
  static constexpr double kSlack = 1.01, kRounding = 1e-6;

  static double median(double* values, int count) {
    std::nth_element(values, values + count / 2, values + count);
    return values[count / 2];
  }

  double scale_, largest_ratio_;
  double middle_x_, middle_y_;
  double across_x_, across_y_;  // a unit vector
};

}  // namespace driving_ops
