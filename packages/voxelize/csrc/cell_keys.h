// The cells of a cloud's points, as coordinates or as one key each.
#pragma once

#include <cstdint>
#include <utility>

#include "driving_ops/tensor.h"
#include "driving_ops/threads.h"
#include "driving_ops/vec_memory.h"
#include "driving_ops/voxel_grid.h"

namespace driving_ops {

// Fewer points than this are not worth another thread.
constexpr int64_t kPointGrain = 4096;

// A grid whose cells are named in a layout's column order. Python passes `*grid.arguments(), zyx`.
struct OrderedGrid {
  VoxelGrid xyz;
  bool reversed;

  static OrderedGrid read(Arguments& arguments) {
    return {arguments.read<VoxelGrid>(), arguments.read<bool>()};
  }

  int32_t cells(int column) const { return xyz.cells[reversed ? 2 - column : column]; }
  int64_t volume() const { return int64_t{cells(0)} * cells(1) * cells(2); }

  template <class... Points>
  DRIVING_OPS_INLINE Cells locate(Points... points) const {
    Cells found = xyz.locate(points...);
    if (reversed) std::swap(found.axis[0], found.axis[2]);
    return found;
  }
};

// Calls block(first, count) over `range`. Whole blocks have the constant count kLanes, so that
// their code has no tests for the end.
template <class Block>
DRIVING_OPS_INLINE void for_blocks(Range range, Block block) {
  int64_t first = range.begin;
  for (; first + kLanes <= range.end; first += kLanes) block(first, kLanes);
  if (first < range.end) block(first, range.end - first);
}

// Writes each point's row-major cell index, or -1. Key must hold the grid's volume.
template <class T, class Key>
void write_keys(const Threads& threads, Rows<T> cloud, int64_t size, const OrderedGrid& shared_grid,
                Key* keys) {
  threads.for_ranges(size, kPointGrain, [&](Range range) {
    // Local copies stay in registers across the stores.
    const OrderedGrid grid = shared_grid;
    const Rows<T> points = cloud;
    const bool is_small = grid.volume() <= INT32_MAX;
    for_blocks(range, [&](int64_t first, int count) __attribute__((always_inline)) {
      const Cells cell = grid.locate(points, first, count);
      if (sizeof(Key) == 4 || is_small) {
        const auto line = cell.axis[0] * broadcast(grid.cells(1)) + cell.axis[1];
        const auto key = (line * broadcast(grid.cells(2)) + cell.axis[2]) | ~cell.inside;
        return store_first(keys + first, convert<Key>(key), count);
      }
      for (int lane = 0; lane < count; ++lane) {
        const int64_t line = int64_t{cell.axis[0][lane]} * grid.cells(1) + cell.axis[1][lane];
        keys[first + lane] = (line * grid.cells(2) + cell.axis[2][lane]) | ~cell.inside[lane];
      }
    });
  });
}

// Writes the first `count` cells to rows that lie `stride` apart; one outside becomes -1, -1, -1.
DRIVING_OPS_INLINE void write_coordinates(const Cells& cell, int count, int32_t* rows, int stride) {
  int32_t columns[3][kLanes];
  for (int column = 0; column < 3; ++column) {
    store(columns[column], cell.axis[column] | ~cell.inside);
  }
  for (int lane = 0; lane < count; ++lane) {
    for (int column = 0; column < 3; ++column) rows[lane * stride + column] = columns[column][lane];
  }
}

}  // namespace driving_ops
