#include "intervals.h"

#include <atomic>

namespace driving_ops {
namespace {

// Returns whether every index is in [0, bound).
template <class Index>
bool narrow_indices(const Index* from, int64_t count, uint32_t bound, int32_t* to) {
  uint32_t highest = 0;
  uint64_t all_bits = 0;
  for (int64_t i = 0; i < count; ++i) {
    to[i] = from[i];
    highest = std::max<uint32_t>(highest, from[i]);
    if constexpr (sizeof(Index) == 8) all_bits |= from[i];
  }
  return highest < bound && all_bits >> 32 == 0;
}

struct Listed {
  int64_t cell, start, length;
};

template <class ListedAt>
Intervals checked_intervals(const Threads& threads, int64_t count, int64_t rank_count,
                            int64_t cell_count, const ListedAt& listed_at) {
  Intervals intervals{Buffer<int32_t>(count), Buffer<Span>(count), 0};
  std::atomic<int64_t> total{0};
  threads.for_ranges(count, 1024, [&](Range range) {
    int64_t kept = 0;
    for (int64_t at = range.begin; at < range.end; ++at) {
      const auto [cell, start, length] = listed_at(at);
      intervals.cells[at] = -1, intervals.spans[at] = {0, 0};
      if (length <= 0 || !in_range(cell, cell_count)) continue;
      if (length > rank_count - start) {
        fail(Fault::index,
             "interval_lengths[%" PRId64 "] must end the interval within the %" PRId64
             " ranks, got %" PRId64 " from start %" PRId64,
             at, rank_count, length, start);
      }
      intervals.cells[at] = cell;
      intervals.spans[at] = {static_cast<int32_t>(start), static_cast<int32_t>(start + length)};
      kept += length;
    }
    total += kept;
  });
  intervals.total_length = total;
  return intervals;
}

Intervals intervals_of_runs(const Threads& threads, Indices bev, int64_t cell_count) {
  // Each part lists its runs from its own first position on; they are closed up afterwards.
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

Indices::Indices(const Tensor& tensor) : size_(tensor.numel()) {
  if (tensor.kind == Kind::i64) {
    wide_ = tensor.data<int64_t>();
  } else {
    narrow_ = tensor.data<int32_t>();
  }
}

void Indices::read_checked(const char* name, Span span, int64_t bound, int32_t* to) const {
  const bool valid = wide_ ? narrow_indices(wide_ + span.begin, span.size(), bound, to)
                           : narrow_indices(narrow_ + span.begin, span.size(), bound, to);
  for (int64_t at = span.begin; !valid && at < span.end; ++at) checked(name, at, bound);
}

Intervals intervals_of_ranks(const Threads& threads, Indices ranks_bev,
                             const std::optional<Tensor>& starts,
                             const std::optional<Tensor>& lengths, int64_t cell_count) {
  if (!starts) return intervals_of_runs(threads, ranks_bev, cell_count);
  const Indices firsts(*starts), counts(lengths.value());
  return checked_intervals(threads, firsts.size(), ranks_bev.size(), cell_count, [&](int64_t at) {
    if (counts[at] <= 0) return Listed{-1, 0, 0};
    const int64_t start = firsts.checked("interval_starts", at, ranks_bev.size());
    return Listed{ranks_bev[start], start, counts[at]};
  });
}

Intervals intervals_of_offsets(const Threads& threads, const int32_t* cells, Indices offsets,
                               int64_t rank_count, int64_t cell_count) {
  return checked_intervals(threads, offsets.size() - 1, rank_count, cell_count, [&](int64_t at) {
    const int64_t start = offsets.checked("interval_offsets", at, rank_count + 1);
    return Listed{cells ? cells[at] : at, start, offsets[at + 1] - start};
  });
}

}  // namespace driving_ops
