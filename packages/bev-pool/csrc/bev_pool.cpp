// bev_pool: rows summed into the cells that their (h, w, d, b) name.
#include "driving_ops/entry.h"
#include "driving_ops/scatter_rows.h"

namespace driving_ops {
namespace {

Buffer<int32_t> row_cells(const Threads& threads, const Tensor& geom_feat, const Tensor& map) {
  const int64_t batch = map.size(0), depth = map.size(2), height = map.size(3), width = map.size(4);
  return with_indices(geom_feat, [&](auto zero) {
    const auto rows = geom_feat.rows<decltype(zero)>();
    return find_cells(threads, geom_feat.size(0), [=](int64_t row) {
      const int64_t h = rows[row][0], w = rows[row][1], d = rows[row][2], b = rows[row][3];
      const bool inside =
          in_range(h, height) && in_range(w, width) && in_range(d, depth) && in_range(b, batch);
      return inside ? ((b * depth + d) * height + h) * width + w : -1;
    });
  });
}

void bev_pool(const Threads& threads, Tensor feat, Tensor geom_feat, Tensor map) {
  scatter_rows(threads, feat, row_cells(threads, geom_feat, map).data(), map);
}

void bev_pool_backward(const Threads& threads, Tensor grad, Tensor geom_feat, Tensor grad_feat) {
  gather_rows(threads, grad, row_cells(threads, geom_feat, grad).data(), grad_feat);
}

}  // namespace

DRIVING_OPS_ENTRY(bev_pool)
DRIVING_OPS_ENTRY(bev_pool_backward)

}  // namespace driving_ops
