// Sorts points by their cell, with the cells in lexicographic order.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "driving_ops/memory.h"
#include "driving_ops/radix_sort.h"
#include "driving_ops/threads.h"
#include "driving_ops/vec_memory.h"

namespace driving_ops {

constexpr int64_t kPointsPerTask = 16384;

// Converts int64 `coors` to int32. A row with a negative entry keeps one, and so is still dropped.
inline Buffer<int32_t> narrow_coors(const Threads& threads, const int64_t* coors, int64_t points,
                                    int64_t columns) {
  Buffer<int32_t> narrowed(points * columns);
  threads.for_ranges(narrowed.size(), kPointsPerTask, [=, out = narrowed.data()](Range range) {
    for (int64_t at = range.begin; at < range.end; ++at) {
      out[at] = std::clamp<int64_t>(coors[at], -1, INT32_MAX);
      if (coors[at] <= INT32_MAX) continue;
      const int64_t* row = coors + at / columns * columns;
      if (*std::min_element(row, row + columns) >= 0) {
        fail(Fault::value, "coors must be at most 2^31 - 1, got %" PRId64, coors[at]);
      }
    }
  });
  return narrowed;
}

// How many bits each column's largest value needs. Negative values are ignored.
inline std::array<int, 4> column_widths(const Threads& threads, const int32_t* coors,
                                        int64_t points, int columns) {
  // A multiple of both the column count and the lane count, so that each position in a chunk always
  // holds the same column.
  constexpr int kPeriod = 3 * kLanes;
  const int64_t values = points * columns, parts = threads.parts(points, kPointsPerTask);
  const Buffer<int32_t> largest(parts * kPeriod);
  threads.run(parts, [&](int64_t part) {
    Vec<int32_t> so_far[3] = {};
    const Range periods = even_part(values / kPeriod, parts, part);
    for (int64_t at = periods.begin * kPeriod; at < periods.end * kPeriod; at += kPeriod) {
      for (int i = 0; i < 3; ++i) so_far[i] = max(so_far[i], load(coors + at + i * kLanes));
    }
    for (int i = 0; i < 3; ++i) store(&largest[part * kPeriod + i * kLanes], so_far[i]);
  });
  std::array<int, 4> widths{};
  const auto make_room_for = [&](const int32_t* rows, int64_t count) {
    for (int64_t at = 0; at < count; ++at) {
      widths[at % columns] = std::max(widths[at % columns], bit_width(std::max(rows[at], 0)));
    }
  };
  make_room_for(largest.data(), largest.size());
  make_room_for(coors + values / kPeriod * kPeriod, values % kPeriod);
  return widths;
}

// Appends the low widths[i] bits of each column to the keys. A dropped row gets `dropped_key`.
template <int kColumns>
void append_columns(const int32_t* coors, Range points, std::array<int, 4> widths,
                    uint64_t dropped_key, uint64_t* __restrict keys) {
  for (int64_t point = points.begin; point < points.end; ++point) {
    uint64_t key = keys[point];
    int32_t signs = 0;
    for (int i = 0; i < kColumns; ++i) {
      const int32_t value = coors[point * kColumns + i];
      key = key << widths[i] | (value & ((1u << widths[i]) - 1));
      signs |= value;
    }
    const uint64_t dropped = int64_t{signs >> 31};
    keys[point] = (key & ~dropped) | (dropped_key & dropped);
  }
}

// The cells of some voxels, from sorted keys that hold all the columns.
template <int kColumns>
void unpack_cells(const uint64_t* keys, const int32_t* offsets, Range voxels,
                  std::array<int, 4> widths, int32_t* __restrict cells) {
  for (int64_t voxel = voxels.begin; voxel < voxels.end; ++voxel) {
    uint64_t key = keys[offsets[voxel]];
    for (int i = kColumns - 1; i >= 0; key >>= widths[i--]) {
      cells[voxel * kColumns + i] = key & ((1u << widths[i]) - 1);
    }
  }
}

// Sorts the points into `order`, dropped ones last. Fills `offsets` as `Groups` needs them, and a
// row of `cells` for each voxel. Returns the number of voxels.
inline int64_t group_by_cell(const Threads& threads, const int32_t* coors, int64_t points,
                             int columns, int32_t* order, int32_t* offsets, int32_t* cells) {
  const std::array<int, 4> widths = column_widths(threads, coors, points, columns);
  Buffer<uint64_t> keys(points);
  int64_t voxels = 0, passes = 0;
  // Each pass packs as many columns as fit into a key and sorts. If columns are left, the next
  // pass's key starts with the point's rank in this one.
  for (int first = 0, end; first < columns; first = end, ++passes) {
    int bits = bit_width(voxels);
    std::array<int, 4> taken{};
    for (end = first; end < columns && bits + widths[end] < 64; ++end) {
      bits += taken[end] = widths[end];
    }
    const uint64_t dropped_key = uint64_t{1} << bits;
    threads.for_ranges(points, kPointsPerTask, [&](Range range) {
      if (first == 0) std::fill_n(&keys[range.begin], range.size(), 0);
      const auto append = columns == 3 ? append_columns<3> : append_columns<4>;
      append(coors, range, taken, dropped_key, keys.data());
    });
    radix_sort(threads, keys, bits + 1, order);
    const int64_t kept =
        std::lower_bound(keys.data(), keys.data() + points, dropped_key) - keys.data();
    voxels = find_runs(threads, keys.data(), {0, kept}, offsets);
    offsets[voxels] = kept;
    for (int64_t voxel = 0; end < columns && voxel < voxels; ++voxel) {
      for (int64_t at = offsets[voxel]; at < offsets[voxel + 1]; ++at) keys[order[at]] = voxel;
    }
  }
  threads.for_ranges(voxels, kPointsPerTask, [&](Range range) {
    // The keys are read in order, whereas each voxel's first point would be a cache miss.
    const auto unpack = columns == 3 ? unpack_cells<3> : unpack_cells<4>;
    if (passes == 1) return unpack(keys.data(), offsets, range, widths, cells);
    for (int64_t voxel = range.begin; voxel < range.end; ++voxel) {
      std::copy_n(coors + int64_t{order[offsets[voxel]]} * columns, columns,
                  cells + voxel * columns);
    }
  });
  return voxels;
}

}  // namespace driving_ops
