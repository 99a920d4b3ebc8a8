// Pillar features scattered into a bird's-eye-view map, and the gradient of that.
#include "driving_ops/entry.h"
#include "driving_ops/scatter_rows.h"

namespace driving_ops {
namespace {

// `map` is [B, C, ny, nx]. Both layouts have the batch index in column 0 and y in column 2.
Buffer<int32_t> pillar_cells(const Threads& threads, const Tensor& coors, int64_t x_column,
                             const Tensor& map) {
  const int64_t batches = map.size(0), ny = map.size(2), nx = map.size(3);
  return with_indices(coors, [&](auto zero) {
    return find_cells(threads, coors.size(0), [=, rows = coors.rows<decltype(zero)>()](int64_t i) {
      const int64_t b = rows[i][0], y = rows[i][2], x = rows[i][x_column];
      const bool inside = in_range(b, batches) && in_range(y, ny) && in_range(x, nx);
      return inside ? (b * ny + y) * nx + x : -1;
    });
  });
}

void pillar_scatter(const Threads& threads, Tensor features, Tensor coors, int64_t x_column,
                    Tensor map) {
  scatter_rows(threads, features, pillar_cells(threads, coors, x_column, map).data(), map);
}

void pillar_scatter_backward(const Threads& threads, Tensor grad_map, Tensor coors,
                             int64_t x_column, Tensor grad_features) {
  const auto cells = pillar_cells(threads, coors, x_column, grad_map);
  gather_rows(threads, grad_map, cells.data(), grad_features);
}

}  // namespace

DRIVING_OPS_ENTRY(pillar_scatter)
DRIVING_OPS_ENTRY(pillar_scatter_backward)

}  // namespace driving_ops
