// Furthest point sampling, one pick at a time.
#pragma once

#include <cstdint>
#include <utility>

#include "../search/box_tree.h"

namespace driving_ops {

// The distance in a lane that holds no point. It is below any real one, so it is never picked.
constexpr float kUnused = -1;

// A point and its squared distance to the nearest pick.
struct Furthest {
  Vec<float> distance;
  Vec<int32_t> index;
};

// Each box of the tree remembers its point that is furthest from the picks, and that distance. A
// new pick at least so far from the box cannot change anything in it, so the box is skipped.
class Sampler {
 public:
  static constexpr int kLeaf = 4;  // vectors of points

  // `nearest` has each point's squared distance to the picks made so far, laid out as in the tree.
  Sampler(const Cloud& cloud, const BoxTree& tree, Buffer<Vec<float>> nearest)
      : cloud_(cloud),
        tree_(tree),
        nearest_(std::move(nearest)),
        children_(tree.node_count(), {broadcast(kUnused), broadcast(kNoIndex)}) {
    const auto occupied = [&](int64_t id) { return tree_.occupied(id); };
    furthest_ = update(0, occupied, [](const Points&, Vec<float> distance) { return distance; });
  }

  // The next pick and its distance, repeated in every lane.
  const Furthest& furthest() const { return furthest_; }

  void add(int32_t index) {
    const Points pick = cloud_.spread(index);
    const auto in_reach = [&](int64_t id) {
      return lane_bits(squared_distance(pick, tree_.node(id).boxes) < children_[id].distance);
    };
    furthest_ = update(0, in_reach, [&](const Points& points, Vec<float> distance) {
      return min(squared_distance(points, pick), distance);
    });
  }

 private:
  // Applies `lower` to the distances in the children that chosen(id) gives as bits, and returns the
  // furthest point of node `id`.
  template <class Chosen, class Lower>
  Furthest update(int64_t id, const Chosen& chosen, const Lower& lower) {
    Furthest children = children_[id];
    for_lanes(chosen(id), [&](int lane) {
      const int64_t child = BoxTree::child(id, lane);
      const Furthest found =
          tree_.is_leaf(child) ? update_leaf(child, lower) : update(child, chosen, lower);
      set_lane(children.distance, lane, found.distance);
      set_lane(children.index, lane, found.index);
    });
    children_[id] = children;
    const auto most = greatest(children.distance);
    const auto index =
        least(select(children.distance == most, children.index, broadcast(kNoIndex)));
    cloud_.prefetch(index[0]);  // it is likely to be picked soon
    return {most, index};
  }

  template <class Lower>
  DRIVING_OPS_INLINE Furthest update_leaf(int64_t leaf, const Lower& lower) {
    const IndexedPoints* points = &tree_.vector(tree_.first_vector(leaf));
    Vec<float>* nearest = &nearest_[tree_.first_vector(leaf)];
    auto most = broadcast(kUnused);
#pragma GCC unroll 8
    for (int i = 0; i < kLeaf; ++i) {
      nearest[i] = lower(points[i], nearest[i]);
      most = max(most, nearest[i]);
    }
    most = greatest(most);
    auto index = broadcast(kNoIndex);
#pragma GCC unroll 8
    for (int i = 0; i < kLeaf; ++i) {
      index = min(index, points[i].index | ((nearest[i] != most) & broadcast(kNoIndex)));
    }
    return {most, least(index)};
  }

  const Cloud cloud_;
  const BoxTree& tree_;
  Buffer<Vec<float>> nearest_;
  Buffer<Furthest> children_;  // for each node, the furthest point of each child
  Furthest furthest_;
};

}  // namespace driving_ops
