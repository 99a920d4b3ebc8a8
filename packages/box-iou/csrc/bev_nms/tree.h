// A tree of bounds over boxes in the order of a layout. Each node has kLanes children.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "../pairs.h"
#include "driving_ops/memory.h"
#include "driving_ops/threads.h"

namespace driving_ops {

template <int kAxes>
class Tree {
 public:
  explicit Tree(Buffer<Bounds<kAxes>> leaves) {
    levels_.push_back(std::move(leaves));
    while (levels_.back().size() > 1) {
      const Buffer<Bounds<kAxes>>& children = levels_.back();
      Buffer<Bounds<kAxes>> nodes(ceil_div(children.size(), kLanes));
      for (int64_t i = 0; i < nodes.size() * kLanes; ++i) {
        const bool exists = i < children.size();
        nodes[i / kLanes].set(i % kLanes, hull_of(children.data() + (exists ? i : 0), exists));
      }
      levels_.push_back(std::move(nodes));
    }
  }

  int64_t leaf_count() const { return levels_[0].size(); }
  Extent<kAxes> extent(int64_t box) const { return levels_[0][box / kLanes].get(box % kLanes); }

  // Later searches no longer find the box.
  void drop(int64_t box) { levels_[0][box / kLanes].clear(box % kLanes); }

  // Finds the boxes of the `leaves` that meet each of `count` extents, at most Pairs::kFull. Hands
  // lists of (extent, box) to `work_off`, which must empty them. No other leaf is read.
  // Returns how many times a leaf was visited.
  //
  // All extents go down a level together, since one search alone mispredicts at every node.
  template <class WorkOff>
  int64_t search(const Extent<kAxes>* extents, int count, Range leaves, WorkOff work_off) const {
    Pairs waiting[kMostLevels + 1];
    int64_t visits = 0;
    const int top = levels_.size();
    for (int i = 0; i < count; ++i) waiting[top].add(i, 0, 1);
    const auto descend = [&](const auto& self, int level) -> void {
      Pairs& pairs = waiting[level];
      if (level == 0) return work_off(pairs);
      if (level == 1) visits += pairs.size;
      Pairs& below = waiting[level - 1];
      const Bounds<kAxes>* nodes = levels_[level - 1].data();
      const Range own{leaves.begin * kLanes >> kLevelBits * (level - 1),
                      ((leaves.end * kLanes - 1) >> kLevelBits * (level - 1)) + 1};
      for (int64_t i = 0, size = std::exchange(pairs.size, 0); i < size; ++i) {
        const int32_t extent = pairs.firsts[i], node = pairs.seconds[i];
        const Vec<int32_t> children = broadcast(node * kLanes) + lane_numbers();
        const unsigned is_own = lane_bits((children >= broadcast<int32_t>(own.begin)) &
                                          (children <= broadcast<int32_t>(own.end - 1)));
        below.add(extent, node, nodes[node].meeting(extents[extent]) & is_own);
        if (below.is_full()) self(self, level - 1);
      }
    };
    for (int level = top; level >= 0; --level) descend(descend, level);
    return visits;
  }

 private:
  static constexpr int kLevelBits = 3, kMostLevels = ceil_div(31, kLevelBits);
  static_assert(1 << kLevelBits == kLanes);

  std::vector<Buffer<Bounds<kAxes>>> levels_;  // the leaves first
};

}  // namespace driving_ops
