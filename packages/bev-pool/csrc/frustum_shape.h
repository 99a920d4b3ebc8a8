// How the points of a [B, N, depths, h, w] frustum are numbered.
#pragma once

#include <cstdint>

#include "driving_ops/tensor.h"

namespace driving_ops {

// Exact division of numbers below 2^31 by one multiplication, which also vectorises.
class Divisor {
 public:
  explicit Divisor(int64_t value) {
    while (int64_t{1} << (shift_ - 31) < value) ++shift_;
    factor_ = ((uint64_t{1} << shift_) + value - 1) / value;
  }
  uint32_t divide(uint32_t number) const { return uint64_t{number} * factor_ >> shift_; }

 private:
  int shift_ = 31;
  uint32_t factor_;
};

// The sizes of a non-empty frustum of fewer than 2^31 points. Cameras run over the whole batch.
struct FrustumShape {
  int64_t cameras, depths, height, width;
  Divisor per_image, per_camera;

  explicit FrustumShape(const Tensor& frustum)
      : cameras(frustum.size(0) * frustum.size(1)),
        depths(frustum.size(2)),
        height(frustum.size(3)),
        width(frustum.size(4)),
        per_image(height * width),
        per_camera(depths * height * width) {}

  int64_t pixels() const { return cameras * height * width; }

  // The feature row that a point lifts.
  int32_t pixel_of(int32_t point) const {
    const uint32_t image_size = height * width;
    return point - (per_image.divide(point) - per_camera.divide(point)) * image_size;
  }
};

}  // namespace driving_ops
