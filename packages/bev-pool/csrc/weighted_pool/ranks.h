// The index vectors that callers pass, checked as they are read.
#pragma once

#include <cstdint>

#include "driving_ops/tensor.h"

namespace driving_ops {

// Returns `index`, or fails if it is outside [0, bound). The error calls it name[at].
inline int64_t checked_index(const char* name, int64_t at, int64_t index, int64_t bound) {
  if (in_range(index, bound)) return index;
  fail(Fault::index, "%s[%" PRId64 "] must be in [0, %" PRId64 "), got %" PRId64, name, at, bound,
       index);
}

// An int32 or int64 vector. A predictable branch costs less than a kernel for each mix of widths.
class Indices {
 public:
  explicit Indices(const Tensor& tensor) : size_(tensor.numel()) {
    if (tensor.kind == Kind::i64) {
      wide_ = tensor.data<int64_t>();
    } else {
      narrow_ = tensor.data<int32_t>();
    }
  }

  int64_t size() const { return size_; }
  int64_t operator[](int64_t at) const { return wide_ ? wide_[at] : narrow_[at]; }

  // `at` may be outside the vector.
  [[gnu::always_inline]] void prefetch(uint64_t at) const {
    wide_ ? prefetch_past(wide_, at * sizeof(int64_t))
          : prefetch_past(narrow_, at * sizeof(int32_t));
  }

 private:
  const int32_t* narrow_ = nullptr;
  const int64_t* wide_ = nullptr;
  int64_t size_;
};

// Which depth value and feature row each rank names.
template <class Index>
struct Ranks {
  const Index *depth, *feat;
  int64_t size, depth_values, feat_rows;

  int64_t point(int64_t at) const {
    return checked_index("ranks_depth", at, depth[at], depth_values);
  }
  int64_t row(int64_t at) const { return checked_index("ranks_feat", at, feat[at], feat_rows); }

  // For prefetching, since consecutive points lie in different cache lines: entry `at` is a later
  // rank's point, unchecked, for any `at` below `end`.
  const Index* depth_ahead(int64_t end) const {
    constexpr int64_t kAhead = 48;
    return depth + (end + kAhead <= size ? kAhead : 0);
  }

  // Prefetches ranks for a loop that alternates between several positions, which the hardware
  // prefetcher does not track.
  [[gnu::always_inline]] void prefetch_after(int64_t at) const {
    for (const int64_t ahead : {128, 144, 160}) {
      prefetch_past(depth + at, ahead * sizeof(Index));
      prefetch_past(feat + at, ahead * sizeof(Index));
    }
  }
};

// The two rank vectors have one dtype.
template <class Index>
Ranks<Index> ranks_into(const Tensor& depth, const Tensor& feat, const Tensor& ranks_depth,
                        const Tensor& ranks_feat) {
  return {ranks_depth.data<Index>(), ranks_feat.data<Index>(), ranks_depth.numel(), depth.numel(),
          feat.numel() / feat.size(-1)};
}

}  // namespace driving_ops
