// Boxes in the order of a tree's leaves, and the extents by which the tree finds them.
//
// Two boxes can have an IoU above the threshold only if their extents meet on every axis.
#pragma once

#include <cstdint>
#include <utility>

#include "../pairs.h"
#include "driving_ops/memory.h"
#include "orders.h"

namespace driving_ops {

template <class T>
struct OrderedBoxes {
  OrderedBoxes() = default;
  explicit OrderedBoxes(PlaceOrder given)
      : order(std::move(given)),
        boxes(Buffer<Box<T>>::on_huge_pages(ceil_div(size(), kLanes) * kLanes)) {}

  PlaceOrder order;
  Buffer<Box<T>> boxes;  // in that order, with room for whole vectors

  int64_t size() const { return order.rows.size(); }

  void copy(int64_t to, const OrderedBoxes& source, int64_t from) {
    order.rows[to] = source.order.rows[from], order.groups[to] = source.order.groups[from];
    boxes[to] = source.boxes[from];
  }
};

template <class T, int kAxes>
struct Layout : OrderedBoxes<T> {
  explicit Layout(PlaceOrder given)
      : OrderedBoxes<T>(std::move(given)),
        leaves(Buffer<Bounds<kAxes>>::on_huge_pages(ceil_div(this->size(), kLanes))) {}

  Buffer<Bounds<kAxes>> leaves;  // the extents of kLanes boxes each
};

// The axes that every layout starts with.
enum PlaceAxis { kX, kY, kGroup, kPlaceAxes };

constexpr int64_t kLeavesPerTask = 512;

// The share of their reach by which two boxes must meet to have an IoU above `threshold`.
//
// At most (1 - s) / 2 of a box lies beyond s times its reach in any direction. If reaches scaled by
// s do not meet, the intersection is thus at most that share of both areas together, and the IoU at
// most (1 - s) / (1 + s).
inline double reach_scale(double threshold) {
  if (threshold >= 1) return -1;  // no IoU is higher, and extents turned inside out never meet
  const double with_rounding = threshold - 1e-3;
  return (1 - with_rounding) / (1 + with_rounding);
}

// Gives each group its own point on the group axis. Converting the number to float would merge
// groups past 2^24, so it is used as the float's bits, counted from the smallest normal float.
template <int kAxes>
void set_groups(Bounds<kAxes>& leaf, const int32_t* groups) {
  const auto bits = reinterpret<uint32_t>(load(groups)) + broadcast<uint32_t>(1 << 23);
  store(leaf.low[kGroup], reinterpret<float>(bits));
  store(leaf.high[kGroup], reinterpret<float>(bits));
}

// Quick to make and to search, and all that boxes of similar sizes need.
template <class T>
Layout<T, kPlaceAxes> lay_out_by_place(const Threads& threads, const BoxRows<T>& rows,
                                       const int64_t* groups, double threshold) {
  Layout<T, kPlaceAxes> layout(order_by_place(threads, rows, groups));
  const double scale = reach_scale(threshold);
  threads.for_ranges(layout.leaves.size(), kLeavesPerTask, [&](Range own) {
    for (int64_t leaf = own.begin; leaf < own.end; ++leaf) {
      const Boxes<T> read = rows.read(leaf * kLanes, layout.order.rows.data());
      store_boxes(&layout.boxes[leaf * kLanes], read);
      layout.leaves[leaf].enclose(read, scale);
      set_groups(layout.leaves[leaf], &layout.order.groups[leaf * kLanes]);
    }
  });
  return layout;
}

}  // namespace driving_ops
