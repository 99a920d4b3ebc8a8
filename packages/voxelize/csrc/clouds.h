// The clouds of a batch, whose points lie end to end.
#pragma once

#include <cstdint>
#include <optional>

#include "driving_ops/tensor.h"
#include "driving_ops/threads.h"

namespace driving_ops {

// Where the points, or the voxels, of each cloud lie.
struct Clouds {
  std::optional<Tensor> offsets;  // int64 [B + 1], or none for a lone cloud
  int64_t total;

  int64_t count() const { return offsets ? offsets->size(0) - 1 : 1; }

  Range operator[](int64_t cloud) const {
    if (!offsets) return {0, total};
    return {offsets->data<int64_t>()[cloud], offsets->data<int64_t>()[cloud + 1]};
  }

  // Calls body(threads, cloud). Part of a cloud's work is serial, so with enough clouds each takes
  // one thread.
  template <class Body>
  void for_each(const Threads& threads, const Body& body) const {
    if (count() > 1 && 2 * count() > threads.count) {
      const Threads alone{nullptr, 1};
      return threads.run(count(), [&](int64_t cloud) { body(alone, cloud); });
    }
    for (int64_t cloud = 0; cloud < count(); ++cloud) body(threads, cloud);
  }
};

}  // namespace driving_ops
