// A bag is the points of one head of one query. The gather and the points' gradients share out the
// queries. The maps' gradient shares out samples and channels, and so needs no sort.
#include <algorithm>
#include <vector>

#include "driving_ops/entry.h"
#include "maps.h"

namespace driving_ops {
namespace {

// The arguments that say where the points are.
struct Queries {
  Tensor shapes, starts, locations, weights;
  bool in_pixels;

  static Queries read(Arguments& arguments) {
    return {arguments.read<Tensor>(), arguments.read<Tensor>(), arguments.read<Tensor>(),
            arguments.read<Tensor>(), arguments.read<bool>()};
  }

  int64_t per_sample() const { return weights.size(1); }
  int64_t count() const { return weights.size(0) * per_sample(); }
  int64_t heads() const { return weights.size(2); }
  int64_t bag_size() const { return weights.size(3) * weights.size(4); }

  // How many queries are worth a thread.
  int64_t grain(int64_t channels) const {
    return kSamplingGrain / std::max<int64_t>(bag_size() * kCorners * channels, 1);
  }
};

// The points of some heads, for as many queries at a time as stay in the fastest cache.
template <class Real>
class QueryBlocks {
 public:
  QueryBlocks(const Queries& queries, const std::vector<Level>& levels, Range heads)
      : queries_(queries), heads_(heads) {
    const int64_t per_level = queries.weights.size(4);
    for (int64_t point = 0; point < most_queries_ * per_query_;) {
      for (const Level level : levels) {
        for (int64_t i = 0; i < per_level; ++i) points_.set_level(point++, level);
      }
    }
  }

  int64_t capacity() const { return points_.capacity; }

  // Calls body(queries, located points). No block reaches into another sample.
  template <class RowsOf, class Body>
  void for_each(Range queries, const RowsOf& rows_of, const Body& body) {
    for (int64_t first = queries.begin; first < queries.end;) {
      const int64_t sample = first / queries_.per_sample();
      const int64_t sample_end = (sample + 1) * queries_.per_sample();
      const Range block{first, std::min({first + most_queries_, sample_end, queries.end})};
      fill(block);
      const PixelRows rows = rows_of(sample);
      points_.locate(queries_.in_pixels, rows);
      if (rows.count * rows.stride_bytes > kCachedBytes) prefetch_rows(rows);
      body(block, points_);
      first = block.end;
    }
  }

 private:
  static constexpr int64_t kBlockPoints = 128;
  // Smaller maps tend to stay in a cache, where prefetching only costs time.
  static constexpr int64_t kCachedBytes = 8 << 20;

  // Two cache lines of each pixel. The processor takes over in a longer row.
  void prefetch_rows(const PixelRows& rows) const {
    const int64_t head_bytes = rows.stride_bytes / queries_.heads(), size = queries_.bag_size();
    for (int64_t point = 0; point < points_.count;) {
      for (int64_t head = heads_.begin; head < heads_.end; ++head) {
        for (const int64_t end = point + size; point < end; ++point) {
#pragma GCC unroll 4
          for (int corner = 0; corner < kCorners; ++corner) {
            const void* row = points_.template row<const void>(corner, point);
            prefetch_past(row, head * head_bytes);
            prefetch_past(row, head * head_bytes + 64);
          }
        }
      }
    }
  }

  void fill(Range block) {
    const bool is_whole = heads_.size() == queries_.heads();
    const int64_t runs = is_whole ? 1 : block.size();
    points_.count = block.size() * per_query_;
    const int64_t length = points_.count / runs;
    for (int64_t run = 0; run < runs; ++run) {
      const int64_t first =
          ((block.begin + run) * queries_.heads() + heads_.begin) * queries_.bag_size();
      const Real* __restrict locations = locations_ + 2 * first;
      const Real* __restrict weights = weights_ + first;
      Real* __restrict x = points_.x.data() + run * length;
      Real* __restrict y = points_.y.data() + run * length;
      Real* __restrict weight = points_.weight.data() + run * length;
      for (int64_t i = 0; i < length; ++i) {
        x[i] = locations[2 * i], y[i] = locations[2 * i + 1], weight[i] = weights[i];
      }
    }
  }

