// The maps that lie one after another in a sample's pixels.
#pragma once

#include <cstdint>
#include <vector>

#include "driving_ops/tensor.h"

namespace driving_ops {

struct Level {
  int32_t height, width, start;
};

inline int64_t index_at(const Tensor& tensor, int64_t place) {
  return with_indices(tensor,
                      [&](auto zero) -> int64_t { return tensor.data<decltype(zero)>()[place]; });
}

inline std::vector<Level> read_levels(const Tensor& shapes, const Tensor& starts, int64_t pixels) {
  std::vector<Level> levels(starts.numel());
  for (int64_t level = 0; level < starts.numel(); ++level) {
    const int64_t height = index_at(shapes, 2 * level), width = index_at(shapes, 2 * level + 1);
    const int64_t start = index_at(starts, level);
    int64_t area;
    if (height < 0 || width < 0 || __builtin_mul_overflow(height, width, &area) || start < 0 ||
        area > pixels - start) {
      fail(Fault::index,
           "spatial_shapes and level_start_index must keep each level within the %" PRId64
           " pixels given, got %" PRId64 " x %" PRId64 " from pixel %" PRId64 " for level %" PRId64,
           pixels, height, width, start, level);
    }
    if (area > 0) levels[level] = {int32_t(height), int32_t(width), int32_t(start)};
  }
  return levels;
}

}  // namespace driving_ops
