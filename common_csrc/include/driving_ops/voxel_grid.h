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

// The cells of kLanes points. Lanes that are not `inside` hold an arbitrary cell of the grid.
struct Cells {
  Vec<int32_t> axis[3];
  Mask<float> inside;
};

// The x, y and z of the points at point_at(0) ... point_at(7), which are float32 or a half type.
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
      xyz[axis] = from_lanes<float>([&](int lane) { return point_at(lane)[axis]; });
    }
  }
}

// Read from `*grid.native_arguments()`; runtime/voxel_grid.py defines the fields. Axes are x, y, z.
struct VoxelGrid {
  float origin[3];
  float low[3];
  double end[3];
  float size[3];
  int32_t cells[3];
  bool has_origin = false;

  static VoxelGrid read(Arguments& arguments) {
    VoxelGrid grid;
    for (float& value : grid.origin) value = arguments.read<double>();
    for (float& value : grid.low) value = arguments.read<double>();
    for (double& value : grid.end) value = arguments.read<double>();
    for (float& value : grid.size) value = arguments.read<double>();
    for (int32_t& value : grid.cells) value = arguments.read<int64_t>();
    grid.has_origin = grid.origin[0] != 0 || grid.origin[1] != 0 || grid.origin[2] != 0;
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
    Vec<float> xyz[3], position[3];
    Cells found{{}, measure_from_origin(point_at, xyz)};
#pragma GCC unroll 3
    for (int axis = 0; axis < 3; ++axis) {
      // A true division: multiplying by a reciprocal moves points near a border.
      position[axis] = (xyz[axis] - broadcast(low[axis])) / broadcast(size[axis]);
      const auto from_first_cell = rounding == Rounding::floor ? xyz[axis] >= broadcast(low[axis])
                                                               : position[axis] > broadcast(-1.0f);
      found.inside = found.inside & from_first_cell;
    }
#pragma GCC unroll 3
    for (int axis = 0; axis < 3; ++axis) {
      // Just below the end, the quotient can round up to the number of cells.
      const Vec<float> cell = min(position[axis], broadcast<float>(cells[axis] - 1));
      found.axis[axis] = convert<int32_t>(max(cell, Vec<float>{}));
    }
    return found;
  }

  // Fills `xyz`, and returns which points lie below the grid's end on every axis. float64 points
  // are moved and compared before they are rounded.
  template <class PointAt>
  DRIVING_OPS_INLINE Mask<float> measure_from_origin(PointAt point_at, Vec<float> (&xyz)[3]) const {
    if constexpr (std::is_same_v<std::decay_t<decltype(*point_at(0))>, double>) {
      Mask<double> below_end = ~Mask<double>{};
#pragma GCC unroll 3
      for (int axis = 0; axis < 3; ++axis) {
        const auto given = from_lanes<double>([&](int lane) { return point_at(lane)[axis]; });
        const Vec<double> moved = given - broadcast<double>(origin[axis]);
        below_end = below_end & (moved < broadcast(end[axis]));
        xyz[axis] = convert<float>(moved);
      }
      return convert<int32_t>(below_end);
    } else {
      Mask<float> below_end = ~Mask<float>{};
      gather_xyz(point_at, xyz);
      if (__builtin_expect(has_origin, 0)) {
#pragma GCC unroll 3
        for (int axis = 0; axis < 3; ++axis) xyz[axis] = xyz[axis] - broadcast(origin[axis]);
      }
#pragma GCC unroll 3
      for (int axis = 0; axis < 3; ++axis) {
        below_end = below_end & (xyz[axis] < broadcast<float>(end[axis]));
      }
      return below_end;
    }
  }
};

}  // namespace driving_ops
