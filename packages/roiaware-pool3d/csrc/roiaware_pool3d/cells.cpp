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

// Lists have room to spare, as entries are written before they are known to be wanted.
RoiCells::RoiCells(const RoiSearch& search)
    : search_(search),
      points_(search.geometry.point_count + kLanes),
      cells_(points_.size()),
      ranks_(points_.size()),
      grouped_points_(search.geometry.roi_capacity()),
      group_cells_(std::min(search.geometry.point_count, search.geometry.cells()) + 1),
      offsets_(group_cells_.size()),
      per_cell_(search.geometry.cells(), 0) {}

void RoiCells::find_points(int64_t roi) {
  const SlabbedBox& box = search_.rois[roi];
  Vec<int32_t> out_size[3];
  Vec<float> cell_size[3], last_cell[3];
  for (int axis = 0; axis < 3; ++axis) {
    const int32_t size = search_.geometry.out_size[axis];
    out_size[axis] = broadcast(size);
    cell_size[axis] = broadcast(box.size[axis] / size);
    last_cell[axis] = broadcast<float>(size - 1);
  }
  int64_t count = 0;
  const auto append = [&, points = points_.data(), cells = cells_.data()](
                          const int32_t* numbers, const Placement& placement) {
    Vec<int32_t> cell{};
#pragma GCC unroll 3
    for (int axis = 0; axis < 3; ++axis) {
      const Vec<float> position = placement.depth[axis] / cell_size[axis];
      cell = cell * out_size[axis] +
             convert<int32_t>(min(max(position, Vec<float>{}), last_cell[axis]));
    }
    const unsigned inside = lane_bits(placement.inside);
    store_packed(points + count, load(numbers), inside);
    store_packed(cells + count, cell, inside);
    count += __builtin_popcount(inside);
  };
  for_points_in(box, search_.points.data(), search_.blocks.data(), search_.blocks.size(), append);
  point_count_ = count;
}

void RoiCells::collect(int64_t roi) {
  for (int64_t group = 0; group < group_count_; ++group) per_cell_[group_cells_[group]] = 0;
  find_points(roi);
  group_count_ = 0;
  for (int64_t i = 0; i < point_count_; ++i) {
    const int32_t cell = cells_[i], rank = per_cell_[cell]++;
    ranks_[i] = rank;
    group_cells_[group_count_] = cell;
    group_count_ += rank == 0;
  }
  const int32_t capacity = search_.geometry.cell_capacity;
  int32_t offset = offsets_[0] = 0;
  for (int64_t group = 0; group < group_count_; ++group) {
    offset += std::min(std::exchange(per_cell_[group_cells_[group]], group), capacity);
    offsets_[group + 1] = offset;
  }
  for (int64_t i = 0; i < point_count_; ++i) {
    const int32_t rank = ranks_[i];
    if (rank < capacity) grouped_points_[offsets_[per_cell_[cells_[i]]] + rank] = points_[i];
  }
}

Buffer<Member> RoiCells::members() const {
  Buffer<Member> kept(offsets_[group_count_]);
  const int32_t capacity = search_.geometry.cell_capacity;
  for (int64_t i = 0, count = 0; i < point_count_; ++i) {
    if (ranks_[i] < capacity) kept[count++] = {points_[i], per_cell_[cells_[i]]};
  }
  return kept;
}

}  // namespace driving_ops
