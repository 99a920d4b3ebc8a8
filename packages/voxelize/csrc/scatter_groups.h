// Groups points by their cell, with the cells in lexicographic order.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "driving_ops/memory.h"
#include "driving_ops/row_groups.h"
#include "driving_ops/tensor.h"
#include "driving_ops/threads.h"
#include "radix_sort.h"

namespace driving_ops {

constexpr int64_t kPointsPerTask = 16384;

// `coors` with three or four columns. Three are read as four, the first of which is zero.
template <class Index>
struct CellTable {
  using Cell = std::array<Index, 4>;

  Rows<Index> rows;
  int64_t points, columns;

  Cell operator[](int64_t point) const {
    const Index* last = rows[point] + columns - 3;
    return {columns == 4 ? last[-1] : 0, last[0], last[1], last[2]};
  }

  // All ones for a cell with a negative entry, otherwise zero.
  static int64_t dropped(const Cell& cell) {
    return static_cast<int64_t>(cell[0] | cell[1] | cell[2] | cell[3]) >> 63;
  }
};

// How many bits each column needs in the rows that are kept.
template <class Index>
std::array<int, 4> column_widths(const Threads& threads, CellTable<Index> table) {
  const int64_t parts = threads.parts(table.points, kPointsPerTask);
  const Buffer<std::array<int64_t, 4>> largest(parts);
  threads.run(parts, [&](int64_t part) {
    std::array<int64_t, 4> so_far{};
    const Range range = even_part(table.points, parts, part);
    for (int64_t point = range.begin; point < range.end; ++point) {
      const auto cell = table[point];
      const int64_t kept = ~table.dropped(cell);
      for (int i = 0; i < 4; ++i) so_far[i] = std::max<int64_t>(so_far[i], cell[i] & kept);
    }
    largest[part] = so_far;
  });
  std::array<int, 4> widths{};
  for (int64_t part = 0; part < parts; ++part) {
    for (int i = 0; i < 4; ++i) {
      if (const int64_t value = largest[part][i]; value > INT32_MAX) {
        fail(Fault::value, "coors must be at most 2^31 - 1, got %" PRId64, value);
      }
      widths[i] = std::max(widths[i], bit_width(largest[part][i]));
    }
  }
  return widths;
}

// Writes each point's group to `group_of`.
inline void label_members(const Threads& threads, Groups groups, int32_t* group_of) {
  threads.for_ranges(groups.count, kPointsPerTask, [&](Range range) {
    // One flat loop: the end of a short group would be an unpredictable branch.
    const int64_t end = groups.offsets[range.end];
    for (int64_t group = range.begin, at = groups.offsets[group]; at < end;) {
      group_of[groups.members[at]] = group;
      group += ++at == groups.offsets[group + 1];
    }
  });
}

// Sorts the points into `order`, dropped ones last, and gives each its voxel or -1 in `voxel_of`.
// Fills `offsets` as `Groups` needs them and returns the number of voxels.
template <class Index>
int64_t group_by_cell(const Threads& threads, CellTable<Index> table, int32_t* order,
                      int32_t* offsets, int32_t* voxel_of) {
  const std::array<int, 4> widths = column_widths(threads, table);
  Buffer<uint64_t> keys(table.points);
  int64_t voxels = 0;
  // A key holds as many columns as fit. If some are left, the next key starts with this one's rank.
  for (int first = 0, end; first < 4; first = end) {
    int bits = bit_width(voxels);
    std::array<int, 4> shift{};
    std::array<uint64_t, 4> taken{};
    for (end = first; end < 4 && bits + widths[end] < 64; ++end) {
      bits += shift[end] = widths[end];
      taken[end] = ~uint64_t{0};
    }
    const uint64_t dropped_key = uint64_t{1} << bits;
    threads.for_ranges(table.points, kPointsPerTask, [=, packed = keys.data()](Range range) {
      for (int64_t point = range.begin; point < range.end; ++point) {
        const auto cell = table[point];
        uint64_t key = first == 0 ? 0 : voxel_of[point];
        for (int i = 0; i < 4; ++i) key = key << shift[i] | (cell[i] & taken[i]);
        packed[point] = std::min<uint64_t>(key | table.dropped(cell), dropped_key);
      }
    });
    radix_sort(threads, keys, bits + 1, order);
    const int64_t kept =
        std::lower_bound(keys.data(), keys.data() + table.points, dropped_key) - keys.data();
    voxels = find_runs(threads, keys.data(), {0, kept}, offsets);
    offsets[voxels] = kept;
    label_members(threads, {offsets, order, voxels}, voxel_of);
    for (int64_t at = kept; at < table.points; ++at) voxel_of[order[at]] = -1;
  }
  return voxels;
}

}  // namespace driving_ops
