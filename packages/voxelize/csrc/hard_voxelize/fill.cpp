// Hard voxelization, second half: fills the numbered voxels.
//
// A task owns a range of voxels and streams over its cloud, taking the points that are its own.
// Voxels are numbered in the order that this stream reaches them, so the result is written nearly
// front to back, and no step branches on whether a point is kept.
#include <algorithm>
#include <cstring>

#include "../locate.h"
#include "clouds.h"
#include "driving_ops/entry.h"
#include "driving_ops/vec_memory.h"
#include "point_copy.h"

namespace driving_ops {
namespace {

// What one block of a cloud adds to a task's voxels.
struct Arrivals {
  Range opened;  // the voxels whose first point is in the block
  int kept;      // how many of `points` got a slot
  int32_t points[kBlock];
};

struct Filling {
  Tensor points;
  OrderedGrid grid;
  int32_t last_slot;
  const int32_t* numbers;  // each point's voxel, or -1
  int32_t *slots, *coors, *counts;
  bool batched;

  // Gives each point of the voxels in `owned` its slot, and writes a voxel's cell at its first
  // point.
  void take_block(int64_t first, int count, int32_t cloud, Range owned, Arrivals& arrivals) const {
    int32_t all[kBlock], own[kBlock], openers[kBlock], marks[kBlock];
    for (int i = 0; i < count; ++i) {
      all[i] = first + i, marks[i] = mark_within(numbers[first + i], owned);
    }
    const int taken = keep_marked(all, marks, count, own);
    // Neighbours share a voxel and wait for each other's count, so that is cut to size later.
#pragma GCC unroll 4
    for (int i = 0; i < taken; ++i) {
      const int32_t point = own[i], slot = counts[numbers[point]]++;
      slots[point] = marks[i] = slot | (last_slot - slot) >> 31;
    }
    arrivals.kept = keep_marked(own, marks, taken, arrivals.points);
    for (int i = 0; i < taken; ++i) marks[i] = -(marks[i] != 0);
    const int opens = keep_marked(own, marks, taken, openers);
    const int64_t next = arrivals.opened.end;
    arrivals.opened = {next, next + opens};
    CellBlock cells;
    cells.locate_listed(grid, points, openers, opens);
    batched ? cells.write_coordinates(opens, coors + 4 * next, cloud)
            : cells.write_coordinates(opens, coors + 3 * next);
  }

