// The bilinear gather, its transpose and its slopes. Every sum takes its terms in a fixed order,
// whatever the instruction set and the number of threads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "driving_ops/vec_lanes.h"
#include "driving_ops/vec_wide.h"
#include "points.h"

namespace driving_ops {

// Multiply-adds that are worth a thread.
constexpr int64_t kSamplingGrain = 1 << 17;

// Calls body(first channel, vectors, lanes) for runs of `vectors` vectors that cover `channels`.
// Only a last, single vector has fewer than kWideLanes `lanes`.
template <class Body>
DRIVING_OPS_INLINE void for_runs(int64_t channels, const Body& body) {
  constexpr int kRun = 32;
  using Whole = std::integral_constant<int, kWideLanes>;
  using One = std::integral_constant<int, 1>;
  int64_t at = 0;
  for (; at + kRun <= channels; at += kRun) {
    body(at, std::integral_constant<int, kRun / kWideLanes>{}, Whole{});
  }
  for (; at + kWideLanes <= channels; at += kWideLanes) body(at, One{}, Whole{});
  if (at < channels) body(at, One{}, int(channels - at));
}

template <class T, class Lanes>
DRIVING_OPS_INLINE WideVec<Wide<T>> load_lanes(const T* from, Lanes lanes) {
  return std::is_class_v<Lanes> ? load_wide(from) : load_first_wide(from, lanes);
}

template <class T, class Lanes>
DRIVING_OPS_INLINE void store_lanes(T* to, WideVec<Wide<T>> values, Lanes lanes) {
  std::is_class_v<Lanes> ? store(to, values) : store_first(to, values, lanes);
}

// `sums` becomes these `channels` of the weighted sum over the points in `bag`.
template <class T>
DRIVING_OPS_INLINE void gather(const Points<Wide<T>>& points, Range bag, Range channels, T* sums) {
  using Lanes = WideVec<Wide<T>>;
  for_runs(channels.size(),
           [&](int64_t at, auto vectors, auto lanes) __attribute__((always_inline)) {
             constexpr int kVectors = decltype(vectors)::value;
             // The upper and the lower pixels are summed apart, so that fewer additions wait for
             // another.
             Lanes lines[2][kVectors] = {};
             for (int64_t point = bag.begin; point < bag.end; ++point) {
#pragma GCC unroll 4
               for (int corner = 0; corner < kCorners; ++corner) {
                 const T* row = points.template row<const T>(corner, point) + channels.begin + at;
                 const Lanes share = broadcast_wide(points.share(corner, point));
#pragma GCC unroll 4
                 for (int v = 0; v < kVectors; ++v) {
                   Lanes& sum = lines[corner / 2][v];
                   sum = multiply_add(share, load_lanes(row + v * kWideLanes, lanes), sum);
                 }
               }
             }
#pragma GCC unroll 4
             for (int v = 0; v < kVectors; ++v) {
               store_lanes(sums + at + v * kWideLanes, lines[0][v] + lines[1][v], lanes);
             }
           });
}

// The transpose: adds its share of `grad` to these `channels` of each pixel of the points in `bag`.
template <class T>
DRIVING_OPS_INLINE void spread(const Points<Wide<T>>& points, Range bag, Range channels,
                               const T* grad) {
  using Lanes = WideVec<Wide<T>>;
  for_runs(channels.size(),
           [&](int64_t at, auto vectors, auto lanes) __attribute__((always_inline)) {
             constexpr int kVectors = decltype(vectors)::value;
             Lanes given[kVectors];
#pragma GCC unroll 4
             for (int v = 0; v < kVectors; ++v)
               given[v] = load_lanes(grad + at + v * kWideLanes, lanes);
             for (int64_t point = bag.begin; point < bag.end; ++point) {
               if (!points.is_inside[point]) continue;
#pragma GCC unroll 4
               for (int corner = 0; corner < kCorners; ++corner) {
                 Wide<T>* row = points.template row<Wide<T>>(corner, point) + channels.begin + at;
                 const Lanes share = broadcast_wide(points.share(corner, point));
#pragma GCC unroll 4
                 for (int v = 0; v < kVectors; ++v) {
                   Wide<T>* sum = row + v * kWideLanes;
                   store_lanes(sum, multiply_add(share, given[v], load_lanes(sum, lanes)), lanes);
                 }
               }
             }
           });
}

// The gradients of eight points' weights and locations.
template <class Real>
struct PointGrads {
  Vec<Real> weight, x, y;
};

// Which channels of its pixels a point read, and the gradient of the sum that they went into.
template <class T>
struct Reading {
  int64_t first_channel;
  const T* grad;
};

// For the points from `at` on, each of which read as many `channels`, as `reading_of(point)` says.
template <class T, class ReadingOf>
DRIVING_OPS_INLINE PointGrads<Wide<T>> point_grads(const Points<Wide<T>>& points, int64_t at,
                                                   int64_t channels, bool in_pixels,
                                                   const ReadingOf& reading_of) {
  using Real = Wide<T>;
  Vec<Real> products[kCorners][kLanes];
  for (int lane = 0; lane < kLanes; ++lane) {
    const int64_t point = std::min(at + lane, points.count - 1);
    const Reading<T> reading = reading_of(point);
    const T* rows[kCorners];
    Vec<Real> sums[kCorners] = {};
#pragma GCC unroll 4
    for (int corner = 0; corner < kCorners; ++corner) {
      rows[corner] = points.template row<const T>(corner, point) + reading.first_channel;
    }
    const auto add = [&](int64_t channel, int lanes) __attribute__((always_inline)) {
      const Vec<Real> grad = in_register(load_first(reading.grad + channel, lanes));
#pragma GCC unroll 4
      for (int corner = 0; corner < kCorners; ++corner) {
        sums[corner] = multiply_add(grad, load_first(rows[corner] + channel, lanes), sums[corner]);
      }
    };
    int64_t channel = 0;
    for (; channel + kLanes <= channels; channel += kLanes) add(channel, kLanes);
    if (channel < channels) add(channel, channels - channel);
#pragma GCC unroll 4
    for (int corner = 0; corner < kCorners; ++corner) products[corner][lane] = sums[corner];
  }
  Vec<Real> dots[kCorners];
#pragma GCC unroll 4
  for (int corner = 0; corner < kCorners; ++corner) dots[corner] = lane_sums(products[corner]);

  const auto between = [](Vec<Real> from, Vec<Real> to, Vec<Real> fraction) {
    return from * (broadcast<Real>(1) - fraction) + to * fraction;
  };
  const Vec<Real> across = load(&points.across[at]), down = load(&points.down[at]);
  const Vec<Real> upper = between(dots[0], dots[1], across), weight = load(&points.weight[at]);
  const Vec<Real> lower = between(dots[2], dots[3], across);
  Vec<Real> x = weight * between(dots[1] - dots[0], dots[3] - dots[2], down);
  Vec<Real> y = weight * (lower - upper);
  if (!in_pixels) {
    x = x * convert<Real>(load(&points.width[at]));
    y = y * convert<Real>(load(&points.height[at]));
  }
  const auto if_inside = [&](Vec<Real> grad) {
    return select(load(&points.is_inside[at]), grad, Vec<Real>{});
  };
  return {if_inside(between(upper, lower, down)), if_inside(x), if_inside(y)};
}

}  // namespace driving_ops
