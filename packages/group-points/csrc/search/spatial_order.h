#pragma once

#include <cstdint>

#include "cloud.h"
#include "driving_ops/memory.h"

namespace driving_ops {

// The indices of a cloud's finite points, in an order that keeps neighbours together.
struct SpatialOrder {
  Buffer<int32_t> indices;  // with room for kLanes more
  int64_t size = 0;

  SpatialOrder() = default;
  // `searches` is about how many will use the order. For a few, sorting costs more than it saves,
  // and the points stay in input order.
  SpatialOrder(const Cloud& cloud, int64_t searches);
};

}  // namespace driving_ops
