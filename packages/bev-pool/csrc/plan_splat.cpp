// plan_splat: each frustum point's cell, and the points in order of their cells.
#include <algorithm>

#include "driving_ops/entry.h"
#include "driving_ops/grouping.h"
#include "driving_ops/vec_memory.h"
#include "driving_ops/voxel_grid.h"
#include "frustum_shape.h"

namespace driving_ops {
namespace {

template <class T>
void write_point_cells(const Threads& threads, Tensor points, VoxelGrid grid, Rounding rounding,
                       Tensor point_cells) {
  const Rows<T> rows = points.rows<T>();
  const int64_t per_sample = point_cells.numel() / point_cells.size(0);
  threads.for_ranges(
      points.size(0), 1 << 13, [=, out = point_cells.result<int32_t>()](Range range) {
        const auto nx = broadcast(grid.cells[0]), ny = broadcast(grid.cells[1]);
        for (int64_t first = range.begin; first < range.end;) {
          const int64_t sample = first / per_sample;
          const int64_t end = std::min(range.end, (sample + 1) * per_sample);
          const auto first_layer = broadcast<int32_t>(sample * grid.cells[2]);
          const auto locate = [&](int count) __attribute__((always_inline)) {
            const auto [axis, inside] = grid.locate(rows, first, count, rounding);
            const auto cell = ((first_layer + axis[2]) * ny + axis[1]) * nx + axis[0];
            store_first(out + first, cell | ~inside, count);
            first += count;
          };
          while (first + kLanes <= end) locate(kLanes);
          if (first < end) locate(end - first);
        }
      });
}

// `points` is float32 or float64 [B * P, 3], and `point_cells` is [B, ...].
void locate_points(const Threads& threads, Tensor points, VoxelGrid grid, bool truncate,
                   Tensor point_cells) {
  if (point_cells.numel() == 0) return;
  const auto write =
      points.kind == Kind::f64 ? write_point_cells<double> : write_point_cells<float>;
  write(threads, points, grid, truncate ? Rounding::trunc : Rounding::floor, point_cells);
}

// Appends to a plan's intervals.
struct IntervalWriter {
  int32_t *cells, *offsets;
  int64_t count = 0;

