// RoI-aware pooling. A thread takes whole RoIs.
#include <cstdint>
#include <cstring>

#include "cells.h"
#include "driving_ops/entry.h"
#include "driving_ops/row_groups.h"

namespace driving_ops {
namespace {

void roiaware_pool3d(const Threads& threads, RoiGeometry geometry, Tensor features,
                     int64_t reduction, Tensor out) {
  if (out.numel() == 0) return;
  const RoiSearch search(threads, geometry);
  const int64_t channels = features.size(1), per_roi = geometry.cells() * channels;
  with_floats(features, [&](auto zero) {
    using T = decltype(zero);
    const Rows<T> rows = features.rows<T>();
    T* const results = out.result<T>();
    const auto pool = [&](int64_t roi, const RoiCells& cells) {
      // Most cells are empty. The others are rewritten while they are still in the cache.
      T* const grid = results + roi * per_roi;
      std::memset(grid, 0, per_roi * sizeof(T));
      const Groups groups = cells.groups();
      reduce_groups(static_cast<Reduction>(reduction), rows, channels, groups, {0, groups.count},
                    [&](int64_t group) { return grid + cells.cell_of(group) * channels; });
    };
    for_each_roi(threads, search, {0, geometry.roi_count}, channels, pool);
  });
}

}  // namespace

DRIVING_OPS_ENTRY(roiaware_pool3d)

}  // namespace driving_ops
