// Intervals: runs of ranks that go to one cell each. v2, v3 and splat are all pooled from these.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>

#include "driving_ops/memory.h"
#include "driving_ops/tensor.h"
#include "driving_ops/threads.h"
#include "ranks.h"

namespace driving_ops {

// Interval i sends the ranks begins[i] .. ends[i] - 1, which all exist, to cells[i].
struct Intervals {
  int64_t count;
  const int32_t *cells, *begins, *ends;
  int64_t total_length;
  Buffer<int32_t> storage;  // owns the three arrays, unless they are the caller's

  int32_t length(int64_t i) const { return ends[i] - begins[i]; }

  // After sorted_by_cell, the first interval of `cell` or of a later one.
  int64_t first_from(uint32_t cell) const {
    return std::lower_bound(cells, cells + count, cell, std::less<uint32_t>()) - cells;
  }
};

// v2's intervals, or without them v3's runs of equal cells. A dropped one is empty, with cell -1.
Intervals intervals_of_ranks(const Threads& threads, Indices ranks_bev,
                             const std::optional<Tensor>& starts,
                             const std::optional<Tensor>& lengths, int64_t cell_count);

// Borrows the caller's arrays. Interval i is the ranks offsets[i] .. offsets[i + 1] - 1.
Intervals intervals_of_offsets(int64_t count, const int32_t* cells, const int32_t* offsets,
                               int64_t rank_count);

// Orders intervals by cell, stably. Those outside the grid are dropped, unless the input is in
// order already and has them at its end.
Intervals sorted_by_cell(const Threads& threads, Intervals intervals, int64_t cell_count);

}  // namespace driving_ops
