// knn and three_nn. Each centre descends a tree over the points, nearest box first, and skips the
// boxes that lie beyond its k-th best point so far.
#include <algorithm>
#include <cmath>
#include <vector>

#include "driving_ops/entry.h"
#include "row_parts.h"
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
  // The best entry that each box could hold. Comparing the indices too lets the search skip a
  // crowd of identical points once it has the first few.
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

// Finds the `size` nearest points of each finite centre and calls write(batch, centre, indices,
// shortlist). Before that, clear(batch) is called for each batch entry with a non-finite centre.
template <class Shortlist, class Clear, class Write>
void find_nearest(const Threads& threads, const Tensor& xyz, const Tensor& center_xyz, int64_t size,
                  Clear clear, Write write) {
  const int64_t batches = xyz.size(0), points = xyz.size(1), centres = center_xyz.size(1);
  std::vector<Scene> scenes(batches);
  threads.for_ranges(batches, 2048 / (points + centres), [&](Range range) {
    for (int64_t b = range.begin; b < range.end; ++b) {
      const SpatialOrder order({xyz, b}, centres);
      scenes[b] = {{{xyz, b}, order.indices.data(), order.size, kKnnLeaf},
                   {{center_xyz, b}, points}};
      if (scenes[b].centres.size < centres) clear(b);
    }
  });
  const auto search_part = [&](int64_t b, Range part) {
    const Scene& scene = scenes[b];
    const Cloud cloud(xyz, b), centre_cloud(center_xyz, b);
    Shortlist best(size);
    const Buffer<int32_t> found(size);
    bool found_all = false;
    for (int64_t at = part.begin; at < std::min(part.end, scene.centres.size); ++at) {
      const int32_t column = scene.centres.indices[at];
      const Points centre = centre_cloud.spread(column);
      // The previous centre is close by, and its neighbours bound how far this one's can be.
      const float reach = found_all ? furthest_distance(cloud, found, centre) : kInfinity;
      // With no bound the placeholder is point 0 at infinity. No overflowing distance beats it, and
      // it stays as the padding if the neighbours run out.
      best.fill(reach, reach < kInfinity ? kNoIndex : 0);
      search(scene.points, 0, centre, best);
      found_all = best.worst().distance[0] < kInfinity;
      best.write(found.data());
      write(b, column, found.data(), best);
    }
  };
  threads.for_ranges(batches * centres, 512 / (size + 8),
                     [&](Range range) { for_row_parts(range, centres, search_part); });
}

void knn(const Threads& threads, Tensor xyz, Tensor center_xyz, Tensor result) {
  if (result.numel() == 0) return;
  const int64_t k = result.size(1), centres = result.size(2), size = std::min(k, xyz.size(1));
  int32_t* out = result.result<int32_t>();
  if (size < k) std::fill_n(out, result.numel(), 0);
  if (size == 0) return;
  const auto clear = [=](int64_t b) { std::fill_n(out + b * k * centres, size * centres, 0); };
  const auto write = [=](int64_t b, int64_t centre, const int32_t* found, const auto&) {
    for (int64_t i = 0; i < size; ++i) out[(b * k + i) * centres + centre] = found[i];
  };
  if (size <= SortedShortlist::kLongest) {
    find_nearest<SortedShortlist>(threads, xyz, center_xyz, size, clear, write);
  } else {
    find_nearest<HeapShortlist>(threads, xyz, center_xyz, size, clear, write);
  }
}

void three_nn(const Threads& threads, Tensor target, Tensor source, Tensor distances,
              Tensor indices) {
  if (indices.numel() == 0) return;
  const int64_t per_batch = 3 * target.size(1);
  float* out_distances = distances.result<float>();
  int32_t* out_indices = indices.result<int32_t>();
  const auto clear = [=](int64_t b) {
    std::fill_n(out_distances + b * per_batch, per_batch, kInfinity);
    std::fill_n(out_indices + b * per_batch, per_batch, 0);
  };
  const auto write = [=](int64_t b, int64_t centre, const int32_t* found,
                         const SortedShortlist& best) {
    for (int64_t i = 0, at = b * per_batch + 3 * centre; i < 3; ++i, ++at) {
      out_distances[at] = std::sqrt(best.distance_at(i));
      out_indices[at] = found[i];
    }
  };
  find_nearest<SortedShortlist>(threads, source, target, 3, clear, write);
}

}  // namespace

DRIVING_OPS_ENTRY(knn)
DRIVING_OPS_ENTRY(three_nn)

}  // namespace driving_ops
