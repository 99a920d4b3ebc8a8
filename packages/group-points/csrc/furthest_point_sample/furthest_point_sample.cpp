// Furthest point sampling.
//
// One pick at a time jumps all over the cloud, which is slow once that outgrows the cache. So a
// large cloud is sampled in rounds. A round sets a bar, and samples among the few points that are
// further than it from the picks, until none is. The others could not have won meanwhile, because
// distances only fall. One sweep then updates them for all of the round's picks.
#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "../search/spatial_order.h"
#include "driving_ops/entry.h"
#include "pick_distances.h"
#include "sampler.h"

namespace driving_ops {
namespace {

constexpr int64_t kMostWithoutRounds = 1 << 12;  // points
// The bar as a share of the greatest squared distance. A lower one makes fewer and larger rounds.
constexpr float kBarHeight = 0.75f;

// Adds to the `made` picks until there are `count` or no point is further than `bar` from them.
// Returns how many there are then.
int64_t pick_above(float bar, Sampler& sampler, int32_t* picks, int64_t made, int64_t count) {
  while (made < count && sampler.furthest().distance[0] > bar) {
    picks[made] = sampler.furthest().index[0];
    sampler.add(picks[made++]);
  }
  return made;
}

// The points at `size` places of `all`, as a tree of their own.
[[gnu::noinline]] BoxTree subtree(const BoxTree& all, const int32_t* places, int64_t size) {
  return BoxTree(size, Sampler::kLeaf, [&](int64_t first) {
    const auto gather = [&](auto unused, auto member) __attribute__((always_inline)) {
      return from_lanes<decltype(unused)>([&](int lane) __attribute__((always_inline)) {
        if (first + lane >= size) return unused;
        const uint32_t place = places[first + lane];
        return member(all.vector(place / kLanes))[place % kLanes];
      });
    };
    IndexedPoints points;
    for (int axis = 0; axis < 3; ++axis) {
      points.axes[axis] =
          gather(kNaN, [=](const Points& from) -> auto& { return from.axes[axis]; });
    }
    points.index = gather(kNoIndex, [](const IndexedPoints& from) -> auto& { return from.index; });
    return points;
  });
}

void sample_in_rounds(const Cloud& cloud, SpatialOrder order, int32_t* picks, int64_t count) {
  const BoxTree tree(cloud, order.indices.data(), order.size, PickDistances::kLeaf);
  PickDistances distances(tree);
  // The tree no longer needs the order, and fresh memory is slow to touch.
  const Buffer<int32_t> places = std::move(order.indices);
  std::vector<PickDistances::Pick> latest;
  for (int64_t added = 0, made = 1; added < made && made < count;) {
    for (latest.clear(); added < made; ++added) {
      const int32_t pick = picks[added];
      latest.push_back({cloud.at(pick, 0), cloud.at(pick, 1), cloud.at(pick, 2)});
    }
    // Scaling may leave an infinite or denormal distance as it is, and the furthest point must
    // clear the bar, so it is set one float lower.
    const float bar = std::nextafter(kBarHeight * distances.add(latest), 0.0f);
    const int64_t size = distances.list_above(bar, places.data()) - places.data();
    const BoxTree contenders = subtree(tree, places.data(), size);
    Buffer<Vec<float>> nearest(contenders.vector_count());
    for (int64_t i = 0; i < nearest.size(); ++i) {
      nearest[i] = from_lanes<float>([&](int lane) {
        return i * kLanes + lane < size ? distances.at(places[i * kLanes + lane]) : kUnused;
      });
    }
    Sampler sampler(cloud, contenders, std::move(nearest));
    made = pick_above(bar, sampler, picks, made, count);
  }
}

// The index of the first finite point, or 0 if there is none.
int32_t first_finite(const Cloud& cloud) {
  for (int64_t point = 0; point < cloud.size(); ++point) {
    const auto finite = [&](int axis) { return std::isfinite(cloud.at(point, axis)); };
    if (finite(0) && finite(1) && finite(2)) return point;
  }
  return 0;
}

void sample(const Cloud& cloud, int32_t* picks, int64_t count) {
  // The first pick is also what remains once the points run out.
  std::fill_n(picks, count, first_finite(cloud));
  SpatialOrder order(cloud, count);
  if (order.size == 0) return;
  if (order.size > kMostWithoutRounds)
    return sample_in_rounds(cloud, std::move(order), picks, count);
  const BoxTree tree(cloud, order.indices.data(), order.size, Sampler::kLeaf);
  Sampler sampler(cloud, tree, unreached_distances(tree));
  sampler.add(picks[0]);
  pick_above(0, sampler, picks, 1, count);
}

void furthest_point_sample(const Threads& threads, Tensor xyz, Tensor result) {
  if (result.numel() == 0) return;
  int32_t* picks = result.result<int32_t>();
  const int64_t count = result.size(1);
  threads.for_ranges(xyz.size(0), 1024 / (xyz.size(1) + count), [&](Range batches) {
    for (int64_t b = batches.begin; b < batches.end; ++b) {
      sample({xyz, b}, picks + b * count, count);
    }
  });
}

}  // namespace

DRIVING_OPS_ENTRY(furthest_point_sample)

}  // namespace driving_ops
