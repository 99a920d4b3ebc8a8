// k nearest neighbours: a nearest-first descent that skips boxes beyond the k-th best so far.
#include <algorithm>
#include <vector>

#include "box_tree.h"
#include "driving_ops/entry.h"
#include "spatial_order.h"

namespace driving_ops {
namespace {

constexpr int kLeafVectors = 4;

// The best points so far, by squared distance and then index.
class Shortlist {
 public:
  explicit Shortlist(int64_t capacity) : keys_(capacity) {}

  // Until it is displaced, an entry is point 0 at infinity. No such point beats it.
  void clear() { std::fill_n(keys_.data(), keys_.size(), key_of(kInfinity, 0)); }

  DRIVING_OPS_INLINE Mask<float> admits(Vec<float> distance, Vec<int32_t> index) const {
    const auto worst = broadcast(bit_cast<float>(static_cast<uint32_t>(keys_[0] >> 32)));
    const auto earlier = index < broadcast(static_cast<int32_t>(keys_[0]));
    return (distance < worst) | ((distance == worst) & earlier);
  }

  // The worst entry is first: a short list is kept sorted, and a long one as a heap.
  DRIVING_OPS_INLINE void offer(float distance, int32_t index) {
    const uint64_t key = key_of(distance, index);
    uint64_t* keys = keys_.data();
    const int64_t size = keys_.size();
    if (key >= keys[0]) return;
    int64_t hole = 0;
    if (size <= kLongestSorted) {
      for (; hole + 1 < size && keys[hole + 1] > key; ++hole) keys[hole] = keys[hole + 1];
    } else {
      for (int64_t child; (child = 2 * hole + 1) < size; hole = child) {
        child += child + 1 < size && keys[child + 1] > keys[child];
        if (keys[child] <= key) break;
        keys[hole] = keys[child];
      }
    }
    keys[hole] = key;
  }

  // Writes the indices, nearest first.
  void write(int32_t* to, int64_t stride) {
    const int64_t size = keys_.size();
    if (size > kLongestSorted) std::sort(&keys_[0], &keys_[size], std::greater<>());
    for (int64_t i = 0; i < size; ++i) to[i * stride] = static_cast<int32_t>(keys_[size - 1 - i]);
  }

 private:
  static constexpr int64_t kLongestSorted = 128;

  // Floats that are not negative sort like their bits.
  static uint64_t key_of(float distance, int32_t index) {
    return uint64_t{bit_cast<uint32_t>(distance)} << 32 | index;
  }

  Buffer<uint64_t> keys_;
};

void search_leaf(const IndexedPoints* leaf, const Points& centre, Shortlist& best) {
  for (const IndexedPoints* points = leaf; points < leaf + kLeafVectors; ++points) {
    const auto distance = squared_distance(*points, centre);
    for_lanes(lane_bits(best.admits(distance, points->index)),
              [&](int lane) { best.offer(distance[lane], points->index[lane]); });
  }
}

void search(const BoxTree& tree, int64_t id, const Points& centre, Shortlist& best) {
  const BoxTree::Node& node = tree.node(id);
  const auto gap = squared_distance(centre, node.boxes);
  for (auto left = best.admits(gap, node.lowest_index); lane_bits(left) != 0;) {
    const auto waiting = select(left, gap, broadcast(kInfinity));
    const int lane = __builtin_ctz(lane_bits(waiting == least(waiting)));
    const int64_t child = BoxTree::child(id, lane);
    if (tree.is_leaf(child)) {
      search_leaf(&tree.vector(tree.first_vector(child)), centre, best);
    } else {
      search(tree, child, centre, best);
    }
    left = left & (lane_numbers() != broadcast(lane)) & best.admits(gap, node.lowest_index);
  }
}

void knn(const Threads& threads, Tensor xyz, Tensor center_xyz, Tensor result) {
  if (result.numel() == 0) return;
  const int64_t batches = result.size(0), k = result.size(1), centres = result.size(2);
  const int64_t points = xyz.size(1), listed = std::min(k, points);
  int32_t* out = result.result<int32_t>();

  std::vector<BoxTree> trees(batches);
  threads.for_ranges(batches, 2048 / (points + 1), [&](Range range) {
    for (int64_t b = range.begin; b < range.end; ++b) {
      const SpatialOrder order({xyz, b}, centres);
      trees[b] = BoxTree({xyz, b}, order.indices.data(), order.size, kLeafVectors);
      std::fill_n(out + (b * k + listed) * centres, (k - listed) * centres, 0);
    }
  });
  if (listed == 0) return;
  threads.for_ranges(batches * centres, 512 / (listed + 8), [&](Range range) {
    Shortlist best(listed);
    for (int64_t query = range.begin; query < range.end; ++query) {
      const int64_t b = query / centres, centre = query % centres;
      best.clear();
      search(trees[b], 0, Cloud(center_xyz, b).spread(centre), best);
      best.write(out + b * k * centres + centre, centres);
    }
  });
}

}  // namespace

DRIVING_OPS_ENTRY(knn)

}  // namespace driving_ops
