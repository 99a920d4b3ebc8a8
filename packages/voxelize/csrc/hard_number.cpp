// Hard voxelization, first half: numbers the voxels, which tells how large the result is.
#include <numeric>

#include "cell_keys.h"
#include "clouds.h"
#include "driving_ops/entry.h"
#include "first_occurrence.h"

namespace driving_ops {
namespace {

// Gives each point its voxel's number in order of first appearance, or -1; returns their count.
template <class Key>
int64_t number_cloud(const Threads& threads, const Tensor& points, Range cloud,
                     const OrderedGrid& grid, int64_t max_voxels, int64_t* numbers) {
  const int64_t size = cloud.size();
  const Buffer<Key> keys(size);
  with_floats(points, [&](auto zero) {
    const auto all = points.rows<decltype(zero)>();
    write_keys(threads, decltype(all){all[cloud.begin], all.stride}, size, grid, keys.data());
  });
  const Buffer<int32_t> firsts(size);
  find_first_occurrences(keys.data(), size, firsts.data());
  int64_t opened = 0;
  for (int64_t point = 0; point < size; ++point) {
    // Each point takes the number that it would open, and then that of its voxel's first point.
    const int64_t may_open = (keys[point] >= 0) & (opened < max_voxels);
    const int64_t first = firsts[point];
    numbers[point] = opened | (may_open - 1);
    numbers[point] = numbers[first];
    opened += may_open & (first == point);
  }
  return opened;
}

// Numbers start from 0 in each cloud. Returns the number of voxels in all.
int64_t number_voxels(const Threads& threads, Tensor points, std::optional<Tensor> point_offsets,
                      OrderedGrid grid, Tensor point_voxels, std::optional<Tensor> voxel_offsets,
                      int64_t max_voxels) {
  const Clouds clouds{point_offsets, points.size(0)};
  int64_t* numbers = point_voxels.result<int64_t>();
  int64_t lone_offsets[2];
  int64_t* offsets = voxel_offsets ? voxel_offsets->result<int64_t>() : lone_offsets;
  const auto number = grid.volume() <= INT32_MAX ? number_cloud<int32_t> : number_cloud<int64_t>;
  offsets[0] = 0;
  clouds.for_each(threads, [&](const Threads& team, int64_t cloud) {
    const Range own = clouds[cloud];
    offsets[cloud + 1] = number(team, points, own, grid, max_voxels, numbers + own.begin);
  });
  std::partial_sum(offsets, offsets + clouds.count() + 1, offsets);
  return offsets[clouds.count()];
}

}  // namespace

DRIVING_OPS_ENTRY(number_voxels)

}  // namespace driving_ops
