// The distinct voxel keys, from a stable sort.
#include <algorithm>

#include "driving_ops/entry.h"
#include "driving_ops/radix_sort.h"

namespace driving_ops {
namespace {

constexpr int64_t kKeyGrain = 16384;

// Fills `order` and the beginning of `starts`; returns the number of distinct non-negative keys.
int64_t sort_voxels(const Threads& threads, Tensor voxels, Tensor order, Tensor starts) {
  const int64_t size = voxels.size(0);
  if (size == 0) return 0;
  // Measured from the lowest key, keys are unsigned and have few digits to sort.
  const Buffer<uint64_t> shifted(size);
  int64_t lowest, highest;
  with_indices(voxels, [&](auto zero) {
    const auto* keys = voxels.data<decltype(zero)>();
    auto low = keys[0], high = keys[0];
    for (int64_t at = 0; at < size; ++at) {
      low = std::min(low, keys[at]), high = std::max(high, keys[at]);
    }
    lowest = low, highest = high;
    threads.for_ranges(size, kKeyGrain, [&](Range range) {
      std::transform(keys + range.begin, keys + range.end, &shifted[range.begin],
                     [base = static_cast<uint64_t>(lowest)](int64_t key) { return key - base; });
    });
  });
  const auto base = static_cast<uint64_t>(lowest);
  radix_sort(threads, shifted, bit_width(highest - base), order.result<int32_t>());
  const uint64_t* sorted = shifted.data();
  const int64_t negative = lowest < 0 ? std::lower_bound(sorted, sorted + size, -base) - sorted : 0;
  return find_runs(threads, sorted, {negative, size}, starts.result<int32_t>());
}

// For each run that `sort_voxels` found, its key, its start and its first point.
void describe_runs(const Threads& threads, Tensor voxels, Tensor order, Tensor found_starts,
                   Tensor run_keys, Tensor run_starts, Tensor run_points) {
  const int32_t *points = order.data<int32_t>(), *found = found_starts.data<int32_t>();
  int32_t *starts = run_starts.result<int32_t>(), *firsts = run_points.result<int32_t>();
  with_indices(voxels, [&](auto zero) {
    const auto* keys = voxels.data<decltype(zero)>();
    auto* distinct = run_keys.result<decltype(zero)>();
    threads.for_ranges(run_keys.size(0), kKeyGrain, [&](Range range) {
      for (int64_t run = range.begin; run < range.end; ++run) {
        const int32_t start = found[run], first = points[start];
        starts[run] = start, firsts[run] = first, distinct[run] = keys[first];
      }
    });
  });
}

}  // namespace

DRIVING_OPS_ENTRY(sort_voxels)
DRIVING_OPS_ENTRY(describe_runs)

}  // namespace driving_ops
