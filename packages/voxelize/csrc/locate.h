// The cells of a cloud's points, a block at a time, so that only this step depends on the dtype.
#pragma once

#include <cstdint>
#include <type_traits>

#include "blocks.h"
#include "driving_ops/tensor.h"
#include "driving_ops/threads.h"
#include "driving_ops/voxel_grid.h"

namespace driving_ops {

// Fewer points than this are not worth another thread.
constexpr int64_t kPointGrain = 4096;

// A grid whose cells are named in a layout's column order. See `OnGrid` in arguments.py.
struct OrderedGrid {
  VoxelGrid xyz;
  bool reversed;

  static OrderedGrid read(Arguments& arguments) {
    return {arguments.read<VoxelGrid>(), arguments.read<bool>()};
  }

  int32_t cells(int column) const { return xyz.cells[reversed ? 2 - column : column]; }
  int64_t volume() const { return int64_t{cells(0)} * cells(1) * cells(2); }
};

// Up to kBlock cells, in layout order. A dropped point is -1 in every column.
struct CellBlock {
  alignas(32) int32_t a[kBlock], b[kBlock], c[kBlock];

  void locate_range(const OrderedGrid& grid, const Tensor& points, int64_t first, int count);
  // Locates the `count` points that `list` names, after padding it to whole vectors.
  void locate_listed(const OrderedGrid& grid, const Tensor& points, int32_t (&list)[kBlock],
                     int count);

  void write_coordinates(int count, int32_t* __restrict rows) const {
    for (int i = 0; i < count; ++i)
      rows[3 * i] = a[i], rows[3 * i + 1] = b[i], rows[3 * i + 2] = c[i];
  }

  void write_coordinates(int count, int32_t* __restrict rows, int32_t batch) const {
    for (int i = 0; i < count; ++i) {
      rows[4 * i] = batch, rows[4 * i + 1] = a[i], rows[4 * i + 2] = b[i], rows[4 * i + 3] = c[i];
    }
  }

  // Row-major indices, or -1, computed in `Math`, which must hold the grid's volume.
  template <class Math, class Key>
  void write_keys(int count, Math middle, Math last, Key* __restrict keys) const {
    for (int i = 0; i < count; ++i) {
      const Math key = (a[i] * middle + b[i]) * last + c[i];
      keys[i] = a[i] < 0 ? -1 : static_cast<std::make_signed_t<Math>>(key);
    }
  }
};

// Writes the key of each point in `cloud` to keys[0 .. cloud.size()).
template <class Key>
void write_keys(const Threads& threads, const OrderedGrid& grid, const Tensor& points, Range cloud,
                Key* keys) {
  threads.for_ranges(cloud.size(), kPointGrain, [&](Range range) {
    for_blocks(range, [&](int64_t first, int count) {
      CellBlock block;
      block.locate_range(grid, points, cloud.begin + first, count);
      if (sizeof(Key) == 4 || grid.volume() <= INT32_MAX) {
        block.write_keys<uint32_t>(count, grid.cells(1), grid.cells(2), keys + first);
      } else {
        block.write_keys<uint64_t>(count, grid.cells(1), grid.cells(2), keys + first);
      }
    });
  });
}

}  // namespace driving_ops
