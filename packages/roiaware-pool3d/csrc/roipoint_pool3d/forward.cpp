// Each box's first points, and their rows.
#include <algorithm>
#include <cstdint>
#include <cstring>

#include "../sieved_cloud.h"
#include "driving_ops/entry.h"

namespace driving_ops {
namespace {

// Writes the numbers of up to `most` points in the box, in input order, and returns how many.
int64_t find_first_points(const SievedCloud& cloud, int64_t box, int64_t most, int32_t* found) {
  // Enough to keep the lanes busy, and few enough to stop soon after the last point needed.
  constexpr int64_t kBlocksAtOnce = 4;
  int64_t count = 0;
  for (int64_t block = 0; block < cloud.blocks.size() && count < most; block += kBlocksAtOnce) {
    const int64_t first = block * kBlockPoints;
    for_points_in(cloud.rois[box], &cloud.points[first], &cloud.blocks[block],
                  std::min(kBlocksAtOnce, cloud.blocks.size() - block),
                  [&](const int32_t* numbers, const Placement& placement) {
                    for (unsigned in = lane_bits(placement.inside); in && count < most;
                         in &= in - 1) {
                      found[count++] = first + numbers[__builtin_ctz(in)];
                    }
                  });
  }
  return count;
}

// Fills values[period .. size) by repeating what comes before.
template <class T>
void repeat_in_turn(T* values, int64_t period, int64_t size) {
  for (int64_t done = period; done < size; done *= 2) {
    std::copy_n(values, std::min(done, size - done), values + done);
  }
}

// `points` and `boxes` are float32 and may have been recentred, so they serve the box test only.
// The pooled rows take the caller's own points from `coordinates`, in the features' dtype.
void roipoint_pool3d(const Threads& threads, Tensor points, Tensor boxes, float origin_level,
                     Tensor coordinates, Tensor features, Tensor pooled, Tensor empty,
                     Tensor picks) {
  if (empty.numel() == 0) return;
  const int64_t point_count = points.size(1), box_count = boxes.size(1), samples = picks.size(2);
  const int64_t channels = features.size(2), width = 3 + channels;
  int32_t *all_picks = picks.result<int32_t>(), *is_empty = empty.result<int32_t>();
  with_floats(pooled, [&](auto zero) {
    using T = decltype(zero);
    const T *xyz = coordinates.data<T>(), *feature_rows = features.data<T>();
    T* out = pooled.result<T>();
    const auto pool_box = [&](const SievedCloud& cloud, int64_t batch, int64_t box) {
      const int64_t at = batch * box_count + box;
      int32_t* chosen = all_picks + at * samples;
      T* rows = out + at * samples * width;
      const int64_t count = find_first_points(cloud, box, samples, chosen);
      is_empty[at] = count == 0;
      if (count == 0) {
        std::fill_n(chosen, samples, -1);
        std::fill_n(rows, samples * width, zero);
        return;
      }
      for (int64_t i = 0; i < count; ++i) {
        const int64_t point = chosen[i] += batch * point_count;
        std::memcpy(rows + i * width, xyz + point * 3, 3 * sizeof(T));
        std::copy_n(feature_rows + point * channels, channels, rows + i * width + 3);
      }
      repeat_in_turn(chosen, count, samples);
      repeat_in_turn(rows, count * width, samples * width);
    };
    for (int64_t batch = 0; batch < points.size(0); ++batch) {
      const SievedCloud cloud(threads, {boxes.data<float>() + batch * box_count * 7, 7}, box_count,
                              origin_level, {points.data<float>() + batch * point_count * 3, 3},
                              point_count);
      threads.for_ranges(box_count, 32768 / (point_count / 8 + samples * width), [&](Range own) {
        for (int64_t box = own.begin; box < own.end; ++box) pool_box(cloud, batch, box);
      });
    }
  });
}

}  // namespace

DRIVING_OPS_ENTRY(roipoint_pool3d)

}  // namespace driving_ops
