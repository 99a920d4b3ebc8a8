#include "intervals.h"

#include <algorithm>
#include <atomic>

#include "driving_ops/grouping.h"

namespace driving_ops {
namespace {

// An interval as the caller gave it, not yet checked.
struct Listed {
  int64_t cell, start, length;
};

// Intervals that own their arrays, to be filled with `set`.
Intervals allocated(int64_t count) {
  Buffer<int32_t> storage(3 * count);
  const int32_t* cells = storage.data();
  return {count, cells, cells + count, cells + 2 * count, 0, std::move(storage)};
}

void set(const Intervals& intervals, int64_t at, int32_t cell, int32_t begin, int32_t end) {
  int32_t* column = &intervals.storage[at];
  column[0] = cell, column[intervals.count] = begin, column[2 * intervals.count] = end;
}

template <class ListedAt>
Intervals checked_intervals(const Threads& threads, int64_t count, int64_t rank_count,
                            int64_t cell_count, const ListedAt& listed_at) {
  Intervals intervals = allocated(count);
  std::atomic<int64_t> total{0};
  threads.for_ranges(count, 1024, [&](Range range) {
    int64_t kept = 0;
    for (int64_t at = range.begin; at < range.end; ++at) {
      const auto [cell, start, length] = listed_at(at);
      if (length <= 0 || !in_range(cell, cell_count)) {
        set(intervals, at, -1, 0, 0);
        continue;
      }
      if (length > rank_count - start) {
        fail(Fault::index,
             "interval_lengths[%" PRId64 "] must end the interval within the %" PRId64
             " ranks, got %" PRId64 " from start %" PRId64,
             at, rank_count, length, start);
      }
      set(intervals, at, cell, start, start + length);
      kept += length;
    }
    total += kept;
  });
  intervals.total_length = total;
  return intervals;
}

Intervals intervals_of_runs(const Threads& threads, Indices bev, int64_t cell_count) {
  // Each task lists its runs' starts in its own part of `starts`. The lists are then joined.
  const Buffer<int32_t> starts(bev.size() + 1);
  const int64_t parts = threads.parts(bev.size(), 1 << 15);
  const Buffer<int64_t> ends(parts);
  threads.run(parts, [&, bev](int64_t part) {
    const Range range = even_part(bev.size(), parts, part);
    int64_t end = range.begin;
    for (int64_t at = range.begin; at < range.end; ++at) {
      starts[end] = at;
      end += at == 0 || bev[at] != bev[at - 1];
    }
    ends[part] = end;
  });
  int64_t runs = 0;
  for (int64_t part = 0; part < parts; ++part) {
    for (int64_t at = even_part(bev.size(), parts, part).begin; at < ends[part]; ++at) {
      starts[runs++] = starts[at];
    }
  }
  starts[runs] = bev.size();
  return checked_intervals(threads, runs, bev.size(), cell_count, [&](int64_t at) {
    return Listed{bev[starts[at]], starts[at], starts[at + 1] - starts[at]};
  });
}

}  // namespace

Intervals intervals_of_ranks(const Threads& threads, Indices ranks_bev,
                             const std::optional<Tensor>& starts,
                             const std::optional<Tensor>& lengths, int64_t cell_count) {
  if (!starts) return intervals_of_runs(threads, ranks_bev, cell_count);
  const Indices firsts(*starts), counts(lengths.value());
  return checked_intervals(threads, firsts.size(), ranks_bev.size(), cell_count, [&](int64_t at) {
    ranks_bev.prefetch(firsts[std::min(at + 32, firsts.size() - 1)]);
    if (counts[at] <= 0) return Listed{-1, 0, 0};
    const int64_t start = checked_index("interval_starts", at, firsts[at], ranks_bev.size());
    return Listed{ranks_bev[start], start, counts[at]};
  });
}

Intervals intervals_of_offsets(int64_t count, const int32_t* cells, const int32_t* offsets,
                               int64_t rank_count) {
  uint32_t highest = 0;
  for (int64_t at = 0; at <= count; ++at) highest = std::max<uint32_t>(highest, offsets[at]);
  for (int64_t at = 0; highest > rank_count && at <= count; ++at) {
    checked_index("interval_offsets", at, offsets[at], rank_count + 1);
  }
  return {count, cells, offsets, offsets + 1, offsets[count], {}};
}

Intervals sorted_by_cell(const Threads& threads, Intervals intervals, int64_t cell_count) {
  const int32_t* cells = intervals.cells;
  int32_t falls = 0;
  for (int64_t i = 1; i < intervals.count; ++i) {
    falls += static_cast<uint32_t>(cells[i]) < static_cast<uint32_t>(cells[i - 1]);
  }
  if (falls == 0) return intervals;
  Intervals sorted = allocated(intervals.count);
  const Buffer<int32_t> offsets(cell_count + 1);
  group_by_key(
      threads, intervals.count, cell_count, offsets.data(),
      [=](int64_t i) { return in_range(cells[i], cell_count) ? cells[i] : -1; },
      [&](int32_t position, int64_t i) {
        set(sorted, position, cells[i], intervals.begins[i], intervals.ends[i]);
      });
  sorted.count = offsets[cell_count], sorted.total_length = intervals.total_length;
  return sorted;
}

}  // namespace driving_ops