  const Queries& queries_;
  const Range heads_;
  const Real* locations_ = queries_.locations.template data<Real>();
  const Real* weights_ = queries_.weights.template data<Real>();
  const int64_t per_query_ = heads_.size() * queries_.bag_size();
  const int64_t most_queries_ = ceil_div(kBlockPoints, std::max<int64_t>(per_query_, 1));
  Points<Real> points_{most_queries_ * per_query_};
};

// `value` is [B, S, H * D] here, as is its gradient below.
void deformable_attention(const Threads& threads, Tensor value, Queries queries, Tensor result) {
  const auto levels = read_levels(queries.shapes, queries.starts, value.size(1));
  if (result.numel() == 0) return;
  const int64_t heads = queries.heads(), depth = value.size(2) / heads, size = queries.bag_size();
  with_floats(value, [&](auto zero) {
    using T = decltype(zero);
    const Maps<T> maps(value);
    T* out = result.result<T>();
    threads.for_ranges(queries.count(), queries.grain(value.size(2)), [&](Range range) {
      QueryBlocks<Wide<T>> blocks(queries, levels, {0, heads});
      const auto rows_of = [&](int64_t sample) { return maps.of(sample); };
      blocks.for_each(range, rows_of, [&](Range block, Points<Wide<T>>& points) {
        points.weigh();
        T* sums = out + block.begin * heads * depth;
        for (int64_t query = 0, first = 0; query < block.size(); ++query) {
          for (int64_t head = 0; head < heads; ++head, first += size, sums += depth) {
            gather(points, {first, first + size}, {head * depth, (head + 1) * depth}, sums);
          }
        }
      });
    });
  });
}

void deformable_attention_value_grad(const Threads& threads, Tensor grad, Queries queries,
                                     Tensor result) {
  const auto levels = read_levels(queries.shapes, queries.starts, result.size(1));
  const int64_t width = result.size(2), size = queries.bag_size();
  with_floats(grad, [&](auto zero) {
    using T = decltype(zero);
    const T* grads = grad.data<T>();
    const auto add_part = [&](int64_t sample, Range channels, const PixelRows& rows) {
      const int64_t depth = width / queries.heads();
      const Range heads = groups_in(channels, depth);
      const Range range{sample * queries.per_sample(), (sample + 1) * queries.per_sample()};
      QueryBlocks<Wide<T>> blocks(queries, levels, heads);
      const auto rows_of = [&](int64_t) { return rows; };
      blocks.for_each(range, rows_of, [&](Range block, Points<Wide<T>>& points) {
        points.weigh();
        for (int64_t query = block.begin, first = 0; query < block.end; ++query) {
          for (int64_t head = heads.begin; head < heads.end; ++head, first += size) {
            const Range own = part_in_group(channels, head, depth);
            spread(points, {first, first + size}, own, grads + query * width + own.begin);
          }
        }
      });
    };
    for_owned_channels<Wide<T>>(threads, result, grad.numel() * size * kCorners, add_part);
  });
}

void deformable_attention_point_grads(const Threads& threads, Tensor grad, Tensor value,
                                      Queries queries, Tensor of_locations, Tensor of_weights) {
  const auto levels = read_levels(queries.shapes, queries.starts, value.size(1));
  if (of_weights.numel() == 0) return;
  const int64_t heads = queries.heads(), depth = value.size(2) / heads, size = queries.bag_size();
  with_floats(value, [&](auto zero) {
    using T = decltype(zero);
    using Real = Wide<T>;
    const Maps<T> maps(value);
    const T* grads = grad.data<T>();
    Real *location_grads = of_locations.result<Real>(), *weight_grads = of_weights.result<Real>();
    threads.for_ranges(queries.count(), queries.grain(value.size(2)), [&](Range range) {
      QueryBlocks<Real> blocks(queries, levels, {0, heads});
      // Every block has the same layout, so its divisions are done once.
      const Buffer<int64_t> channel_of(blocks.capacity()), grad_of(blocks.capacity());
      for (int64_t point = 0; point < blocks.capacity(); ++point) {
        channel_of[point] = point / size % heads * depth, grad_of[point] = point / size * depth;
      }
      const auto rows_of = [&](int64_t sample) { return maps.of(sample); };
      blocks.for_each(range, rows_of, [&](Range block, const Points<Real>& points) {
        const T* first_grad = grads + block.begin * heads * depth;
        const auto reading_of = [&](int64_t point) {
          return Reading<T>{channel_of[point], first_grad + grad_of[point]};
        };
        for (int64_t at = 0; at < points.count; at += kLanes) {
          const auto found = point_grads<T>(points, at, depth, queries.in_pixels, reading_of);
          const int64_t first = block.begin * heads * size + at;
          const int lanes = std::min<int64_t>(kLanes, points.count - at);
          const auto pairs = [&](int from) {
            return from_lanes<Real>(
                [&](int lane) { return (lane % 2 ? found.y : found.x)[from + lane / 2]; });
          };
          store_first(weight_grads + first, found.weight, lanes);
          store_first(location_grads + 2 * first, pairs(0), std::min(2 * lanes, kLanes));
          if (lanes > kQuad) {
            store_first(location_grads + 2 * first + kLanes, pairs(kQuad), 2 * lanes - kLanes);
          }
        }
      });
    });
  });
}

}  // namespace

DRIVING_OPS_ENTRY(deformable_attention)
DRIVING_OPS_ENTRY(deformable_attention_value_grad)
DRIVING_OPS_ENTRY(deformable_attention_point_grads)

}  // namespace driving_ops
