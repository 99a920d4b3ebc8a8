// A box that is rotated about z, and the exact test of points against it.
#pragma once

#include <algorithm>
#include <cmath>

#include "driving_ops/vec.h"

namespace driving_ops {

// Where kLanes points lie in a box.
struct Placement {
  Vec<float> depth[3];  // the distance from the low face on each of the box's axes
  Mask<float> inside;
};

struct Box {
  float origin[3];
  float size[3];
  float centre_z;
  float origin_height;  // how far `origin` is above the bottom face
  float cos, sin;       // of -yaw
  bool holds_nothing;

  // `row` is x, y, z, the three sizes and the yaw; the share `origin_level` of its height is
  // below z.
  static Box from_row(const float* row, float origin_level) {
    Box box{};
    box.holds_nothing = !std::all_of(row, row + 7, [](float v) { return std::isfinite(v); }) ||
                        std::min({row[3], row[4], row[5]}) <= 0;
    if (box.holds_nothing) return box;
    std::copy_n(row, 3, box.origin);
    std::copy_n(row + 3, 3, box.size);
    box.centre_z = row[2] + row[5] * (0.5f - origin_level);
    box.origin_height = row[5] * origin_level;
    // Rounded from double, so that every C library gives the same float.
    box.cos = std::cos(-double{row[6]});
    box.sin = std::sin(-double{row[6]});
    return box;
  }

  // No point that `place` finds inside is further than this from the origin along world x or y.
  double reach(int axis) const {
    const double along = size[axis], across = size[1 - axis];
    const double rounding = 1e-5 * (along + across) + 1e-30;
    return (std::fabs(cos) * along + std::fabs(sin) * across) / 2 + rounding;
  }

  DRIVING_OPS_INLINE Placement place(Vec<float> x, Vec<float> y, Vec<float> z) const {
    const Vec<float> dx = x - broadcast(origin[0]), dy = y - broadcast(origin[1]);
    const Vec<float> along = dx * broadcast(cos) - dy * broadcast(sin);
    const Vec<float> across = dx * broadcast(sin) + dy * broadcast(cos);
    const Vec<float> half_x = broadcast(size[0] / 2), half_y = broadcast(size[1] / 2);
    return {{along + half_x, across + half_y, z - broadcast(origin[2]) + broadcast(origin_height)},
            (abs(along) < half_x) & (abs(across) < half_y) &
                (abs(z - broadcast(centre_z)) <= broadcast(size[2] / 2))};
  }
};

}  // namespace driving_ops
