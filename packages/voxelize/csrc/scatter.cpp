// dynamic_scatter: one feature row for each occupied cell, and its gradient.
#include <algorithm>
#include <cstdint>

#include "driving_ops/entry.h"
#include "driving_ops/grouping.h"
#include "driving_ops/row_groups.h"
#include "scatter_groups.h"

namespace driving_ops {
namespace {

int64_t rows_per_task(int64_t channels) { return 65536 / (channels + kLanes); }

// `groups` is [2 N + 1]: the points sorted by cell, then where each voxel's points start.
int64_t scatter_group(const Threads& threads, Tensor coors, Tensor groups) {
  const int64_t points = coors.size(0), columns = coors.size(1);
  int32_t* order = groups.result<int32_t>();
  Buffer<int32_t> narrowed;
  if (coors.kind == Kind::i64)
    narrowed = narrow_coors(threads, coors.data<int64_t>(), points, columns);
  const int32_t* cells = narrowed.data() ? narrowed.data() : coors.data<int32_t>();
  return group_by_cell(threads, cells, points, columns, order, order + points);
}

template <class Index>
void copy_cells(const Threads& threads, const Index* coors, int64_t columns, Groups voxels,
                int32_t* out) {
  threads.for_ranges(voxels.count, kPointsPerTask, [=](Range range) {
    for (int64_t voxel = range.begin; voxel < range.end; ++voxel) {
      const int64_t later = std::min(voxel + 32, range.end - 1);
      __builtin_prefetch(coors + voxels.members[voxels.offsets[later]] * columns);
      const Index* cell = coors + voxels.members[voxels.offsets[voxel]] * columns;
      std::copy_n(cell, 3, out + voxel * columns);
      out[(voxel + 1) * columns - 1] = cell[columns - 1];
    }
  });
}

// The dropped points follow the last voxel's in `voxels.members`.
void map_points(const Threads& threads, Groups voxels, int64_t points, int32_t* voxel_of) {
  threads.for_ranges(voxels.count, kPointsPerTask, [=](Range range) {
    // One flat loop: the end of a short group would be an unpredictable branch.
    const int64_t end = voxels.offsets[range.end];
    for (int64_t voxel = range.begin, at = voxels.offsets[voxel]; at < end;) {
      __builtin_prefetch(voxel_of + voxels.member_after(at), 1);
      voxel_of[voxels.members[at]] = voxel;
      voxel += ++at == voxels.offsets[voxel + 1];
    }
  });
  for (int64_t at = voxels.offsets[voxels.count]; at < points; ++at)
    voxel_of[voxels.members[at]] = -1;
}

void scatter_reduce(const Threads& threads, Tensor feats, Tensor coors, Tensor groups,
                    int64_t reduction, Tensor voxel_feats, Tensor voxel_coors, Tensor point_voxel) {
  const int64_t points = feats.size(0), channels = feats.size(1);
  const int32_t* order = groups.data<int32_t>();
  const Groups voxels{order + points, order, voxel_feats.size(0)};
  with_indices(coors, [&](auto zero) {
    copy_cells(threads, coors.data<decltype(zero)>(), coors.size(1), voxels,
               voxel_coors.result<int32_t>());
  });
  if (point_voxel.size(0) > 0) map_points(threads, voxels, points, point_voxel.result<int32_t>());
  with_floats(feats, [&](auto zero) {
    using T = decltype(zero);
    const Rows<T> rows = feats.rows<T>();
    T* const out = voxel_feats.result<T>();
    threads.for_segments(
        voxels.offsets, voxels.count, 1, rows_per_task(channels), [&](Range range) {
          reduce_groups(static_cast<Reduction>(reduction), rows, channels, voxels, range,
                        [=](int64_t voxel) { return out + voxel * channels; });
        });
  });
}

// The map may come straight from a caller of the raw op.
const int32_t* checked_map(Tensor point_voxel, int64_t voxels) {
  const int32_t* voxel_of = point_voxel.data<int32_t>();
  const int64_t points = point_voxel.size(0);
  int32_t largest = -1;
  for (int64_t point = 0; point < points; ++point) largest = std::max(largest, voxel_of[point]);
  if (largest >= voxels) {
    fail(Fault::index, "point_voxel must be below %" PRId64 ", got %d", voxels, largest);
  }
  return voxel_of;
}

// The gradient of a sum or a mean. Going by point writes the large result in order.
void scatter_spread_gradient(const Threads& threads, Tensor grad, Tensor point_voxel, bool mean,
                             Tensor grad_feats) {
  constexpr int64_t kPointsAhead = 16;
  const int64_t points = point_voxel.size(0), voxels = grad.size(0), channels = grad.size(1);
  const int32_t* voxel_of = checked_map(point_voxel, voxels);
  // The first count is that of the dropped points.
  const Buffer<int32_t> counts(mean ? voxels + 1 : 0, 0);
  for (int64_t point = 0; mean && point < points; ++point) {
    ++counts[std::max(voxel_of[point], -1) + 1];
  }
  with_floats(grad, [&](auto zero) {
    using T = decltype(zero);
    const Rows<T> rows = grad.rows<T>();
    T* const out = grad_feats.result<T>();
    threads.for_ranges(points, rows_per_task(channels), [=, &counts](Range range) {
      for (int64_t point = range.begin; point < range.end; ++point) {
        if (const int32_t later = voxel_of[std::min(point + kPointsAhead, points - 1)];
            later >= 0) {
          prefetch(rows[later], channels * sizeof(T));
          if (mean) __builtin_prefetch(&counts[later + 1]);
        }
        const int32_t voxel = voxel_of[point];
        if (voxel < 0) {
          std::fill_n(out + point * channels, channels, T{});
          continue;
        }
        const auto count = broadcast<Wide<T>>(mean ? counts[voxel + 1] : 1);
        for_channel_vectors(channels, [&](int64_t channel, int lanes) {
          const auto share = load_first(rows[voxel] + channel, lanes) / count;
          store_first(out + point * channels + channel, share, lanes);
        });
      }
    });
  });
}

// The gradient of a maximum, whose winners are found again from `feats`.
void scatter_route_gradient(const Threads& threads, Tensor grad, Tensor point_voxel, Tensor feats,
                            Tensor grad_feats) {
  const int64_t points = point_voxel.size(0), channels = grad.size(1);
  const int32_t* voxel_of = checked_map(point_voxel, grad.size(0));
  const Buffer<int32_t> offsets(grad.size(0) + 1), members(points);
  group_by_key(
      threads, points, grad.size(0), offsets.data(), [=](int64_t point) { return voxel_of[point]; },
      [&](int64_t at, int64_t point) { members[at] = point; });
  const Groups voxels{offsets.data(), members.data(), grad.size(0)};
  with_floats(grad, [&](auto zero) {
    using T = decltype(zero);
    const Rows<T> rows = grad.rows<T>(), values = feats.rows<T>();
    T* const out = grad_feats.result<T>();
    threads.for_ranges(points, rows_per_task(channels), [=](Range range) {
      for (int64_t point = range.begin; point < range.end; ++point) {
        if (voxel_of[point] < 0) std::fill_n(out + point * channels, channels, T{});
      }
    });
    threads.for_segments(
        voxels.offsets, voxels.count, 1, rows_per_task(channels), [=](Range range) {
          const Buffer<Winner<T>> winners(padded(channels));
          for (int64_t voxel = range.begin; voxel < range.end; ++voxel) {
            if (voxels.size(voxel) == 0) continue;
            find_winners(values, channels, voxels, {voxel, voxel + 1}, winners.data());
            for (int64_t at = voxels.offsets[voxel]; at < voxels.offsets[voxel + 1]; ++at) {
              const int32_t point = voxels.members[at];
              prefetch(out + voxels.member_after(at) * channels, channels * sizeof(T));
              for_channel_vectors(channels, [&](int64_t channel, int lanes) {
                const auto share =
                    won_by(point, &winners[channel], load_first(rows[voxel] + channel, lanes));
                store_first(out + point * channels + channel, share, lanes);
              });
            }
          }
        });
  });
}

}  // namespace

DRIVING_OPS_ENTRY(scatter_group)
DRIVING_OPS_ENTRY(scatter_reduce)
DRIVING_OPS_ENTRY(scatter_spread_gradient)
DRIVING_OPS_ENTRY(scatter_route_gradient)

}  // namespace driving_ops
