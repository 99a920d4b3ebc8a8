// k nearest neighbours: a nearest-first descent that skips boxes beyond the k-th best so far.
#include <algorithm>
#include <vector>

#include "box_tree.h"
#include "driving_ops/entry.h"
#include "shortlist.h"
#include "spatial_order.h"

namespace driving_ops {
namespace {

constexpr int kKnnLeaf = 4;  // vectors of points

template <class Shortlist>
void search_leaf(const IndexedPoints* leaf, const Points& centre, Shortlist& best) {
  const Entries worst = best.worst();
  float distances[kKnnLeaf * kLanes];
  unsigned hopeful = 0;
  for (int i = 0; i < kKnnLeaf; ++i) {
    const auto distance = squared_distance(leaf[i], centre);
    store(distances + i * kLanes, distance);
    hopeful |= lane_bits(beats({distance, leaf[i].index}, worst)) << i * kLanes;
  }
  for_lanes(hopeful,
            [&](unsigned at) { best.offer(distances[at], leaf[at / kLanes].index[at % kLanes]); });
}

template <class Shortlist>
void search(const BoxTree& tree, int64_t id, const Points& centre, Shortlist& best) {
  // No point in a box beats this, so a crowd of equal points is skipped too.
  const Entries bounds{squared_distance(centre, tree.node(id).boxes), tree.node(id).lowest_index};
  for (auto left = beats(bounds, best.worst()); lane_bits(left) != 0;) {
    const auto gap = select(left, bounds.distance, broadcast(kInfinity));
    const int lane = __builtin_ctz(lane_bits(gap == least(gap)));
    const int64_t child = BoxTree::child(id, lane);
    if (tree.is_leaf(child)) {
      search_leaf(&tree.vector(tree.first_vector(child)), centre, best);
    } else {
      search(tree, child, centre, best);
    }
    left = left & (lane_numbers() != broadcast(lane)) & beats(bounds, best.worst());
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
      trees[b] = BoxTree({xyz, b}, order.indices.data(), order.size, kKnnLeaf);
      std::fill_n(out + (b * k + listed) * centres, (k - listed) * centres, 0);
    }
  });
  if (listed == 0) return;
  threads.for_ranges(batches * centres, 512 / (listed + 8), [&](Range range) {
    const auto search_all = [&](auto&& best) {
      for (int64_t query = range.begin; query < range.end; ++query) {
        const int64_t b = query / centres, centre = query % centres;
        best.clear();
        search(trees[b], 0, Cloud(center_xyz, b).spread(centre), best);
        best.write(out + b * k * centres + centre, centres);
      }
    };
    listed <= SortedShortlist::kLongest ? search_all(SortedShortlist(listed))
                                        : search_all(HeapShortlist(listed));
  });
}

}  // namespace

DRIVING_OPS_ENTRY(knn)

}  // namespace driving_ops
