// The arithmetic of weighted pooling's gradients, shared by ray_gradients.h and rank_gradients.h.
#pragma once

#include <cstdint>

#include "driving_ops/cell_map.h"
#include "driving_ops/vec_lanes.h"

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

// Adds the terms, in order, to the gradient of `features`. The lanes of dots[i * stride] add up to
// the gradient of weight i. It takes four terms because their weights and dots fit in registers.
template <class W>
DRIVING_OPS_INLINE void add_gradients(const TermQuad<W>& terms, const W* features, int64_t row_size,
                                      W* grad_features, Vec<W>* dots, int stride) {
  Vec<W> products[kQuad] = {};
  for (int64_t channel = 0; channel < row_size; channel += kLanes) {
    const Vec<W> feature = in_register(load(features + channel));
    Vec<W> total = load(grad_features + channel);
#pragma GCC unroll 4
    for (int i = 0; i < kQuad; ++i) {
      const Vec<W> grad = in_register(load(terms.grads[i] + channel));
      total = multiply_add(broadcast(terms.weights[i]), grad, total);
      products[i] = multiply_add(grad, feature, products[i]);
    }
    store(grad_features + channel, total);
  }
#pragma GCC unroll 4
  for (int i = 0; i < kQuad; ++i) dots[i * stride] = products[i];
}

}  // namespace driving_ops
