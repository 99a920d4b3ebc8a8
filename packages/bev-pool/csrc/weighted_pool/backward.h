// The tensors that the backward passes of bev_pool_v2, bev_pool_v3 and splat share. None is empty.
#pragma once

#include "driving_ops/entry.h"
#include "term_gradients.h"
#include "wide_rows.h"

namespace driving_ops {

struct Operands {
  Tensor grad, depth, feat, grad_depth, grad_feat;

  static Operands read(Arguments& arguments) {
    return {arguments.read<Tensor>(), arguments.read<Tensor>(), arguments.read<Tensor>(),
            arguments.read<Tensor>(), arguments.read<Tensor>()};
  }

  // Copies the gradients of the `count` listed cells into rows, widens the features, and calls
  // body(Backward) with both.
  template <class Body>
  void prepare(const Threads& threads, const int32_t* cells, int64_t count,
               const Body& body) const {
    const CellMap map(grad);
    with_floats(grad, [&](auto zero) {
      using T = decltype(zero);
      const CellRows<Wide<T>> grad_rows(threads, map, grad.data<T>(), cells, count);
      const WideRows<Wide<T>> rows(threads, feat.data<T>(), feat.numel() / map.channels,
                                   map.channels, map.row_size);
      body(Backward<T>{map, grad_rows, depth.data<T>(), rows.data(), grad_depth.result<T>(),
                       grad_feat.result<T>()});
    });
  }
};

}  // namespace driving_ops
