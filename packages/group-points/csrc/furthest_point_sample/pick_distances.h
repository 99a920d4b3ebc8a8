// Every point's squared distance to its nearest pick, updated for many picks in one sweep.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "sampler.h"

namespace driving_ops {

// Infinity for each point of the tree, as before the first pick.
inline Buffer<Vec<float>> unreached_distances(const BoxTree& tree) {
  Buffer<Vec<float>> distances(tree.vector_count());
  for (int64_t i = 0; i < distances.size(); ++i) {
    const auto unused = tree.vector(i).index == broadcast(kNoIndex);
    distances[i] = select(unused, broadcast(kUnused), broadcast(kInfinity));
  }
  return distances;
}

// A point's place is its position in the tree: its vector's number times kLanes, plus its lane.
class PickDistances {
 public:
  static constexpr int kLeaf = 8;  // vectors of points
  using Pick = std::array<float, 3>;

  explicit PickDistances(const BoxTree& tree)
      : tree_(tree), nearest_(unreached_distances(tree)), greatest_(tree.node_count()) {
    for (int64_t id = 0; id < greatest_.size(); ++id) {
      const auto unused = tree.node(id).lowest_index == broadcast(kNoIndex);
      greatest_[id] = select(unused, broadcast(kUnused), broadcast(kInfinity));
    }
    for (int64_t id = 0; !tree.is_leaf(id); id = BoxTree::child(id, 0)) levels_.emplace_back();
  }

  float at(int64_t place) const { return nearest_[place / kLanes][place % kLanes]; }

  // Lowers the distances by `picks`, and returns the greatest distance that is left.
  float add(const std::vector<Pick>& picks) {
    for (Level& level : levels_) {
      level.picks.resize(picks.size());
      level.reached.resize(ceil_div(picks.size(), kGroup));
    }
    return add(picks.data(), picks.size(), 0, 0)[0];
  }

  // Lists the places whose distance exceeds `bar`, and returns the end of the list. Up to kLanes
  // values after it are overwritten.
  int32_t* list_above(float bar, int32_t* places, int64_t id = 0) const {
    for_lanes(lane_bits(greatest_[id] > broadcast(bar)), [&](int lane) {
      const int64_t child = BoxTree::child(id, lane);
      if (!tree_.is_leaf(child)) return void(places = list_above(bar, places, child));
      for (int64_t i = tree_.first_vector(child), end = i + kLeaf; i < end; ++i) {
        const unsigned above = lane_bits(nearest_[i] > broadcast(bar));
        store_packed(places, broadcast<int32_t>(i * kLanes) + lane_numbers(), above);
        places += __builtin_popcount(above);
      }
    });
    return places;
  }

 private:
  static constexpr int kGroup = 32;  // picks, one for each bit of a lane

  // Working space for one depth of the tree.
  struct Level {
    std::vector<Vec<uint32_t>> reached;  // for each group, which of its picks reach each child
    std::vector<Pick> picks;             // those that reach the current child
  };

  static DRIVING_OPS_INLINE Points spread(const Pick& pick) {
    return {{broadcast(pick[0]), broadcast(pick[1]), broadcast(pick[2])}};
  }

  // These two return the greatest distance left in the node or leaf, in every lane.
  Vec<float> add(const Pick* picks, int64_t count, int64_t id, int depth) {
    Level& level = levels_[depth];
    const Boxes boxes = tree_.node(id).boxes;
    Vec<float> most = greatest_[id];
    Vec<uint32_t> any{};
    for (int64_t first = 0; first < count; first += kGroup) {
      Vec<uint32_t> reached{}, bit = broadcast(1u);
      for (int64_t i = first; i < std::min(first + kGroup, count); ++i, bit += bit) {
        const auto in_reach = squared_distance(spread(picks[i]), boxes) < most;
        reached = reached | (reinterpret<uint32_t>(in_reach) & bit);
      }
      level.reached[first / kGroup] = reached;
      any = any | reached;
    }
    for_lanes(lane_bits(any != Vec<uint32_t>{}), [&](int lane) {
      Pick* const near = level.picks.data();
      int64_t kept = 0;
      for (int64_t first = 0; first < count; first += kGroup) {
        for_lanes(level.reached[first / kGroup][lane],
                  [&](int i) { near[kept++] = picks[first + i]; });
      }
      const int64_t child = BoxTree::child(id, lane);
      set_lane(most, lane,
               tree_.is_leaf(child) ? add_to_leaf(near, kept, child)
                                    : add(near, kept, child, depth + 1));
    });
    greatest_[id] = most;
    return greatest(most);
  }

  DRIVING_OPS_INLINE Vec<float> add_to_leaf(const Pick* picks, int64_t count, int64_t leaf) {
    const IndexedPoints* points = &tree_.vector(tree_.first_vector(leaf));
    Vec<float>* stored = &nearest_[tree_.first_vector(leaf)];
    Vec<float> nearest[kLeaf], most = broadcast(kUnused);
#pragma GCC unroll 8
    for (int i = 0; i < kLeaf; ++i) nearest[i] = stored[i];
    for (const Pick* pick = picks; pick < picks + count; ++pick) {
      const Points centre = spread(*pick);
#pragma GCC unroll 8
      for (int i = 0; i < kLeaf; ++i)
        nearest[i] = min(squared_distance(points[i], centre), nearest[i]);
    }
#pragma GCC unroll 8
    for (int i = 0; i < kLeaf; ++i) most = max(most, stored[i] = nearest[i]);
    return greatest(most);
  }

  const BoxTree& tree_;
  Buffer<Vec<float>> nearest_;
  Buffer<Vec<float>> greatest_;  // for each node, the greatest distance in each child
  std::vector<Level> levels_;
};

}  // namespace driving_ops
