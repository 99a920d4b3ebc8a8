#include "locate.h"

#include <algorithm>

namespace driving_ops {
namespace {

// Locates points[index_at(i)] for i from `first` up to `end`, rounded up to whole vectors.
template <class IndexAt>
void locate(const OrderedGrid& grid, const Tensor& points, int first, int end, IndexAt index_at,
            CellBlock& block) {
  int32_t *x = grid.reversed ? block.c : block.a, *z = grid.reversed ? block.a : block.c;
  with_floats(points, [&](auto zero) {
    // Local copies stay in registers across the stores.
    const VoxelGrid xyz = grid.xyz;
    const auto rows = points.rows<decltype(zero)>();
    for (int at = first; at < end; at += kLanes) {
      const Cells found = xyz.locate([=](int lane) { return rows[index_at(at, lane)]; });
      store(x + at, found.axis[0] | ~found.inside);
      store(block.b + at, found.axis[1] | ~found.inside);
      store(z + at, found.axis[2] | ~found.inside);
    }
  });
}

void locate_list(const OrderedGrid& grid, const Tensor& points, const int32_t* list, int first,
                 int end, CellBlock& block) {
  locate(
      grid, points, first, end, [=](int at, int lane) { return list[at - first + lane]; }, block);
}

}  // namespace

void CellBlock::locate_range(const OrderedGrid& grid, const Tensor& points, int64_t first,
                             int count) {
  const int whole = count / kLanes * kLanes;
  locate(grid, points, 0, whole, [=](int at, int lane) { return first + at + lane; }, *this);
  if (whole == count) return;
  int32_t rest[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) rest[lane] = first + std::min(whole + lane, count - 1);
  locate_list(grid, points, rest, whole, count, *this);
}

void CellBlock::locate_listed(const OrderedGrid& grid, const Tensor& points,
                              int32_t (&list)[kBlock], int count) {
  for (int at = count; at % kLanes != 0; ++at) list[at] = list[0];
  locate_list(grid, points, list, 0, count, *this);
}

}  // namespace driving_ops
