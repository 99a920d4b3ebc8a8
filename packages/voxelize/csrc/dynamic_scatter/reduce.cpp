// dynamic_scatter: one feature row for each occupied cell, and its gradient.
#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "driving_ops/entry.h"
#include "driving_ops/grouping.h"
#include "driving_ops/row_groups.h"
#include "groups.h"

namespace driving_ops {
namespace {

int64_t rows_per_task(int64_t channels) { return 65536 / (channels + kLanes); }

// `groups` is [2 N + 1]: the points sorted by cell, then where each voxel's points start. `cells`
// has the shape of `coors`, and begins with the voxels' cells.
int64_t scatter_group(const Threads& threads, Tensor coors, Tensor groups, Tensor cells) {
  const int64_t points = coors.size(0), columns = coors.size(1);
  int32_t* order = groups.result<int32_t>();
  Buffer<int32_t> narrowed;
  if (coors.kind == Kind::i64)
    narrowed = narrow_coors(threads, coors.data<int64_t>(), points, columns);
  const int32_t* rows = narrowed.data() ? narrowed.data() : coors.data<int32_t>();
  return group_by_cell(threads, rows, points, columns, order, order + points,
                       cells.result<int32_t>());
}

// Writes each point's voxel, or -1 for the dropped points, which come last in `voxels.members`.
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

void scatter_reduce(const Threads& threads, Tensor feats, Tensor groups, Tensor cells,
                    int64_t reduction, Tensor voxel_feats, Tensor voxel_coors, Tensor point_voxel) {
  const int64_t points = feats.size(0), channels = feats.size(1);
  const int32_t* order = groups.data<int32_t>();
  const Groups voxels{order + points, order, voxel_feats.size(0)};
  threads.for_ranges(
      voxel_coors.numel(), 1 << 16,
      [from = cells.data<int32_t>(), to = voxel_coors.result<int32_t>()](Range range) {
        std::copy_n(from + range.begin, range.size(), to + range.begin);
      });
  if (point_voxel.size(0) > 0) map_points(threads, voxels, points, point_voxel.result<int32_t>());
  with_floats(feats, [&](auto zero) {
    using T = decltype(zero);
    const Rows<T> rows = feats.rows<T>();
    T* const out = voxel_feats.result<T>();
    const bool streaming = worth_streaming(out, voxels.count, channels * sizeof(T));
    threads.for_segments(voxels.offsets, voxels.count, 1, rows_per_task(channels),
                         [&](Range range) {
                           reduce_groups(
                               static_cast<Reduction>(reduction), rows, channels, voxels, range,
                               [=](int64_t voxel) { return out + voxel * channels; }, streaming);
                         });
  });
}

// How many points each voxel has. The map may come straight from a caller of the raw op.
Buffer<int32_t> count_points(const int32_t* voxel_of, int64_t points, int64_t voxels) {
  // The last count is that of the dropped points.
  Buffer<int32_t> counts(voxels + 1, 0);
  for (int64_t point = 0; point < points; ++point) {
    const int32_t voxel = voxel_of[point];
    if (voxel >= voxels) {
      fail(Fault::index, "point_voxel must be below %" PRId64 ", got %d", voxels, voxel);
    }
    ++counts[std::min<uint32_t>(voxel, voxels)];
  }
  return counts;
}

// One bit for each point and channel, set where the point holds its voxel's maximum. The bits of
// kLanes channels share a byte.
Buffer<uint8_t> mark_winners(const Threads& threads, Tensor feats, const int32_t* voxel_of,
                             Buffer<int32_t> counts) {
  const int64_t points = feats.size(0), channels = feats.size(1), voxels = counts.size() - 1;
  // A voxel's only point is its maximum, so only voxels with several points are searched.
  int32_t* const group_of = counts.data();
  int32_t contested = 0;
  for (int64_t voxel = 0; voxel < voxels; ++voxel) {
    const bool is_contested = counts[voxel] > 1;
    group_of[voxel] = is_contested * (contested + 1) - 1;
    contested += is_contested;
  }
  group_of[voxels] = -1;
  const Buffer<int32_t> offsets(contested + 1), members(points);
  group_by_key(
      threads, points, contested, offsets.data(),
      [=](int64_t point) { return group_of[std::min<uint32_t>(voxel_of[point], voxels)]; },
      [&](int64_t at, int64_t point) { members[at] = point; });
  const Groups groups{offsets.data(), members.data(), contested};

  const int64_t vectors = ceil_div(channels, kLanes);
  Buffer<uint8_t> won(points * vectors, 0xff);
  threads.for_segments(groups.offsets, contested, 1, rows_per_task(channels), [&](Range range) {
    with_floats(feats, [=, bits = won.data()](auto zero) {
      using T = decltype(zero);
      const Rows<T> rows = feats.rows<T>();
      const Buffer<Winner<T>> winners(vectors * kLanes);
      for (int64_t group = range.begin; group < range.end; ++group) {
        find_winners(rows, channels, groups, {group, group + 1}, winners.data());
        for (int64_t at = groups.offsets[group]; at < groups.offsets[group + 1]; ++at) {
          const int32_t point = groups.members[at];
          __builtin_prefetch(bits + groups.member_after(at) * vectors, 1);
          const Winner<T>* winner = winners.data();
          for (int64_t i = 0; i < vectors; ++i, winner += kLanes) {
            const auto holds = load(winner) == broadcast<Winner<T>>(point);
            bits[point * vectors + i] = lane_bits(convert<int32_t>(holds));
          }
        }
      }
    });
  });
  return won;
}

// Loops over points rather than voxels, so that the large result is written in order. `feats` is
// given for a maximum only.
void scatter_backward(const Threads& threads, Tensor grad, Tensor point_voxel,
                      std::optional<Tensor> feats, bool mean, Tensor grad_feats) {
  if (grad_feats.numel() == 0) return;
  constexpr int64_t kPointsAhead = 16;
  const int64_t points = point_voxel.size(0), channels = grad.size(1);
  const int32_t* voxel_of = point_voxel.data<int32_t>();
  Buffer<int32_t> counts = count_points(voxel_of, points, grad.size(0));
  const auto won =
      feats ? mark_winners(threads, *feats, voxel_of, std::move(counts)) : Buffer<uint8_t>();
  with_floats(grad, [&](auto zero) {
    using T = decltype(zero);
    const Rows<T> rows = grad.rows<T>();
    T* const out = grad_feats.result<T>();
    const auto lane_bit = from_lanes<Winner<T>>([](int lane) { return 1 << lane; });
    const bool streaming = worth_streaming(out, points, channels * sizeof(T));
    const int32_t* divisors = mean ? counts.data() : nullptr;
    const uint8_t* winning_bits = won.data();
    threads.for_ranges(points, rows_per_task(channels), [=](Range range) {
      for (int64_t point = range.begin; point < range.end; ++point) {
        const int32_t voxel = voxel_of[point];
        const int32_t later = voxel_of[std::min(point + kPointsAhead, points - 1)];
        if (later >= 0) prefetch(rows[later], channels * sizeof(T));
        if (later >= 0 && divisors) __builtin_prefetch(divisors + later);
        T* const to = out + point * channels;
        if (voxel < 0) {
          std::fill_n(to, channels, T{});
          continue;
        }
        const T* const from = rows[voxel];
        const auto write = [=](auto share_of) {
          for_channel_vectors(channels, [=](int64_t channel, int lanes) {
            const auto share = share_of(load_first(from + channel, lanes), channel);
            streaming ? stream(to + channel, share) : store_first(to + channel, share, lanes);
          });
        };
        if (winning_bits) {
          const uint8_t* bits = winning_bits + point * ceil_div(channels, kLanes);
          write([=](auto values, uint64_t channel) {
            const auto held = broadcast<Winner<T>>(bits[channel / kLanes]) & lane_bit;
            return select(held == lane_bit, values, {});
          });
        } else {
          const auto count = broadcast<Wide<T>>(divisors ? divisors[voxel] : 1);
          write([=](auto values, int64_t) { return values / count; });
        }
      }
      if (streaming) finish_streaming();
    });
  });
}

}  // namespace

DRIVING_OPS_ENTRY(scatter_group)
DRIVING_OPS_ENTRY(scatter_reduce)
DRIVING_OPS_ENTRY(scatter_backward)

}  // namespace driving_ops
