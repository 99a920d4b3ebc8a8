// Hard voxelization, second half: fills the numbered voxels. And its gradient.
#include <algorithm>
#include <cstring>

#include "cell_keys.h"
#include "clouds.h"
#include "driving_ops/entry.h"
#include "driving_ops/grouping.h"

namespace driving_ops {
namespace {

// Bytes to write that are worth another thread.
constexpr int64_t kByteGrain = 32 << 10;

// A point is a few values, too few to pay for a call to memcpy. `bytes` is even and at least 6.
DRIVING_OPS_INLINE void copy_point(void* target, const void* source, int64_t bytes) {
  const auto in_pieces = [&](auto piece) {
    auto* to = static_cast<char*>(target);
    const auto* from = static_cast<const char*>(source);
    // The last piece overlaps the one before it.
    for (int64_t at = 0; at + piece < bytes; at += piece) std::memcpy(to + at, from + at, piece);
    std::memcpy(to + bytes - piece, from + bytes - piece, piece);
  };
  if (bytes >= 16) return in_pieces(std::integral_constant<int64_t, 16>{});
  if (bytes >= 8) return in_pieces(std::integral_constant<int64_t, 8>{});
  in_pieces(std::integral_constant<int64_t, 2>{});
}

// The points of one cloud's voxels. Voxel v has members[offsets[v] .. offsets[v + 1]).
template <class T>
struct Members {
  Rows<T> points;
  int64_t features, max_points;
  const int32_t *offsets, *members;

