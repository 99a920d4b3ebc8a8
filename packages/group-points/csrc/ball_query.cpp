// Ball query. The tree is over the centres, and the points are sieved down it: each box keeps those
// within reach. They stay in index order, so a ball stops at its first `sample_num`, and a box
// whose balls are all full sees no more points.
#include <algorithm>
#include <vector>

#include "driving_ops/entry.h"
#include "search/box_tree.h"
#include "search/spatial_order.h"

namespace driving_ops {
namespace {

constexpr int kBallLeaf = 2;  // vectors of centres

// A list of points in index order, with NaN up to the end of its last vector.
class Candidates {
 public:
  explicit Candidates(int64_t capacity)
      : stride_(ceil_div(capacity, 2 * kLanes) * 2 * kLanes + 2 * kLanes),
        axes_(3 * stride_),
        indices_(stride_) {}

  int64_t size() const { return size_; }

  void read(const Cloud& cloud, Range range) {
    const View to = view();
    size_ = range.size();
    for (int64_t at = 0; at < size_; at += kLanes) {
      const auto points = cloud.read(range.begin + at, range.end, [](int64_t i) { return i; });
      for (int axis = 0; axis < 3; ++axis) store(to.axes[axis] + at, points.axes[axis]);
      store(to.indices + at, points.index);
    }
  }

  // Becomes the points of `source` whose squared distance to `box` is at most `reach`.
  void sieve(const Candidates& source, const Boxes box, const Vec<float> reach) {
    const View from = source.view(), to = view();
    int64_t kept = 0;
    for (int64_t at = 0, end = source.size_; at < end; at += kLanes) {
      const IndexedPoints points = from[at];
      const unsigned near = lane_bits(squared_distance(points, box) <= reach);
      for (int axis = 0; axis < 3; ++axis)
        store_packed(to.axes[axis] + kept, points.axes[axis], near);
      store_packed(to.indices + kept, points.index, near);
      kept += __builtin_popcount(near);
    }
    for (int axis = 0; axis < 3; ++axis) store(to.axes[axis] + kept, broadcast(kNaN));
    size_ = kept;
  }

  struct View {
    float* axes[3];
    int32_t* indices;
    IndexedPoints operator[](int64_t at) const {
      return {{{load(axes[0] + at), load(axes[1] + at), load(axes[2] + at)}}, load(indices + at)};
    }
  };
  View view() const { return {{&axes_[0], &axes_[stride_], &axes_[2 * stride_]}, indices_.data()}; }

 private:
  int64_t stride_, size_ = 0;
  Buffer<float> axes_;
  Buffer<int32_t> indices_;
};

struct Balls {
  float inner, outer;  // squared radii
  int64_t samples;
  int32_t* rows;  // [M, samples]
};

// Fills the rows of the centres in one tree.
class BallSearch {
 public:
  BallSearch(const BoxTree& centres, const Balls& balls)
      : tree_(centres),
        balls_(balls),
        found_(centres.vector_count() * kLanes, 0),
        open_(centres.node_count()) {
    for (int64_t id = 0; id < open_.size(); ++id) {
      open_[id] = lane_bits(centres.node(id).lowest_index != broadcast(kNoIndex));
    }
  }

  void run(const Cloud& cloud) {
    // Chunks double in size, so that dense clouds end early and sparse ones take few descents.
    const int64_t longest = std::min(cloud.size(), std::max<int64_t>(1 << 14, 4 * found_.size()));
    for (int64_t id = 0; !tree_.is_leaf(id); id = BoxTree::child(id, 0)) {
      lists_.emplace_back(longest);
    }
    lists_.emplace_back(longest);
    hits_ = Buffer<int32_t>(longest + kLanes);
    int64_t length = std::max<int64_t>(2048, found_.size());
    for (int64_t begin = 0; begin < cloud.size() && open_[0]; begin += length, length *= 2) {
      length = std::min({length, longest, cloud.size() - begin});
      lists_[0].read(cloud, {begin, begin + length});
      descend(0, 0);
    }
    pad();
  }

