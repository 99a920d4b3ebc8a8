// The arithmetic of weighted pooling's gradients, shared by ray_gradients.h and rank_gradients.h.
#pragma once

#include <cstdint>

#include "driving_ops/cell_map.h"
#include "driving_ops/vec_lanes.h"
#include "driving_ops/vec_wide.h"

namespace driving_ops {

// What a backward pass reads and writes.
template <class T>
struct Backward {
  CellMap map;
  const CellRows<Wide<T>>& grad;
  const T* depth;
  const Wide<T>* feat;
  T *grad_depth, *grad_feat;
};

// Four terms of one feature row: their weights and their cells' gradients. A missing term has
// weight 0 and a row of zeros.
template <class W>
struct TermQuad {
  W weights[kQuad];
  const W* grads[kQuad];
};

// kLanes lanes of a vector, from `kFirst` on.
template <int kFirst, class W, int N>
DRIVING_OPS_INLINE Vec<W> lanes_from(Vec<W, N> values) {
  if constexpr (N == kLanes) {
    return values;
  } else {
    return from_lanes<W>([&](int lane) { return values[kFirst + lane]; });
  }
}

// The work of add_gradients for the N channels from `channel` on.
template <class W, int N>
DRIVING_OPS_INLINE void add_channels(const TermQuad<W>& terms, const W* features, int64_t channel,
                                     W* grad_features, Vec<W, N> (&products)[kQuad]) {
  const Vec<W, N> feature = in_register(load_unconverted<N>(features + channel));
  Vec<W, N> total = load_unconverted<N>(grad_features + channel);
#pragma GCC unroll 4
  for (int i = 0; i < kQuad; ++i) {
    const Vec<W, N> grad = in_register(load_unconverted<N>(terms.grads[i] + channel));
    if constexpr (N == kLanes) {
      total = multiply_add(broadcast(terms.weights[i]), grad, total);
    } else {
      total = multiply_add(broadcast_wide(terms.weights[i]), grad, total);
    }
    products[i] = multiply_add(grad, feature, products[i]);
  }
  store(grad_features + channel, total);
}

// Adds the terms, in order, to the gradient of `features`. The lanes of dots[i * stride] add up to
// the gradient of weight i. It takes four terms because their weights and dots fit in registers.
template <class W>
DRIVING_OPS_INLINE void add_gradients(const TermQuad<W>& terms, const W* features, int64_t row_size,
                                      W* grad_features, Vec<W>* dots, int stride) {
  // Every build keeps this many partial sums of a dot, so that they all add in the same order.
  constexpr int kSums = 2 * kLanes, kVectors = kSums / kWideLanes;
  WideVec<W> partial[kVectors][kQuad] = {};
  int64_t channel = 0;
  for (; channel + kSums <= row_size; channel += kSums) {
#pragma GCC unroll 2
    for (int v = 0; v < kVectors; ++v) {
      add_channels(terms, features, channel + v * kWideLanes, grad_features, partial[v]);
    }
  }
  Vec<W> products[kQuad];
#pragma GCC unroll 4
  for (int i = 0; i < kQuad; ++i) {
    products[i] =
        lanes_from<0>(partial[0][i]) + lanes_from<kWideLanes - kLanes>(partial[kVectors - 1][i]);
  }
  if (channel < row_size) add_channels(terms, features, channel, grad_features, products);
#pragma GCC unroll 4
  for (int i = 0; i < kQuad; ++i) dots[i * stride] = products[i];
}

}  // namespace driving_ops
