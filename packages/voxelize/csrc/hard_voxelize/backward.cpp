// The gradient of hard voxelization.
#include <algorithm>

#include "../locate.h"
#include "driving_ops/entry.h"
#include "point_copy.h"

namespace driving_ops {
namespace {

// grad_points[i] = grad[voxel, slot], for `grad` [M, S, F] and point i's column of `places`; zero
// where either is negative. With S = 1 all slots share that row, as those of a mean do.
void hard_voxelize_backward(const Threads& threads, Tensor grad, Tensor places,
                            Tensor grad_points) {
  const int64_t size = places.size(1), voxel_count = grad.size(0), slot_count = grad.size(1);
  const int32_t *voxels = places.data<int32_t>(), *slots = voxels + size;
  int64_t bytes;
  const char* rows;
  char* result;
  with_floats(grad, [&](auto zero) {
    using T = decltype(zero);
    bytes = grad.size(2) * sizeof(T);
    rows = reinterpret_cast<const char*>(grad.data<T>());
    result = reinterpret_cast<char*>(grad_points.result<T>());
  });
  if (size == 0) return;
  const Buffer<char> zeros(bytes, 0);
  threads.for_ranges(size, kPointGrain, [&](Range range) {
    for_blocks(range, [&](int64_t first, int count) {
      const char* sources[kBlock];
      for (int i = 0; i < count; ++i) {
        const int64_t voxel = voxels[first + i];
        const int64_t slot = slot_count == 1 ? std::min(slots[first + i], 0) : slots[first + i];
        if (voxel >= voxel_count || slot >= slot_count) {
          fail(Fault::index,
               "places must lie in %" PRId64 " voxels of %" PRId64 " slots, got voxel %" PRId64
               ", slot %" PRId64,
               voxel_count, slot_count, voxel, slot);
        }
        sources[i] = (voxel | slot) < 0 ? zeros.data() : rows + (voxel * slot_count + slot) * bytes;
        __builtin_prefetch(sources[i]);
      }
      with_point_copy(bytes, [&, to = result + first * bytes](auto copy) {
        for (int i = 0; i < count; ++i) copy(to + i * copy.bytes, sources[i]);
      });
    });
  });
}

}  // namespace

DRIVING_OPS_ENTRY(hard_voxelize_backward)

}  // namespace driving_ops
