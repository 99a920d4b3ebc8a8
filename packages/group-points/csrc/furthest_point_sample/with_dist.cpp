// Furthest point sampling from a matrix of distances. Each pick reads one row of it.
#include <algorithm>
#include <cmath>

#include "../search/cloud.h"
#include "driving_ops/entry.h"

namespace driving_ops {
namespace {

// Lowers each point's distance to its nearest pick by a dense row, and returns the first point that
// is now the furthest, or kNoIndex if no distance is positive.
template <class T>
int32_t add_row(const T* row, int64_t points, float* nearest) {
  Vec<float> most{};
  Vec<int32_t> furthest{};
  const auto add = [&](int64_t first, Vec<Wide<T>> distances) __attribute__((always_inline)) {
    const auto lowered = min(convert<float>(distances), load(nearest + first));
    store(nearest + first, lowered);
    furthest = select(lowered > most, broadcast<int32_t>(first), furthest);
    most = max(lowered, most);
  };
  int64_t first = 0;
  for (; first + kLanes <= points; first += kLanes) add(first, load(row + first));
  add(first, load_first(row + first, points - first));
  const auto wins = (most == greatest(most)) & (most > Vec<float>{});
  return least(select(wins, furthest + lane_numbers(), broadcast(kNoIndex)))[0];
}

template <class T>
void sample_matrix(const Tensor& matrices, int64_t batch, int32_t* picks, int64_t count) {
  const int64_t points = matrices.size(1), row_stride = matrices.strides[1],
                stride = matrices.strides[2];
  if (points == 0) return void(std::fill_n(picks, count, 0));
  const T* matrix = static_cast<const T*>(matrices.address) + batch * matrices.strides[0];
  const Buffer<float> nearest(points + kLanes, 0);
  for (int64_t i = 0; i < points; ++i) {
    // A point with a non-finite coordinate is at distance NaN from itself. It is never picked.
    nearest[i] = std::isnan(widen(matrix[i * (row_stride + stride)])) ? 0 : kInfinity;
  }
  // The first usable point, or point 0 if there is none.
  picks[0] = std::max_element(nearest.data(), nearest.data() + points) - nearest.data();
  const Buffer<T> dense_row(stride == 1 ? 0 : points);
  for (int64_t made = 1; made < count; ++made) {
    const T* row = matrix + picks[made - 1] * row_stride;
    for (int64_t i = 0; stride != 1 && i < points; ++i) dense_row[i] = row[i * stride];
    const int32_t pick = add_row(stride == 1 ? row : dense_row.data(), points, nearest.data());
    // Distances only fall, so none becomes positive again. And a point at a positive distance from
    // itself, once picked twice in a row, lowers nothing and wins for ever.
    if (pick == kNoIndex || pick == picks[made - 1]) {
      std::fill(picks + made, picks + count, pick == kNoIndex ? picks[0] : pick);
      return;
    }
    picks[made] = pick;
  }
}

// `points_dist` has any strides.
void furthest_point_sample_with_dist(const Threads& threads, Tensor points_dist, Tensor result) {
  if (result.numel() == 0) return;
  int32_t* picks = result.result<int32_t>();
  const int64_t count = result.size(1);
  with_floats(points_dist, [&](auto zero) {
    threads.for_ranges(result.size(0), (1 << 15) / (count * (points_dist.size(1) + 1)),
                       [&](Range batches) {
                         for (int64_t b = batches.begin; b < batches.end; ++b) {
                           sample_matrix<decltype(zero)>(points_dist, b, picks + b * count, count);
                         }
                       });
  });
}

}  // namespace

DRIVING_OPS_ENTRY(furthest_point_sample_with_dist)

}  // namespace driving_ops
