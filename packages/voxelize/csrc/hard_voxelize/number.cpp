// Hard voxelization, first half: numbers the voxels, which tells how large the result is.
#include <algorithm>
#include <numeric>

#include "../locate.h"
#include "clouds.h"
#include "driving_ops/entry.h"
#include "first_occurrence.h"

namespace driving_ops {
namespace {

// Gives each point its voxel's number in order of first appearance, or -1; returns their count.
// `spare` is working space of the cloud's size.
template <class Key>
int64_t number_cloud(const Threads& threads, const OrderedGrid& grid, const Tensor& points,
                     Range cloud, int32_t max_voxels, int32_t* numbers, int32_t* spare) {
  const int64_t size = cloud.size();
  const Buffer<Key> keys(size);
  write_keys(threads, grid, points, cloud, keys.data());
  // At first `numbers` holds, for each point, the first point in the same cell.
  find_first_occurrences(threads, keys.data(), size, numbers, spare);
  int32_t* opener_numbers = spare;
  int32_t opened = 0;
  for_blocks({0, size}, [&](int64_t first, int count) {
    int32_t all[kBlock], marks[kBlock];
    for (int i = 0; i < count; ++i) {
      all[i] = first + i;
      marks[i] = -((numbers[first + i] != all[i]) | (keys[first + i] < 0));
    }
    const int32_t next = opened;
    const int opens = std::min(keep_marked(all, marks, count, all), max_voxels - next);
    std::fill_n(opener_numbers + first, count, -1);
#pragma GCC unroll 4
    for (int i = 0; i < opens; ++i) opener_numbers[all[i]] = next + i;
    opened += opens;
  });
  threads.for_ranges(size, kLookupGrain, [=](Range range) {
#pragma GCC unroll 4
    for (int64_t point = range.begin; point < range.end; ++point) {
      numbers[point] = opener_numbers[numbers[point]];
    }
  });
  return opened;
}

// Writes each point's voxel to the first row of `places` [2, N], and -1 to the second. Returns the
// number of voxels.
int64_t number_voxels(const Threads& threads, Tensor points, std::optional<Tensor> point_offsets,
                      OrderedGrid grid, Tensor places, std::optional<Tensor> voxel_offsets,
                      int64_t max_voxels) {
  const Clouds clouds{point_offsets, points.size(0)};
  int32_t *numbers = places.result<int32_t>(), *slots = numbers + clouds.total;
  const auto number = [&](const Threads& team, Range own) {
    const auto by_key = grid.volume() <= INT32_MAX ? number_cloud<int32_t> : number_cloud<int64_t>;
    const int32_t limit = std::min(max_voxels, own.size());
    const int64_t count =
        by_key(team, grid, points, own, limit, numbers + own.begin, slots + own.begin);
    std::fill_n(slots + own.begin, own.size(), -1);
    return count;
  };
  if (!voxel_offsets) return number(threads, clouds[0]);

  int64_t* offsets = voxel_offsets->result<int64_t>();
  offsets[0] = 0;
  // Part of a cloud's work is serial, so given enough clouds each takes one thread.
  const bool by_cloud = 2 * clouds.count() > threads.count && clouds.total >= kPointGrain;
  (by_cloud ? threads : kAlone).run(clouds.count(), [&](int64_t cloud) {
    offsets[cloud + 1] = number(by_cloud ? kAlone : threads, clouds[cloud]);
  });
  std::partial_sum(offsets, offsets + clouds.count() + 1, offsets);
  for (int64_t cloud = 1; cloud < clouds.count(); ++cloud) {
    const Range own = clouds[cloud];
    const int32_t offset = offsets[cloud];
    std::for_each(numbers + own.begin, numbers + own.end,
                  [=](int32_t& voxel) { voxel += voxel < 0 ? 0 : offset; });
  }
  return offsets[clouds.count()];
}

}  // namespace

DRIVING_OPS_ENTRY(number_voxels)

}  // namespace driving_ops
