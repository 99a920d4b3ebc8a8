// Clouds of different sizes whose rows follow each other in one tensor.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "driving_ops/tensor.h"
#include "driving_ops/threads.h"

namespace driving_ops {

class StackedClouds {
 public:
  // `counts` is the contiguous argument called `name`, and must add up to `rows`.
  StackedClouds(const char* name, const Tensor& counts, int64_t rows) : starts_{0} {
    with_indices(counts, [&](auto zero) {
      const auto* values = counts.data<decltype(zero)>();
      for (int64_t cloud = 0; cloud < counts.size(0); ++cloud) {
        const int64_t count = values[cloud];
        if (!in_range(count, rows + 1)) {
          fail(Fault::value, "%s must lie in [0, %" PRId64 "], got %" PRId64 " for cloud %" PRId64,
               name, rows, count, cloud);
        }
        starts_.push_back(starts_.back() + count);
      }
    });
    if (starts_.back() != rows) {
      fail(Fault::value, "%s must sum to the number of rows, %" PRId64 ", got %" PRId64, name, rows,
           starts_.back());
    }
  }

  int64_t size() const { return starts_.size() - 1; }
  Range rows(int64_t cloud) const { return {starts_[cloud], starts_[cloud + 1]}; }

  int64_t cloud_of(int64_t row) const {
    return std::upper_bound(starts_.begin(), starts_.end(), row) - starts_.begin() - 1;
  }

 private:
  std::vector<int64_t> starts_;
};

}  // namespace driving_ops