  int64_t kept(int64_t voxel) const {
    return std::min<int64_t>(offsets[voxel + 1] - offsets[voxel], max_points);
  }
  const T* point(int64_t voxel, int64_t slot) const {
    return points[members[offsets[voxel] + slot]];
  }
  // Later sweeps return to a voxel from anywhere in the cloud.
  void prefetch_after(int64_t voxel, int64_t slot) const {
    __builtin_prefetch(point(voxel, slot + kAhead));
  }
  static constexpr int kAhead = 32;
};

template <class T>
void write_padded(Members<T> of, Range voxels, T* result) {
  const int64_t values = of.max_points * of.features;
  // Clearing several voxels at once is quicker, while they stay in the first-level cache.
  const int64_t step = ceil_div(8192 / sizeof(T), values);
  for (int64_t first = voxels.begin; first < voxels.end; first += step) {
    const int64_t end = std::min(first + step, voxels.end);
    std::memset(result + first * values, 0, (end - first) * values * sizeof(T));
    for (int64_t voxel = first; voxel < end; ++voxel) {
      for (int64_t slot = 0, kept = of.kept(voxel); slot < kept; ++slot) {
        of.prefetch_after(voxel, slot);
        copy_point(result + voxel * values + slot * of.features, of.point(voxel, slot),
                   of.features * sizeof(T));
      }
    }
  }
}

template <class T>
void write_means(Members<T> of, Range voxels, T* result) {
  for (int64_t voxel = voxels.begin; voxel < voxels.end; ++voxel) {
    const int64_t kept = of.kept(voxel);
    for_blocks({0, of.features}, [&](int64_t first, int count) __attribute__((always_inline)) {
      Vec<Wide<T>> total{};
      for (int64_t slot = 0; slot < kept; ++slot) {
        of.prefetch_after(voxel, slot);
        total += load_first(of.point(voxel, slot) + first, count);
      }
      store_first(result + voxel * of.features + first, total / broadcast<Wide<T>>(kept), count);
    });
  }
}

// Groups a cloud's points by voxel, and turns each voxel number in `rows` into the row of the
// result that takes the point, or -1. Points in no voxel form a last group, which spares a branch.
void group_points(const Threads& threads, int64_t size, Range voxels, int64_t max_points, bool mean,
                  int64_t* rows, int32_t* offsets, int32_t* members) {
  const uint64_t no_voxel = voxels.size();
  const auto voxel_of = [=](int64_t point) -> uint32_t {
    return std::min<uint64_t>(rows[point], no_voxel);
  };
  const auto place = [=](int64_t position, int64_t point) {
    const uint64_t voxel = voxel_of(point);
    const int64_t slot = position - offsets[voxel];
    const int64_t is_kept = (voxel != no_voxel) & (slot < max_points);
    const uint64_t row = mean ? voxels.begin + voxel : (voxels.begin + voxel) * max_points + slot;
    members[position] = point;
    rows[point] = row | (is_kept - 1);
  };
  group_by_key(threads, size, no_voxel + 1, offsets, voxel_of, place);
}

// Takes what `number_voxels` wrote. `voxels` is [M, max_points, F], or [M, F] for the mean.
void fill_voxels(const Threads& threads, Tensor points, std::optional<Tensor> point_offsets,
                 OrderedGrid grid, Tensor point_rows, std::optional<Tensor> voxel_offsets,
                 int64_t max_points, Tensor voxels, Tensor coors, Tensor counts) {
  const Clouds clouds{point_offsets, points.size(0)}, cloud_voxels{voxel_offsets, voxels.size(0)};
  if (cloud_voxels.total == 0) return;
  const bool mean = voxels.dims == 2;
  const int64_t features = points.size(1), values = voxels.strides[0];
  const int columns = coors.size(1);
  int64_t* rows = point_rows.result<int64_t>();
  int32_t *all_coors = coors.result<int32_t>(), *all_counts = counts.result<int32_t>();
  with_floats(points, [&](auto zero) {
    using T = decltype(zero);
    const Rows<T> all_points = points.rows<T>();
    T* all_voxels = voxels.result<T>();
    clouds.for_each(threads, [&](const Threads& team, int64_t cloud) {
      const Range own = clouds[cloud], numbers = cloud_voxels[cloud];
      const Buffer<int32_t> offsets(numbers.size() + 2), members(own.size() + Members<T>::kAhead);
      std::fill_n(&members[own.size()], Members<T>::kAhead, 0);
      group_points(team, own.size(), numbers, max_points, mean, rows + own.begin, offsets.data(),
                   members.data());
      const Rows<T> own_points{all_points[own.begin], all_points.stride};
      const Members<T> of{own_points, features, max_points, offsets.data(), members.data()};
      team.for_ranges(numbers.size(), kByteGrain / (values * sizeof(T)), [&](Range range) {
        (mean ? write_means<T> : write_padded<T>)(of, range, all_voxels + numbers.begin * values);
        for_blocks(range, [&](int64_t first, int count) {
          const auto first_point = [&](int lane) {
            return of.point(first + std::min(lane, count - 1), 0);
          };
          int32_t* to = all_coors + (numbers.begin + first) * columns;
          write_coordinates(grid.locate(first_point), count, to + columns - 3, columns);
          for (int lane = 0; lane < count; ++lane) {
            if (columns == 4) to[4 * lane] = cloud;
            all_counts[numbers.begin + first + lane] = of.kept(first + lane);
          }
        });
      });
    });
  });
}

// grad_points[i] = grad_rows[point_rows[i]] / counts[point_rows[i]], or zero for a negative row.
void spread_gradient(const Threads& threads, Tensor grad_rows, Tensor point_rows,
                     std::optional<Tensor> counts, Tensor grad_points) {
  const int64_t row_count = grad_rows.size(0), features = grad_rows.size(1);
  const int64_t* rows = point_rows.data<int64_t>();
  const int32_t* divisors = counts ? counts->data<int32_t>() : nullptr;
  with_floats(grad_rows, [&](auto zero) {
    using T = decltype(zero);
    const Rows<T> grads = grad_rows.rows<T>();
    const Buffer<T> zeros(features, zero);
    T* result = grad_points.result<T>();
    threads.for_ranges(point_rows.size(0), kPointGrain, [&](Range range) {
      for (int64_t point = range.begin; point < range.end; ++point) {
        const int64_t row = rows[point], later = rows[std::min(point + 32, range.end - 1)];
        if (row >= row_count) {
          fail(Fault::index, "point_rows must be below %" PRId64 ", got %" PRId64, row_count, row);
        }
        __builtin_prefetch(grads[in_range(later, row_count) ? later : 0]);
        const T* from = row < 0 ? zeros.data() : grads[row];
        T* to = result + point * features;
        if (!divisors) {
          copy_point(to, from, features * sizeof(T));
          continue;
        }
        const auto divisor = broadcast<Wide<T>>(row < 0 ? 1 : divisors[row]);
        for_blocks({0, features}, [&](int64_t first, int count) __attribute__((always_inline)) {
          store_first(to + first, load_first(from + first, count) / divisor, count);
        });
      }
    });
  });
}

}  // namespace

DRIVING_OPS_ENTRY(fill_voxels)
DRIVING_OPS_ENTRY(spread_gradient)

}  // namespace driving_ops
