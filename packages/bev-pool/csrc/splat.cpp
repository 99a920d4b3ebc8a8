// The backward pass of bev_pool_v2, bev_pool_v3 and splat. No tensor of floats is empty.
#include <atomic>
#include <optional>

#include "driving_ops/entry.h"
#include "weighted_pool/rank_gradients.h"
#include "weighted_pool/ray_gradients.h"

namespace driving_ops {
namespace {

// Writes the cell of each point of some intervals. Returns whether each has its own pixel.
template <class Index>
bool mark_points(const FrustumShape shape, const Ranks<Index> ranks, const Intervals& intervals,
                 Range range, int32_t* cells) {
  int32_t differences = 0;
  for (int64_t i = range.begin; i < range.end; ++i) {
    const int32_t cell = intervals.cells[i];
    for (int64_t at = intervals.begins[i], end = intervals.ends[i]; at < end; ++at) {
      const int64_t point = ranks.point(at);
      differences |= ranks.row(at) ^ shape.pixel_of(point);
      __atomic_store_n(cells + point, cell, __ATOMIC_RELAXED);
    }
  }
  return differences == 0;
}

// Each point's cell or -1, if the ranks are those of a frustum: no point is named twice, and each
// with its own pixel.
template <class Index>
std::optional<Buffer<int32_t>> frustum_cells(const Threads& threads, const FrustumShape shape,
                                             const Ranks<Index> ranks, const Intervals& intervals) {
  if (shape.pixels() != ranks.feat_rows || intervals.total_length > ranks.depth_values) return {};
  Buffer<int32_t> buffer(ranks.depth_values);
  int32_t* cells = buffer.data();
  threads.for_ranges(buffer.size(), 1 << 16,
                     [=](Range range) { std::fill(cells + range.begin, cells + range.end, -1); });
  std::atomic<bool> foreign_pixel{false};
  const int64_t grain = (intervals.count << 14) / (intervals.total_length + 1);
  threads.for_ranges(intervals.count, grain, [&](Range range) {
    if (!mark_points(shape, ranks, intervals, range, cells)) foreign_pixel = true;
  });
  if (foreign_pixel) return {};
  std::atomic<int64_t> named{0};
  threads.for_ranges(buffer.size(), 1 << 16, [&](Range range) {
    int32_t count = 0;
    for (int64_t point = range.begin; point < range.end; ++point) count += cells[point] >= 0;
    named += count;
  });
  if (named != intervals.total_length) return {};
  return buffer;
}

struct Operands {
  Tensor grad, depth, feat, grad_depth, grad_feat;

  static Operands read(Arguments& arguments) {
    return {arguments.read<Tensor>(), arguments.read<Tensor>(), arguments.read<Tensor>(),
            arguments.read<Tensor>(), arguments.read<Tensor>()};
  }

  // Calls body(Backward), whose `grad` holds the `count` cells listed.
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

void pool_ranks_backward(const Threads& threads, Operands operands, Tensor ranks_depth,
                         Tensor ranks_feat, Tensor ranks_bev, std::optional<Tensor> starts,
                         std::optional<Tensor> lengths) {
  const FrustumShape shape(operands.depth);
  const Intervals intervals = intervals_of_ranks(threads, Indices(ranks_bev), starts, lengths,
                                                 CellMap(operands.grad).cells);
  with_indices(ranks_depth, [&](auto zero) {
    const auto ranks =
        ranks_into<decltype(zero)>(operands.depth, operands.feat, ranks_depth, ranks_feat);
    const auto point_cells = frustum_cells(threads, shape, ranks, intervals);
    operands.prepare(threads, intervals.cells, intervals.count, [&](const auto& pass) {
      point_cells ? ray_gradients(threads, pass, shape, point_cells->data())
                  : rank_gradients(threads, pass, ranks, intervals);
    });
  });
}

void splat_backward(const Threads& threads, Operands operands, Tensor point_cells) {
  const int32_t* cells = point_cells.data<int32_t>();
  const int64_t cell_count = CellMap(operands.grad).cells;
  threads.for_ranges(point_cells.numel(), 1 << 16, [=](Range range) {
    uint32_t highest = 0;
    for (int64_t i = range.begin; i < range.end; ++i) highest = std::max(highest, cells[i] + 1u);
    if (highest <= cell_count) return;
    fail(Fault::index, "point_cells must be in [-1, %" PRId64 "), got %d", cell_count,
         static_cast<int32_t>(highest - 1));
  });
  operands.prepare(threads, cells, point_cells.numel(), [&](const auto& pass) {
    ray_gradients(threads, pass, FrustumShape(operands.depth), cells);
  });
}

}  // namespace

DRIVING_OPS_ENTRY(pool_ranks_backward)
DRIVING_OPS_ENTRY(splat_backward)

}  // namespace driving_ops