 private:
  // These two return whether a ball below still has room.
  bool descend(int64_t id, int depth) {
    const Boxes& boxes = tree_.node(id).boxes;
    Candidates& near = lists_[depth + 1];
    for_lanes(open_[id], [&](int lane) {
      near.sieve(lists_[depth], {spread(boxes.low, lane), spread(boxes.high, lane)},
                 broadcast(balls_.outer));
      if (near.size() == 0) return;
      const int64_t child = BoxTree::child(id, lane);
      const bool open = tree_.is_leaf(child) ? fill_leaf(child, near) : descend(child, depth + 1);
      if (!open) open_[id] &= ~(1 << lane);
    });
    return open_[id] != 0;
  }

  bool fill_leaf(int64_t leaf, const Candidates& near) {
    bool open = false;
    const int64_t first = tree_.first_vector(leaf) * kLanes;
    for (int64_t ball = first; ball < first + kBallLeaf * kLanes; ++ball) {
      int32_t* row = row_of(ball);
      const int64_t room = balls_.samples - found_[ball];
      if (!row || room == 0) continue;
      const int64_t hits = collect(spread(tree_.vector(ball / kLanes), ball % kLanes), near, room);
      std::copy_n(hits_.data(), hits, row + found_[ball]);
      found_[ball] += hits;
      open |= hits < room;
    }
    return open;
  }

  // Puts the first points of a ball, at most `room`, in hits_.
  int64_t collect(const Points centre, const Candidates& near, int64_t room) const {
    const auto inner = broadcast(balls_.inner), outer = broadcast(balls_.outer);
    const Candidates::View from = near.view();
    int32_t* hits = hits_.data();
    int64_t count = 0;
    for (int64_t at = 0, end = near.size(); at < end && count < room; at += kLanes) {
      const IndexedPoints points = from[at];
      const auto distance = squared_distance(points, centre);
      const unsigned inside =
          lane_bits(((distance >= inner) & (distance < outer)) | (distance == Vec<float>{}));
      store_packed(hits + count, points.index, inside);
      count += __builtin_popcount(inside);
    }
    return std::min(count, room);
  }

  void pad() const {
    for (int64_t ball = 0; ball < found_.size(); ++ball) {
      int32_t* row = row_of(ball);
      if (row) std::fill(row + found_[ball], row + balls_.samples, found_[ball] > 0 ? row[0] : 0);
    }
  }

  // Null for an unused lane.
  int32_t* row_of(int64_t ball) const {
    const int32_t centre = tree_.vector(ball / kLanes).index[ball % kLanes];
    return centre == kNoIndex ? nullptr : balls_.rows + centre * balls_.samples;
  }

  const BoxTree& tree_;
  const Balls balls_;
  Buffer<int32_t> found_;
  Buffer<uint8_t> open_;           // for each node, the lanes that hold a ball with room
  std::vector<Candidates> lists_;  // one for each depth
  Buffer<int32_t> hits_;
};

void ball_query(const Threads& threads, double min_radius, double max_radius, Tensor xyz,
                Tensor center_xyz, Tensor result) {
  if (result.numel() == 0) return;
  const int64_t batches = result.size(0), centres = result.size(1), samples = result.size(2);
  int32_t* rows = result.result<int32_t>();
  const auto squared = [](float radius) { return radius * radius; };
  const bool small = batches * (xyz.size(1) + 16 * centres) < 1 << 12;
  const Threads team = small ? kAlone : threads;

  std::vector<SpatialOrder> orders(batches);
  team.run(batches, [&](int64_t b) {
    orders[b] = SpatialOrder({center_xyz, b}, xyz.size(1) / kLanes);
    // Non-finite centres are in no tree.
    if (orders[b].size < centres) std::fill_n(rows + b * centres * samples, centres * samples, 0);
  });
  const int64_t parts = ceil_div(team.parts(batches * centres, 64, 2), batches);
  team.run(batches * parts, [&](int64_t task) {
    const int64_t b = task / parts;
    const Range mine = even_part(orders[b].size, parts, task % parts);
    const BoxTree tree({center_xyz, b}, &orders[b].indices[mine.begin], mine.size(), kBallLeaf);
    const Balls balls{squared(min_radius), squared(max_radius), samples,
                      rows + b * centres * samples};
    BallSearch(tree, balls).run({xyz, b});
  });
}

}  // namespace

DRIVING_OPS_ENTRY(ball_query)

}  // namespace driving_ops
