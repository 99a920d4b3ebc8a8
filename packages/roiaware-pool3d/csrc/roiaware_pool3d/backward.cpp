// The gradient of RoI-aware pooling. Threads first take RoIs and work out what each occupied cell
// sends back, then take points and add that up in RoI order.
#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "cells.h"
#include "driving_ops/entry.h"
#include "driving_ops/row_groups.h"

namespace driving_ops {
namespace {

// RoIs are taken in rounds that keep at most this many points, however much they overlap.
constexpr int64_t kMembersPerRound = 1 << 22;

// What one RoI sends to its points. The tables have a padded row for each group.
template <class T>
struct Shares {
  Buffer<Member> members;
  Buffer<Wide<T>> gradients;
  Buffer<Winner<T>> winners;  // for max only
};

// `grad` is [R, cells, C] with any strides: only the few occupied cells are read.
template <class T>
Shares<T> share_out(const RoiCells& cells, const Tensor& grad, int64_t roi,
                    const std::optional<Rows<T>>& max_inputs) {
  const int64_t channels = grad.size(2), width = padded(channels);
  const int64_t cell_stride = grad.strides[1], channel_stride = grad.strides[2];
  const T* const grid = static_cast<const T*>(grad.address) + roi * grad.strides[0];
  const Groups groups = cells.groups();
  for (int64_t group = 0; group < groups.count; ++group) {
    __builtin_prefetch(grid + cells.cell_of(group) * cell_stride);
  }
  Shares<T> shares{cells.members(), Buffer<Wide<T>>(groups.count * width),
                   Buffer<Winner<T>>(max_inputs ? groups.count * width : 0)};
  if (max_inputs) {
    find_winners(*max_inputs, channels, groups, {0, groups.count}, shares.winners.data());
  }
  for (int64_t group = 0; group < groups.count; ++group) {
    const T* row = grid + cells.cell_of(group) * cell_stride;
    const auto receivers = broadcast<Wide<T>>(max_inputs ? 1 : groups.size(group));
    Wide<T>* share = &shares.gradients[group * width];
    if (channel_stride == 1) {
      for_channel_vectors(channels, [&](int64_t channel, int lanes) {
        store(share + channel, load_first(row + channel, lanes) / receivers);
      });
    } else {
      for (int64_t channel = 0; channel < width; ++channel) {
        share[channel] =
            channel < channels ? widen(row[channel * channel_stride]) / receivers[0] : 0;
      }
    }
  }
  return shares;
}

// Adds a RoI's shares to the padded `sums` of the points in `points`.
template <class T>
void receive(const Shares<T>& shares, Range points, int64_t width, Wide<T>* sums) {
  const auto first_from = [&](int64_t point) {
    return std::partition_point(shares.members.data(),
                                shares.members.data() + shares.members.size(),
                                [&](Member member) { return member.point < point; });
  };
  const Winner<T>* winners = shares.winners.size() > 0 ? shares.winners.data() : nullptr;
  for (auto member = first_from(points.begin), end = first_from(points.end); member < end;
       ++member) {
    const auto [point, group] = *member;
    int64_t channel = 0;
    do {
      auto share = load(&shares.gradients[group * width + channel]);
      if (winners) {
        const auto holders = load(winners + group * width + channel);
        share = select(holders == broadcast<Winner<T>>(point), share, {});
      }
      Wide<T>* sum = sums + point * width + channel;
      store(sum, load(sum) + share);
    } while ((channel += kLanes) < width);
  }
}

template <class T>
void send_gradients(const Threads& threads, const RoiGeometry& geometry, const Tensor& grad,
                    const std::optional<Rows<T>>& max_inputs, T* out) {
  const RoiSearch search(threads, geometry);
  const int64_t channels = grad.size(2), width = padded(channels);
  const int64_t per_round = std::max(kMembersPerRound / geometry.roi_capacity(), threads.count);
  const Buffer<Wide<T>> sums(geometry.point_count * width);
  int64_t first = 0;
  do {
    const Range rois{first, std::min(first + per_round, geometry.roi_count)};
    std::vector<Shares<T>> shares(rois.size());
    for_each_roi(threads, search, rois, channels, [&](int64_t roi, const RoiCells& cells) {
      shares[roi - first] = share_out(cells, grad, roi, max_inputs);
    });
    threads.for_ranges(geometry.point_count, 16384 / width, [&](Range points) {
      if (first == 0) std::fill_n(&sums[points.begin * width], points.size() * width, 0);
      for (const Shares<T>& from_roi : shares) receive(from_roi, points, width, sums.data());
      if (rois.end < geometry.roi_count) return;
      for (int64_t point = points.begin; point < points.end; ++point) {
        for_channel_vectors(channels, [&](int64_t channel, int lanes) {
          store_first(out + point * channels + channel, load(&sums[point * width + channel]),
                      lanes);
        });
      }
    });
  } while ((first += per_round) < geometry.roi_count);
}

// `max_inputs` holds the features that max pooling read; without them the pooling was a mean.
void roiaware_pool3d_backward(const Threads& threads, RoiGeometry geometry, Tensor grad,
                              std::optional<Tensor> max_inputs, Tensor out) {
  if (out.numel() == 0) return;
  with_floats(grad, [&](auto zero) {
    using T = decltype(zero);
    const auto rows = max_inputs ? std::optional(max_inputs->rows<T>()) : std::nullopt;
    send_gradients(threads, geometry, grad, rows, out.result<T>());
  });
}

}  // namespace

DRIVING_OPS_ENTRY(roiaware_pool3d_backward)

}  // namespace driving_ops
