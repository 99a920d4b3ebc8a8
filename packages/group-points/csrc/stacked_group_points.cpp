// Grouping in stacked clouds: result[m, c, s] = features[first row of m's cloud + indices[m, s],
// c], or zero for an index outside that cloud. Both directions transpose blocks of eight samples by
// eight channels.
#include <algorithm>

#include "driving_ops/entry.h"
#include "driving_ops/row_groups.h"
#include "stacked_clouds.h"

namespace driving_ops {
namespace {

// A contiguous [M, S] index tensor, and the clouds that its groups point into.
class StackedIndices {
 public:
  StackedIndices(const Tensor& indices, const Tensor& features_batch_cnt,
                 const Tensor& indices_batch_cnt, int64_t feature_rows)
      : points("features_batch_cnt", features_batch_cnt, feature_rows),
        groups("indices_batch_cnt", indices_batch_cnt, indices.size(0)),
        samples(indices.size(1)),
        narrow_(indices.kind == Kind::i64 ? nullptr : indices.data<int32_t>()),
        wide_(indices.kind == Kind::i64 ? indices.data<int64_t>() : nullptr) {}

  int64_t at(int64_t group, int64_t sample) const {
    const int64_t slot = group * samples + sample;
    return wide_ ? wide_[slot] : narrow_[slot];
  }

  const StackedClouds points, groups;
  const int64_t samples;

 private:
  const int32_t* narrow_;
  const int64_t* wide_;
};

// Writes `count` rows, at most kLanes, as the columns of a matrix with `samples` columns.
template <class T>
void write_columns(const T* const (&rows)[kLanes], int count, int64_t channels, int64_t samples,
                   T* out) {
  for_channel_vectors(channels, [&](int64_t channel, int lanes) __attribute__((always_inline)) {
    Vec<Wide<T>> block[kLanes];
#pragma GCC unroll 8
    for (int i = 0; i < kLanes; ++i) block[i] = load_first(rows[i] + channel, lanes);
    transpose(block);
    for (int i = 0; i < lanes; ++i) store_first(out + (channel + i) * samples, block[i], count);
  });
}

// `features` has dense rows.
void stacked_group_points(const Threads& threads, Tensor features, Tensor index_tensor,
                          Tensor features_batch_cnt, Tensor indices_batch_cnt, Tensor result) {
  const StackedIndices indices(index_tensor, features_batch_cnt, indices_batch_cnt,
                               features.size(0));
  if (result.numel() == 0) return;
  const int64_t channels = result.size(1), samples = result.size(2);
  with_floats(result, [&](auto zero) {
    using T = decltype(zero);
    const Rows<T> source = features.rows<T>();
    const Buffer<T> zeros(channels, zero);
    T* out = result.result<T>();
    threads.for_ranges(result.size(0), (1 << 14) / (channels * samples), [&](Range groups) {
      for (int64_t group = groups.begin; group < groups.end; ++group) {
        const Range cloud = indices.points.rows(indices.groups.cloud_of(group));
        for (int64_t first = 0; first < samples; first += kLanes) {
          const int count = std::min<int64_t>(samples - first, kLanes);
          const T* rows[kLanes];
          for (int i = 0; i < kLanes; ++i) {
            const int64_t point = i < count ? indices.at(group, first + i) : -1;
            rows[i] = in_range(point, cloud.size()) ? source[cloud.begin + point] : zeros.data();
          }
          write_columns(rows, count, channels, samples, out + group * channels * samples + first);
        }
      }
    });
  });
}

// Adds `channels` rows of one group's gradient, at most kLanes, to the `sums` of its cloud's
// points.
template <class T>
void add_group(const T* grad, int channels, const StackedIndices& indices, int64_t group,
               const Buffer<Vec<Wide<T>>>& sums) {
  for_channel_vectors(
      indices.samples, [&](int64_t first, int count) __attribute__((always_inline)) {
        Vec<Wide<T>> block[kLanes];
#pragma GCC unroll 8
        for (int i = 0; i < kLanes; ++i) {
          block[i] = load_first(grad + std::min(i, channels - 1) * indices.samples + first, count);
        }
        transpose(block);
        for (int i = 0; i < count; ++i) {
          const int64_t point = indices.at(group, first + i);
          if (in_range(point, sums.size())) sums[point] += block[i];
        }
      });
}

// A task owns up to kLanes channels of one cloud, and sums in the order of the indices.
void stacked_group_points_backward(const Threads& threads, Tensor grad, Tensor index_tensor,
                                   Tensor features_batch_cnt, Tensor indices_batch_cnt,
                                   Tensor result) {
  const StackedIndices indices(index_tensor, features_batch_cnt, indices_batch_cnt, result.size(0));
  if (result.numel() == 0) return;
  const int64_t channels = result.size(1), per_cloud = ceil_div(channels, kLanes);
  const int64_t per_group = channels * indices.samples;
  const Threads team = grad.numel() + result.numel() < 1 << 14 ? kAlone : threads;
  with_floats(result, [&](auto zero) {
    using T = decltype(zero);
    const T* incoming = grad.data<T>();
    T* out = result.result<T>();
    team.run(indices.points.size() * per_cloud, [&](int64_t task) {
      const int64_t cloud = task / per_cloud, channel = task % per_cloud * kLanes;
      const int lanes = std::min<int64_t>(channels - channel, kLanes);
      const Range points = indices.points.rows(cloud), groups = indices.groups.rows(cloud);
      const Buffer<Vec<Wide<T>>> sums(points.size(), {});
      for (int64_t group = groups.begin; group < groups.end; ++group) {
        const T* rows = incoming + group * per_group + channel * indices.samples;
        // The processor does not follow the jumps from group to group by itself.
        if (group + 2 < groups.end)
          prefetch(rows + 2 * per_group, lanes * indices.samples * sizeof(T));
        add_group(rows, lanes, indices, group, sums);
      }
      for (int64_t i = 0; i < sums.size(); ++i) {
        store_first(out + (points.begin + i) * channels + channel, sums[i], lanes);
      }
    });
  });
}

}  // namespace

DRIVING_OPS_ENTRY(stacked_group_points)
DRIVING_OPS_ENTRY(stacked_group_points_backward)

}  // namespace driving_ops
