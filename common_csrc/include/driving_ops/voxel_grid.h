// Which cell of a regular grid a point falls in.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "driving_ops/entry.h"
#include "driving_ops/tensor.h"
#include "driving_ops/vec.h"
#include "driving_ops/vec_memory.h"

namespace driving_ops {

enum class Rounding { floor, trunc };

// The cells of kLanes points. Lanes that are not `inside` hold cell 0.
struct Cells {
  Vec<int32_t> axis[3];
  Mask<float> inside;
};

// The x, y and z at point_at(0) ... point_at(7) as float32, whichever float type they have.
template <class PointAt>
DRIVING_OPS_INLINE void gather_xyz(PointAt point_at, Vec<float> (&xyz)[3]) {
  using T = std::decay_t<decltype(*point_at(0))>;
  if constexpr (std::is_class_v<T>) {
    // Half types are fetched in pairs, x y and y z.
    const auto pairs_from = [&](int axis) {
      return from_lanes<uint32_t>([&](int lane) {
        uint32_t pair;
        std::memcpy(&pair, point_at(lane) + axis, sizeof pair);
        return pair;
      });
    };
    const Vec<uint32_t> xy = pairs_from(0), yz = pairs_from(1);
    xyz[0] = widen_halves<T>(xy, 0), xyz[1] = widen_halves<T>(xy, 1);
    xyz[2] = widen_halves<T>(yz, 1);
  } else {
#pragma GCC unroll 3
    for (int axis = 0; axis < 3; ++axis) {
      xyz[axis] =
          from_lanes<float>([&](int lane) { return static_cast<float>(point_at(lane)[axis]); });
    }
  }
}

// Passed from Python as `*grid.arguments()`; see runtime/voxel_grid.py. Axes are x, y, z.
struct VoxelGrid {
  float origin[3];
  float cell_size[3];
  int32_t cells[3];

  static VoxelGrid read(Arguments& arguments) {
    VoxelGrid grid;
    for (float& value : grid.origin) value = arguments.read<double>();
    for (float& value : grid.cell_size) value = arguments.read<double>();
    for (int32_t& value : grid.cells) value = arguments.read<int64_t>();
    return grid;
  }

  // Locates points[first .. first + count), 1 <= count <= kLanes; further lanes repeat the last.
  template <class T>
  DRIVING_OPS_INLINE Cells locate(Rows<T> points, int64_t first, int count,
                                  Rounding rounding = Rounding::floor) const {
    return locate([&](int lane) { return points[first + (lane < count ? lane : count - 1)]; },
                  rounding);
  }

  // Locates the kLanes points whose x, y, z lie at point_at(lane), in any float type.
  template <class PointAt>
  DRIVING_OPS_INLINE Cells locate(PointAt point_at, Rounding rounding = Rounding::floor) const {
    Cells found{{}, ~Mask<float>{}};
    Vec<float> position[3];
    gather_xyz(point_at, position);
#pragma GCC unroll 3
    for (int axis = 0; axis < 3; ++axis) {
      // A true division: multiplying by a reciprocal moves points near a border.
      position[axis] = (position[axis] - broadcast(origin[axis])) / broadcast(cell_size[axis]);
      // Cell counts are exact in float32, so testing before rounding tests the rounded cell.
      const auto above = rounding == Rounding::floor ? position[axis] >= Vec<float>{}
                                                     : position[axis] > broadcast(-1.0f);
      found.inside = found.inside & above & (position[axis] < broadcast<float>(cells[axis]));
    }
#pragma GCC unroll 3
    for (int axis = 0; axis < 3; ++axis) {
      found.axis[axis] = convert<int32_t>(select(found.inside, position[axis], Vec<float>{}));
    }
    return found;
  }
};

}  // namespace driving_ops
