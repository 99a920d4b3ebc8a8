// Each point's gradient is the sum over the rows that picked it, in their order.
#include <algorithm>
#include <cstdint>

#include "driving_ops/entry.h"
#include "driving_ops/grouping.h"
#include "driving_ops/row_groups.h"

namespace driving_ops {
namespace {

// `grad` is [rows, width] and `out` is [points, width]. A pick of -1 sends nothing.
void roipoint_pool3d_backward(const Threads& threads, Tensor grad, Tensor picks, Tensor out) {
  const int64_t rows = picks.numel(), points = out.size(0), width = out.size(1);
  const int32_t* picked = picks.data<int32_t>();
  const Buffer<int32_t> offsets(points + 1), members(rows);
  const auto point_of = [=](int64_t row) {
    if (picked[row] != -1 && !in_range(picked[row], points)) {
      fail(Fault::index, "picks must be -1 or below the %" PRId64 " points, got %d", points,
           picked[row]);
    }
    return picked[row];
  };
  group_by_key(threads, rows, points, offsets.data(), point_of,
               [&](int64_t position, int64_t row) { members[position] = row; });
  if (out.numel() == 0) return;

  with_floats(grad, [&](auto zero) {
    using T = decltype(zero);
    const Rows<T> incoming = grad.rows<T>();
    T* sums = out.result<T>();
    const Groups groups{offsets.data(), members.data(), points};
    threads.for_segments(offsets.data(), points, 1, 32768 / width, [&](Range own) {
      for (int64_t point = own.begin; point < own.end; ++point) {
        T* sum = sums + point * width;
        if (groups.size(point) == 0) {
          std::fill_n(sum, width, zero);
        } else {
          reduce_groups(Reduction::sum, incoming, width, groups, {point, point + 1},
                        [=](int64_t) { return sum; });
        }
      }
    });
  });
}

}  // namespace

DRIVING_OPS_ENTRY(roipoint_pool3d_backward)

}  // namespace driving_ops