  void add(int32_t cell, int32_t offset) { cells[count] = cell, offsets[count++] = offset; }
};

// One counting sort. Returns how many points are in the grid.
int64_t sort_by_cell(const Threads& threads, const int32_t* cells, int64_t points,
                     int64_t cell_count, int32_t* order, IntervalWriter& intervals) {
  const Buffer<int32_t> offsets(cell_count + 1);
  group_by_key(
      threads, points, cell_count, offsets.data(),
      [=](int64_t point) { return in_range(cells[point], cell_count) ? cells[point] : -1; },
      [=](int32_t position, int64_t point) { order[position] = point; });
  for (int64_t cell = 0; cell < cell_count; ++cell) {
    if (offsets[cell] < offsets[cell + 1]) intervals.add(cell, offsets[cell]);
  }
  return offsets[cell_count];
}

// The same sort in two passes, each over half the bits of a cell number, so that memory does not
// grow with the grid.
int64_t sort_by_digits(const Threads& threads, const int32_t* cells, int64_t points,
                       int64_t cell_count, int32_t* order, IntervalWriter& intervals) {
  int bits = 0;
  while (int64_t{1} << 2 * bits < cell_count) ++bits;
  const int32_t digits = 1 << bits;
  struct Located {
    int32_t cell, point;
  };
  const Buffer<Located> by_low_digit(points);
  const Buffer<int32_t> offsets(digits + 1), sorted_cells(points);
  group_by_key(
      threads, points, digits, offsets.data(),
      [=](int64_t point) {
        return in_range(cells[point], cell_count) ? cells[point] & (digits - 1) : -1;
      },
      [&](int32_t position, int32_t point) { by_low_digit[position] = {cells[point], point}; });
  const int64_t kept = offsets[digits];
  group_by_key(
      threads, kept, digits, offsets.data(),
      [&](int64_t i) { return by_low_digit[i].cell >> bits; },
      [&](int32_t position, int64_t i) {
        order[position] = by_low_digit[i].point;
        sorted_cells[position] = by_low_digit[i].cell;
      });
  for (int64_t i = 0; i < kept; ++i) {
    if (i == 0 || sorted_cells[i] != sorted_cells[i - 1]) intervals.add(sorted_cells[i], i);
  }
  return kept;
}

void sort_points(const Threads& threads, Tensor point_cells, int64_t cell_count, Tensor ranks_depth,
                 Tensor ranks_feat, Tensor interval_cells, Tensor interval_offsets) {
  const int64_t points = point_cells.numel(), room = interval_cells.numel();
  int32_t *order = ranks_depth.result<int32_t>(), *pixels = ranks_feat.result<int32_t>();
  IntervalWriter intervals{interval_cells.result<int32_t>(), interval_offsets.result<int32_t>()};
  const auto sort = cell_count <= 2 * points ? sort_by_cell : sort_by_digits;
  const int64_t kept =
      sort(threads, point_cells.data<int32_t>(), points, cell_count, order, intervals);
  while (intervals.count < room) intervals.add(cell_count, kept);
  intervals.offsets[room] = kept;
  threads.for_ranges(kept, 1 << 15, [&](Range range) {
    if (range.size() == 0) return;
    const FrustumShape shape(point_cells);
    std::transform(order + range.begin, order + range.end, pixels + range.begin,
                   [shape](int32_t point) { return shape.pixel_of(point); });
  });
  std::fill(order + kept, order + points, -1);
  std::fill(pixels + kept, pixels + points, -1);
}

// How many intervals of a plan are not padding. A caller of the raw op may pass any offsets.
int64_t count_intervals(const Threads&, Tensor interval_offsets, int64_t points) {
  const int32_t* offsets = interval_offsets.data<int32_t>();
  const int64_t room = interval_offsets.numel() - 1;
  for (int64_t at = 0; at <= room; ++at) {
    const int64_t least = at ? offsets[at - 1] : 0, most = at ? points : 0;
    if (offsets[at] >= least && offsets[at] <= most) continue;
    fail(Fault::index,
         "interval_offsets[%" PRId64 "] must be in [%" PRId64 ", %" PRId64 "], got %d", at, least,
         most, offsets[at]);
  }
  return std::lower_bound(offsets, offsets + room, offsets[room]) - offsets;
}

// Copies a plan's tables without their padding, in BEVDet's form.
void copy_ranks(const Threads& threads, Tensor ranks_depth, Tensor ranks_feat,
                Tensor interval_cells, Tensor interval_offsets, Tensor out_bev, Tensor out_depth,
                Tensor out_feat, Tensor out_starts, Tensor out_lengths) {
  const int32_t *cells = interval_cells.data<int32_t>(),
                *offsets = interval_offsets.data<int32_t>();
  int32_t *bev = out_bev.result<int32_t>(), *points = out_depth.result<int32_t>();
  int32_t* pixels = out_feat.result<int32_t>();
  int32_t *starts = out_starts.result<int32_t>(), *lengths = out_lengths.result<int32_t>();
  threads.for_segments(offsets, out_starts.numel(), 8, 1 << 15, [&](Range range) {
    const int64_t first = offsets[range.begin], count = offsets[range.end] - first;
    std::copy_n(ranks_depth.data<int32_t>() + first, count, points + first);
    std::copy_n(ranks_feat.data<int32_t>() + first, count, pixels + first);
    for (int64_t i = range.begin; i < range.end; ++i) {
      starts[i] = offsets[i], lengths[i] = offsets[i + 1] - offsets[i];
      std::fill_n(bev + starts[i], lengths[i], cells[i]);
    }
  });
}

}  // namespace

DRIVING_OPS_ENTRY(locate_points)
DRIVING_OPS_ENTRY(sort_points)
DRIVING_OPS_ENTRY(count_intervals)
DRIVING_OPS_ENTRY(copy_ranks)

}  // namespace driving_ops
