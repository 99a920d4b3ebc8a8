// k nearest neighbours: a nearest-first descent that skips boxes beyond the k-th best so far.
#include <algorithm>
#include <vector>

#include "driving_ops/entry.h"
#include "search/box_tree.h"
#include "search/shortlist.h"
#include "search/spatial_order.h"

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

float furthest_distance(const Cloud& cloud, const Buffer<int32_t>& indices, const Points& centre) {
  Vec<float> most{};
  for (int64_t first = 0; first < indices.size(); first += kLanes) {
    const auto points = cloud.read(first, indices.size(), [&](int64_t i) { return indices[i]; });
    most = max(squared_distance(points, centre), most);
  }
  return greatest(most)[0];
}

// One batch entry, ready to be searched.
struct Scene {
  BoxTree points;
  SpatialOrder centres;
};

// Fills the first `size` rows of `out` [k, M] for a range of the scene's centres.
template <class Shortlist>
void search_centres(const Scene& scene, const Cloud& cloud, const Cloud& centres, Range range,
                    int64_t size, int32_t* out) {
  Shortlist best(size);
  const Buffer<int32_t> found(size);
  bool found_all = false;
  for (int64_t at = range.begin; at < range.end; ++at) {
    const int32_t column = scene.centres.indices[at];
    const Points centre = centres.spread(column);
    // The previous centre is close by, and its neighbours bound how far this one's can be.
    const float reach = found_all ? furthest_distance(cloud, found, centre) : kInfinity;
    // Nothing at infinity beats point 0, which so becomes the padding.
    best.fill(reach, reach < kInfinity ? kNoIndex : 0);
    search(scene.points, 0, centre, best);
    found_all = best.worst().distance[0] < kInfinity;
    best.write(found.data());
    for (int64_t i = 0; i < size; ++i) out[i * centres.size() + column] = found[i];
  }
}

void knn(const Threads& threads, Tensor xyz, Tensor center_xyz, Tensor result) {
  if (result.numel() == 0) return;
  const int64_t batches = result.size(0), k = result.size(1), centres = result.size(2);
  const int64_t points = xyz.size(1), size = std::min(k, points);
  int32_t* out = result.result<int32_t>();

  std::vector<Scene> scenes(batches);
  threads.for_ranges(batches, 2048 / (points + centres), [&](Range range) {
    for (int64_t b = range.begin; b < range.end; ++b) {
      const SpatialOrder order({xyz, b}, centres);
      scenes[b] = {{{xyz, b}, order.indices.data(), order.size, kKnnLeaf},
                   {{center_xyz, b}, points}};
      // Non-finite centres are not searched for.
      const int64_t searched_rows = scenes[b].centres.size == centres ? size : 0;
      std::fill(out + (b * k + searched_rows) * centres, out + (b + 1) * k * centres, 0);
    }
  });
  if (size == 0) return;
  const auto search_some = size <= SortedShortlist::kLongest ? search_centres<SortedShortlist>
                                                             : search_centres<HeapShortlist>;
  threads.for_ranges(batches * centres, 512 / (size + 8), [&](Range range) {
    for (int64_t b = range.begin / centres; b * centres < range.end; ++b) {
      const Range mine{std::max<int64_t>(range.begin - b * centres, 0),
                       std::min(range.end - b * centres, scenes[b].centres.size)};
      search_some(scenes[b], {xyz, b}, {center_xyz, b}, mine, size, out + b * k * centres);
    }
  });
}

}  // namespace

DRIVING_OPS_ENTRY(knn)

}  // namespace driving_ops
