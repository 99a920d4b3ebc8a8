// Where the points, or the voxels, of each cloud in a batch lie.
#pragma once

#include <cstdint>
#include <optional>

#include "driving_ops/tensor.h"
#include "driving_ops/threads.h"

namespace driving_ops {

struct Clouds {
  std::optional<Tensor> offsets;  // int64 [B + 1], or none for a lone cloud
  int64_t total;

  int64_t count() const { return offsets ? offsets->size(0) - 1 : 1; }

  Range operator[](int64_t cloud) const {
    if (!offsets) return {0, total};
    return {offsets->data<int64_t>()[cloud], offsets->data<int64_t>()[cloud + 1]};
  }
};

}  // namespace driving_ops
