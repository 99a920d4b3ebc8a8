#include "cells.h"

#include <utility>

namespace driving_ops {

RoiGeometry RoiGeometry::read(Arguments& arguments) {
  const Tensor rois = arguments.read<Tensor>(), points = arguments.read<Tensor>();
  RoiGeometry geometry{
      rois.rows<float>(), points.rows<float>(), rois.size(0), points.size(0), {}, 0, 0};
  for (int32_t& size : geometry.out_size) size = arguments.read<int64_t>();
  geometry.cell_capacity = std::min(arguments.read<int64_t>(), geometry.point_count);
  geometry.origin_level = arguments.read<double>();
  return geometry;
}

RoiSearch::RoiSearch(const Threads& threads, const RoiGeometry& given)
    : geometry(given),
      rois(given.rois, given.roi_count, given.origin_level),
      blocks(ceil_div(given.point_count, kBlockPoints)) {
  threads.for_ranges(blocks.size(), 4, [&](Range range) {
    for (int64_t block = range.begin; block < range.end; ++block) {
      blocks[block].fill(rois, geometry.points, block_range(block, geometry.point_count));
    }
  });
}

// Lists have one place to spare, as an entry is written before it is known to be wanted.
RoiCells::RoiCells(const RoiSearch& search)
    : search_(search),
      per_cell_(search.geometry.cells(), 0),
      arrivals_(search.geometry.roi_capacity() + 1),
      members_(search.geometry.roi_capacity()),
      grouped_points_(search.geometry.roi_capacity()),
      group_cells_(std::min(search.geometry.point_count, search.geometry.cells()) + 1),
      offsets_(group_cells_.size()) {}

// Lists the points that fit in their cells, and the cells that they open; counts each cell's
// points in `per_cell_`. Returns how many points there are.
int64_t RoiCells::admit_points(int64_t roi) {
  const RoiGeometry geometry = search_.geometry;
  const SlabbedBox& box = search_.rois[roi];
  Vec<float> cell_size[3], last_cell[3];
  for (int axis = 0; axis < 3; ++axis) {
    cell_size[axis] = broadcast(box.size[axis] / geometry.out_size[axis]);
    last_cell[axis] = broadcast<float>(geometry.out_size[axis] - 1);
  }
  int32_t* const counts = per_cell_.data();
  Arrival* arrival = arrivals_.data();
  int32_t* opened = group_cells_.data();
  const auto admit = [&](const int32_t* points, const Placement& placement) {
    Vec<int32_t> flat{};
#pragma GCC unroll 3
    for (int axis = 0; axis < 3; ++axis) {
      const Vec<float> position = placement.depth[axis] / cell_size[axis];
      flat = flat * broadcast(geometry.out_size[axis]) +
             convert<int32_t>(min(max(position, Vec<float>{}), last_cell[axis]));
    }
    int32_t cells[kLanes], inside[kLanes];
    store(cells, flat);
    store(inside, placement.inside);
#pragma GCC unroll 8
    for (int lane = 0; lane < kLanes; ++lane) {
      const int32_t cell = cells[lane], rank = counts[cell];
      const int32_t kept = inside[lane] & (rank < geometry.cell_capacity);
      counts[cell] = rank + kept;
      *arrival = {points[lane], cell, rank};
      arrival += kept;
      *opened = cell;
      opened += kept & (rank == 0);
    }
  };
  for_points_in(box, geometry.points, search_.blocks.data(), search_.blocks.size(), admit);
  group_count_ = opened - group_cells_.data();
  return arrival - arrivals_.data();
}

void RoiCells::collect(int64_t roi) {
  const int64_t arrived = admit_points(roi);
  int32_t offset = offsets_[0] = 0;
  for (int64_t group = 0; group < group_count_; ++group) {
    offsets_[group + 1] = offset += std::exchange(per_cell_[group_cells_[group]], group);
  }
  for (int64_t i = 0; i < arrived; ++i) {
    const auto [point, cell, rank] = arrivals_[i];
    const int32_t group = per_cell_[cell];
    members_[i] = {point, group};
    grouped_points_[offsets_[group] + rank] = point;
  }
  for (int64_t group = 0; group < group_count_; ++group) per_cell_[group_cells_[group]] = 0;
}

}  // namespace driving_ops
