// Groups the points in a RoI by cell. Forward and backward both do this, which is cheaper than
// writing it down for every cell.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <vector>

#include "../sieved_cloud.h"
#include "driving_ops/entry.h"
#include "driving_ops/row_groups.h"

namespace driving_ops {

// Passed from Python by function.py's `_native_geometry`.
struct RoiGeometry {
  Rows<float> rois, points;
  int64_t roi_count, point_count;
  int32_t out_size[3];
  int32_t cell_capacity;
  float origin_level;

  static RoiGeometry read(Arguments& arguments);

  int64_t cells() const { return int64_t{out_size[0]} * out_size[1] * out_size[2]; }
  // The most points that one RoI can keep.
  int64_t roi_capacity() const { return std::min(point_count, cells() * cell_capacity); }
};

struct RoiSearch : SievedCloud {
  RoiSearch(const Threads& threads, const RoiGeometry& given)
      : SievedCloud(threads, given.rois, given.roi_count, given.origin_level, given.points,
                    given.point_count),
        geometry(given) {}

  RoiGeometry geometry;
};

// A point that a RoI keeps, and which of the RoI's groups it is in.
struct Member {
  int32_t point, group;
};

// One thread's working space, holding one RoI's occupied cells at a time.
class RoiCells {
 public:
  explicit RoiCells(const RoiSearch& search);

  void collect(int64_t roi);

  // One group for each occupied cell, with the points that it keeps in input order.
  Groups groups() const { return {offsets_.data(), grouped_points_.data(), group_count_}; }
  int64_t cell_of(int64_t group) const { return group_cells_[group]; }
  // The points of all groups in input order.
  Buffer<Member> members() const;

 private:
  void find_points(int64_t roi);

  const RoiSearch& search_;
  // The points in the RoI in input order, their cells, and how many came earlier in that cell.
  Buffer<int32_t> points_, cells_, ranks_;
  int64_t point_count_ = 0;
  Buffer<int32_t> grouped_points_, group_cells_, offsets_;
  int64_t group_count_ = 0;
  // A cell's count while the points come in, then its group. Zero for an empty cell.
  Buffer<int32_t> per_cell_;
};

// Calls body(roi, cells) for each of `rois`, on whichever thread is free. `channels` tells how much
// work that is.
template <class Body>
void for_each_roi(const Threads& threads, const RoiSearch& search, Range rois, int64_t channels,
                  const Body& body) {
  if (rois.size() == 0) return;
  const int64_t work = search.geometry.point_count + search.geometry.cells() * channels;
  const int64_t parts = threads.parts(rois.size(), 32768 / work);
  std::vector<std::atomic<int64_t>> taken(parts);
  threads.run(parts, [&](int64_t own) {
    RoiCells cells(search);
    // RoIs differ widely in cost, so a thread helps the others when its own part is done. Until
    // then they write far apart, and do not wait for each other's page faults.
    for (int64_t turn = 0; turn < parts; ++turn) {
      const int64_t part = (own + turn) % parts;
      const Range share = even_part(rois.size(), parts, part);
      for (int64_t next; (next = taken[part]++) < share.size();) {
        const int64_t roi = rois.begin + share.begin + next;
        cells.collect(roi);
        body(roi, cells);
      }
    }
  });
}

}  // namespace driving_ops
