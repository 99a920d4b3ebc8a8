// The layout for scenes in which place alone rules out too few pairs.
//
// One huge box widens every node above it, and long thin boxes lie within each other's bounds
// without overlapping much. Here boxes of like size come together, and slender ones by direction.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "driving_ops/radix_sort.h"
#include "shape_extents.h"

namespace driving_ops {

constexpr int kSizeClassBits = 6;

// Sides of one class are within a factor of 4. Class 0 is for boxes that overlap nothing.
inline int size_class(double half_side) {
  return half_side == 0 ? 0 : ((bit_cast<int64_t>(half_side) >> 52) - 1023 + 64) / 2;
}

struct KeyedBox {
  float key;
  int32_t box;
};

// The axis along which a sample of the boxes spreads over the most of their own extents.
inline int most_separating_axis(const ShapeExtent* extents, const KeyedBox* boxes, int64_t count) {
  constexpr int kSamples = 8;
  int best = kX;
  float best_ratio = 0;
  for (const int axis : {+kX, +kY, +kCosSquared, +kCosTimesSin, +kFootX, +kFootY, +kAcrossGrain}) {
    float lowest = INFINITY, highest = -INFINITY, widths = 0;
    for (int sample = 0; sample < kSamples; ++sample) {
      const ShapeExtent& extent = extents[boxes[sample * count / kSamples].box];
      lowest = std::min(lowest, extent.low[axis]), highest = std::max(highest, extent.low[axis]);
      widths += extent.high[axis] - extent.low[axis];
    }
    if (highest - lowest > best_ratio * widths)
      best = axis, best_ratio = (highest - lowest) / widths;
  }
  return best;
}

// Orders `boxes` as a k-d tree. They will lie at `positions` of the layout, and each cut falls on
// the border between two nodes of its tree.
inline void split_into_nodes(const ShapeExtent* extents, KeyedBox* boxes, Range positions) {
  const int64_t count = positions.size(), last = positions.end - 1;
  if (positions.begin / kLanes == last / kLanes) return;
  const int axis = most_separating_axis(extents, boxes, count);
  for (int64_t i = 0; i < count; ++i) boxes[i].key = extents[boxes[i].box].low[axis];
  const int level = bit_width(positions.begin ^ last) - 1;
  const int64_t cut = last >> level << level;
  KeyedBox* const upper = boxes + (cut - positions.begin);
  std::nth_element(boxes, upper, boxes + count,
                   [](KeyedBox a, KeyedBox b) { return a.key < b.key; });
  split_into_nodes(extents, boxes, {positions.begin, cut});
  split_into_nodes(extents, upper, {cut, positions.end});
}

// Reorders the box numbers in order[positions] so that those with nearby extents come together.
template <class T>
void sort_by_extents(const ShapeRuler& ruler, const Box<T>* boxes, int32_t* order,
                     Range positions) {
  const int64_t count = positions.size();
  int32_t* const numbers = order + positions.begin;
  const Buffer<ShapeExtent> extents(count);
  const Buffer<KeyedBox> keyed(count);
  for (int32_t i = 0; i < count; ++i) {
    extents[i] = ruler.extent_of(Shape(boxes[numbers[i]])), keyed[i] = {0, i};
  }
  split_into_nodes(extents.data(), keyed.data(), positions);
  for (int64_t i = 0; i < count; ++i) keyed[i].box = numbers[keyed[i].box];
  for (int64_t i = 0; i < count; ++i) numbers[i] = keyed[i].box;
}

// The numbers of the boxes by group and size class. Within those, only slender boxes are reordered:
// the others keep the order of place that they came in.
template <class T>
Buffer<int32_t> order_by_shape(const Threads& threads, const OrderedBoxes<T>& given,
                               const ShapeRuler& ruler) {
  const int64_t count = given.size();
  const Buffer<uint64_t> keys(count);
  for (int64_t i = 0; i < count; ++i) {
    const Shape box(given.boxes[i]);
    const uint64_t group = given.order.groups[i];
    keys[i] = (group << kSizeClassBits | size_class(box.half_length)) << kSizeClassBits |
              size_class(box.half_width);
  }
  Buffer<int32_t> order(count), starts(count + 1);
  const int group_bits = bit_width(given.order.groups[count - 1]);
  radix_sort(threads, keys, group_bits + 2 * kSizeClassBits, order.data());

  const int64_t runs = find_runs(threads, keys.data(), {0, count}, starts.data());
  starts[runs] = count;
  threads.for_segments(starts.data(), runs, 0, 8192, [&](Range own) {
    for (int64_t run = own.begin; run < own.end; ++run) {
      const Shape box(given.boxes[order[starts[run]]]);
      const bool is_slender = size_class(box.half_length) - size_class(box.half_width) >= 2;
      const Range positions{starts[run], starts[run + 1]};
      if (is_slender && positions.size() > kLanes) {
        sort_by_extents(ruler, given.boxes.data(), order.data(), positions);
      }
    }
  });
  return order;
}

// `given` is at least one box, from an earlier layout.
template <class T>
Layout<T, kShapeAxes> lay_out_by_shape(const Threads& threads, const OrderedBoxes<T> given,
                                       double threshold) {
  const int64_t count = given.size();
  const ShapeRuler ruler(given, threshold);
  const Buffer<int32_t> order = order_by_shape(threads, given, ruler);
  Layout<T, kShapeAxes> layout{PlaceOrder(count)};
  threads.for_ranges(layout.leaves.size(), kLeavesPerTask, [&](Range own) {
    for (int64_t leaf = own.begin; leaf < own.end; ++leaf) {
      for (int lane = 0; lane < kLanes; ++lane) {
        const int64_t to = leaf * kLanes + lane;
        if (to < count) layout.copy(to, given, order[to]);
        layout.leaves[leaf].set(
            lane, to < count ? ruler.extent_of(Shape(layout.boxes[to])) : ShapeExtent::empty());
      }
      set_groups(layout.leaves[leaf], &layout.order.groups[leaf * kLanes]);
    }
  });
  return layout;
}

}  // namespace driving_ops
