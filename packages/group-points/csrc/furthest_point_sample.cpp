// Furthest point sampling. Each box knows its point that is furthest from all picks; a new pick
// that is further still from the box changes nothing inside it.
#include <algorithm>

#include "driving_ops/entry.h"
#include "search/box_tree.h"
#include "search/spatial_order.h"

namespace driving_ops {
namespace {

constexpr int kSamplingLeaf = 8;  // vectors of points
// Below every distance, so that unused lanes are never picked or searched.
constexpr float kUnused = -1;

struct Furthest {
  Vec<float> distance;
  Vec<int32_t> index;
};

class Sampler {
 public:
  explicit Sampler(const BoxTree& tree)
      : tree_(tree), nearest_(tree.vector_count()), children_(tree.node_count()) {
    const auto unreached = [](Vec<int32_t> index) {
      return select(index == broadcast(kNoIndex), broadcast(kUnused), broadcast(kInfinity));
    };
    for (int64_t i = 0; i < nearest_.size(); ++i) nearest_[i] = unreached(tree.vector(i).index);
    for (int64_t id = 0; id < children_.size(); ++id) {
      children_[id] = {unreached(tree.node(id).lowest_index), tree.node(id).lowest_index};
    }
  }

  // Counts `pick` in, and returns the point of node `id` that is now furthest, in every lane.
  Furthest add(const Points& pick, int64_t id = 0) {
    Furthest children = children_[id];
    const auto affected = squared_distance(pick, tree_.node(id).boxes) < children.distance;
    for_lanes(lane_bits(affected), [&](int lane) {
      const int64_t child = BoxTree::child(id, lane);
      const Furthest found = tree_.is_leaf(child) ? add_to_leaf(pick, child) : add(pick, child);
      set_lane(children.distance, lane, found.distance);
      set_lane(children.index, lane, found.index);
    });
    children_[id] = children;
    const auto most = greatest(children.distance);
    return {most, least(select(children.distance == most, children.index, broadcast(kNoIndex)))};
  }

 private:
  DRIVING_OPS_INLINE Furthest add_to_leaf(const Points& pick, int64_t leaf) {
    const IndexedPoints* points = &tree_.vector(tree_.first_vector(leaf));
    Vec<float>* nearest = &nearest_[tree_.first_vector(leaf)];
    auto most = broadcast(kUnused);
#pragma GCC unroll 8
    for (int i = 0; i < kSamplingLeaf; ++i) {
      nearest[i] = min(squared_distance(points[i], pick), nearest[i]);
      most = max(most, nearest[i]);
    }
    most = greatest(most);
    auto index = broadcast(kNoIndex);
#pragma GCC unroll 8
    for (int i = 0; i < kSamplingLeaf; ++i) {
      index = min(index, points[i].index | ((nearest[i] != most) & broadcast(kNoIndex)));
    }
    return {most, least(index)};
  }

  const BoxTree& tree_;
  Buffer<Vec<float>> nearest_;  // each point's squared distance to its nearest pick
  Buffer<Furthest> children_;
};

void sample(const Cloud& cloud, int32_t* picks, int64_t count) {
  std::fill_n(picks, count, 0);
  const SpatialOrder order(cloud, count);
  if (order.size == 0) return;
  const BoxTree tree(cloud, order.indices.data(), order.size, kSamplingLeaf);
  Sampler sampler(tree);
  for (int64_t i = 1; i < count; ++i) {
    const Furthest next = sampler.add(cloud.spread(picks[i - 1]));
    if (next.distance[0] == 0) return;
    picks[i] = next.index[0];
  }
}

void furthest_point_sample(const Threads& threads, Tensor xyz, Tensor result) {
  if (result.numel() == 0) return;
  int32_t* picks = result.result<int32_t>();
  const int64_t count = result.size(1);
  threads.for_ranges(xyz.size(0), 1024 / (xyz.size(1) + count), [&](Range batches) {
    for (int64_t b = batches.begin; b < batches.end; ++b)
      sample({xyz, b}, picks + b * count, count);
  });
}

}  // namespace

DRIVING_OPS_ENTRY(furthest_point_sample)

}  // namespace driving_ops