  // Takes a cloud block by block, and calls receive(arrivals) after each.
  template <class Receive>
  void stream(int32_t cloud, Range cloud_points, Range owned, Receive receive) const {
    std::fill(counts + owned.begin, counts + owned.end, 0);
    Arrivals arrivals;
    arrivals.opened.end = owned.begin;
    for_blocks(cloud_points, [&](int64_t first, int count) {
      take_block(first, count, cloud, owned, arrivals);
      receive(arrivals);
    });
    std::for_each(counts + owned.begin, counts + owned.end,
                  [most = last_slot + 1](int32_t& count) { count = std::min(count, most); });
  }
};

// Padded voxels are filled by copying bytes, so one loop serves every dtype.
struct Bytes {
  Rows<char> points;
  char* result;
  int64_t point, voxel;  // the size of each
};

void write_padded(const Filling& filling, int32_t cloud, Range cloud_points, Range owned,
                  Bytes bytes) {
  filling.stream(cloud, cloud_points, owned, [&](const Arrivals& arrivals) {
    const Range opened = arrivals.opened;
    std::memset(bytes.result + opened.begin * bytes.voxel, 0, opened.size() * bytes.voxel);
    with_point_copy(bytes.point, [&](auto copy) {
      // Local copies stay in registers across the stores.
      const Bytes local = bytes;
      const int32_t *voxel_of = filling.numbers, *slot_of = filling.slots;
      for (int i = 0, kept = arrivals.kept; i < kept; ++i) {
        const int32_t point = arrivals.points[i];
        copy(local.result + voxel_of[point] * local.voxel + slot_of[point] * local.point,
             local.points[point]);
      }
    });
  });
}

template <class T>
void write_means(const Filling& filling, int32_t cloud, Range cloud_points, Range owned,
                 T* result) {
  const Rows<T> points = filling.points.rows<T>();
  const int64_t features = filling.points.size(1), width = ceil_div(features, kLanes) * kLanes;
  // Rows before `roomy` can be read in whole vectors without leaving the cloud's memory. The lanes
  // past a row's end are added to the sums' padding.
  const int64_t roomy = points.followed_by(kLanes, filling.points.size(0));
  const Buffer<Wide<T>> buffer(owned.size() * width);
  const auto sums_of = [=, sums = buffer.data()](int64_t voxel) {
    return sums + (voxel - owned.begin) * width;
  };
  filling.stream(
      cloud, cloud_points, owned, [=, numbers = filling.numbers](const Arrivals& arrivals) {
        std::fill(sums_of(arrivals.opened.begin), sums_of(arrivals.opened.end), 0);
        for (int i = 0, kept = arrivals.kept; i < kept; ++i) {
          __builtin_prefetch(sums_of(numbers[arrivals.points[std::min(i + 16, kept - 1)]]), 1);
          const T* from = points[arrivals.points[i]];
          Wide<T>* to = sums_of(numbers[arrivals.points[i]]);
          if (arrivals.points[i] < roomy) {
            for (int64_t f = 0; f < width; f += kLanes) {
              store(to + f, load(to + f) + load(from + f));
            }
          } else {
#pragma GCC unroll 1
            for (int64_t f = 0; f < features; ++f) to[f] += widen(from[f]);
          }
        }
      });
  for (int64_t voxel = owned.begin; voxel < owned.end; ++voxel) {
    const auto count = broadcast<Wide<T>>(filling.counts[voxel]);
    for (int64_t f = 0; f < features; f += kLanes) {
      // A vector may run on into the task's next voxels, which are written afterwards.
      const int room = std::min<int64_t>((owned.end - voxel) * features - f, kLanes);
      store_first(result + voxel * features + f, load(sums_of(voxel) + f) / count, room);
    }
  }
}

// Takes what `number_voxels` wrote, and puts each kept point's slot in the second row of `places`.
// `voxels` is [M, max_points, F], or [M, F] for the mean.
void fill_voxels(const Threads& threads, Tensor points, std::optional<Tensor> point_offsets,
                 OrderedGrid grid, Tensor places, std::optional<Tensor> voxel_offsets,
                 int64_t max_points, Tensor voxels, Tensor coors, Tensor counts) {
  const Clouds clouds{point_offsets, points.size(0)}, cloud_voxels{voxel_offsets, voxels.size(0)};
  if (cloud_voxels.total == 0) return;
  int32_t* numbers = places.result<int32_t>();
  const Filling filling{points,
                        grid,
                        static_cast<int32_t>(std::min<int64_t>(max_points, INT32_MAX) - 1),
                        numbers,
                        numbers + clouds.total,
                        coors.result<int32_t>(),
                        counts.result<int32_t>(),
                        point_offsets.has_value()};
  const Bytes bytes = with_floats(points, [&](auto zero) {
    using T = decltype(zero);
    constexpr int64_t kBytes = sizeof(T);
    const Rows<T> rows = points.rows<T>();
    return Bytes{{reinterpret_cast<const char*>(rows.data), rows.stride * kBytes},
                 reinterpret_cast<char*>(voxels.result<T>()),
                 points.size(1) * kBytes,
                 voxels.strides[0] * kBytes};
  });
  // Each task scans its whole cloud, so a cloud is split only as far as it takes to occupy the
  // threads.
  const int64_t useful = threads.parts(cloud_voxels.total * (bytes.voxel + 64), 128 << 10);
  const int64_t parts = ceil_div(useful, clouds.count());
  (useful > 1 ? threads : kAlone).run(clouds.count() * parts, [&](int64_t task) {
    const int64_t cloud = task / parts, first = cloud_voxels[cloud].begin;
    const Range share = even_part(cloud_voxels[cloud].size(), parts, task % parts);
    const Range owned{first + share.begin, first + share.end};
    // Voxels are numbered by their first point, so no point before the v-th is in voxel v.
    const Range cloud_points{clouds[cloud].begin + share.begin, clouds[cloud].end};
    if (voxels.dims == 3) return write_padded(filling, cloud, cloud_points, owned, bytes);
    with_floats(points, [&](auto zero) {
      write_means(filling, cloud, cloud_points, owned,
                  static_cast<decltype(zero)*>(voxels.address));
    });
  });
}

}  // namespace

DRIVING_OPS_ENTRY(fill_voxels)

}  // namespace driving_ops
