// Ball query. The tree is built over the centres, not the points. On the way down, each box keeps
// those of its parent's points that are within reach. They stay in index order, so a ball can stop
// at its first `sample_num`.
#include <algorithm>
#include <deque>
#include <vector>

#include "driving_ops/entry.h"
#include "search/box_tree.h"
#include "search/candidates.h"
#include "search/spatial_order.h"
#include "stacked_clouds.h"

namespace driving_ops {
namespace {

constexpr int kBallLeaf = 2;             // vectors of centres
constexpr int64_t kRoomyList = 1 << 13;  // points

struct Balls {
  Shell shell;
  int64_t samples;
  int32_t empty_mark;  // the first entry of an empty ball; the others are 0

  void write_empty(int32_t* row) const {
    std::fill_n(row, samples, 0);
    row[0] = empty_mark;
  }
};

// One cloud, its centres and their rows of the result.
struct BallQuery {
  Cloud points, centres;
  int32_t* rows;
};

// Fills the rows of the centres in one tree.
class BallSearch {
 public:
  BallSearch(const BoxTree& centres, const BallQuery& query, const Balls& balls)
      : tree_(centres),
        balls_(balls),
        rows_(query.rows),
        hits_(std::min(balls.samples, query.points.size()) + kLanes) {
    // A guess at each list's length: the root's children share the points, with some overlap, and
    // lists shrink on the way down. A list that needs more room grows.
    const int64_t shares = __builtin_popcount(tree_.occupied(0)), points = query.points.size();
    int64_t capacity = std::min(points, std::max(kRoomyList, 3 * points / (2 * shares)));
    for (int64_t id = 0; !tree_.is_leaf(id); id = BoxTree::child(id, 0)) {
      lists_.emplace_back(query.points, id == 0 ? nullptr : &lists_.back(), balls.shell, capacity);
      if (capacity > kRoomyList) capacity /= 2;
    }
  }

  void fill_rows(int64_t id = 0, int depth = 0) {
    const BoxTree::Node& node = tree_.node(id);
    Candidates& near = lists_[depth];
    for_lanes(tree_.occupied(id), [&](int lane) {
      near.restart({spread(node.boxes.low, lane), spread(node.boxes.high, lane)});
      const int64_t child = BoxTree::child(id, lane);
      tree_.is_leaf(child) ? fill_leaf(child, near) : fill_rows(child, depth + 1);
    });
  }

 private:
  void fill_leaf(int64_t leaf, Candidates& near) {
    const auto for_each_ball = [&](auto body) {
      for (int i = 0; i < kBallLeaf; ++i) {
        const IndexedPoints& centres = tree_.vector(tree_.first_vector(leaf) + i);
        for_lanes(lane_bits(centres.index != broadcast(kNoIndex)), [&](int lane) {
          body(spread(centres, lane), rows_ + centres.index[lane] * balls_.samples);
        });
      }
    };
    // The rows of neighbouring centres are scattered over the result, so they are fetched early.
    for_each_ball([&](const Points&, int32_t* row) __attribute__((always_inline)) {
      prefetch(row, balls_.samples * sizeof(int32_t));
    });
    for_each_ball([&](const Points& centre, int32_t* row) {
      const int64_t count = collect(centre, near);
      if (count == 0) return balls_.write_empty(row);
      const int32_t* hits = hits_.data();
      const auto padding = broadcast(hits[0]);
      for (int64_t at = 0, end = balls_.samples; at < end; at += kLanes) {
        const auto found = lane_numbers() < broadcast<int32_t>(count - at);
        store_first(row + at, select(found, load(hits + std::min(at, count)), padding),
                    std::min<int64_t>(end - at, kLanes));
      }
    });
  }

  // Puts a ball's first points in hits_, and returns how many of them its row takes.
  DRIVING_OPS_INLINE int64_t collect(const Points centre, Candidates& near) const {
    const Shell shell = balls_.shell;
    const int64_t wanted = balls_.samples;
    int32_t* hits = hits_.data();
    int64_t count = 0;
    for (int64_t tested = 0; count < wanted && near.has_more_than(tested);) {
      const PointList::View from = near.points().view();
      const int64_t end = near.points().size();
      for (int64_t at = tested; at < end && count < wanted; at += kLanes) {
        const IndexedPoints points = from[at];
        const auto distance = squared_distance(points, centre);
        const unsigned inside = lane_bits(shell.meets(distance, distance));
        store_packed(hits + count, points.index, inside);
        count += __builtin_popcount(inside);
      }
      tested = end;
    }
    return std::min(count, wanted);
  }

  const BoxTree& tree_;
  const Balls balls_;
  int32_t* rows_;
  std::deque<Candidates> lists_;  // one for each depth; each points to the one before
  Buffer<int32_t> hits_;
};

void answer(const Threads& threads, const std::vector<BallQuery>& queries, const Balls& balls) {
  int64_t points = 0, centres = 0;
  for (const BallQuery& query : queries) {
    points += query.points.size();
    centres += query.centres.size();
  }
  const Threads team = points + 16 * centres < 1 << 12 ? kAlone : threads;

  std::vector<SpatialOrder> orders(queries.size());
  team.run(queries.size(), [&](int64_t cloud) {
    const BallQuery& query = queries[cloud];
    orders[cloud] = SpatialOrder(query.centres, query.points.size() / kLanes);
    if (orders[cloud].size == query.centres.size()) return;
    // The search leaves out non-finite centres, whose balls are empty.
    for (int64_t i = 0; i < query.centres.size(); ++i) {
      balls.write_empty(query.rows + i * balls.samples);
    }
  });

  // A task takes a stretch of one cloud's ordered centres.
  std::vector<std::pair<int64_t, Range>> tasks;
  const int64_t longest = ceil_div(centres, team.parts(centres, 64, 2));
  for (size_t cloud = 0; cloud < queries.size(); ++cloud) {
    const int64_t size = orders[cloud].size, parts = ceil_div(size, longest);
    for (int64_t part = 0; part < parts; ++part) {
      tasks.emplace_back(cloud, even_part(size, parts, part));
    }
  }
  team.run(tasks.size(), [&](int64_t task) {
    const auto [cloud, mine] = tasks[task];
    const int32_t* order = &orders[cloud].indices[mine.begin];
    const BoxTree tree(queries[cloud].centres, order, mine.size(), kBallLeaf);
    BallSearch(tree, queries[cloud], balls).fill_rows();
  });
}

void ball_query(const Threads& threads, double min_radius, double max_radius, Tensor xyz,
                Tensor center_xyz, Tensor result) {
  if (result.numel() == 0) return;
  const int64_t centres = result.size(1), samples = result.size(2);
  int32_t* rows = result.result<int32_t>();
  std::vector<BallQuery> queries;
  for (int64_t b = 0; b < result.size(0); ++b) {
    queries.push_back({{xyz, b}, {center_xyz, b}, rows + b * centres * samples});
  }
  answer(threads, queries, {Shell::between(min_radius, max_radius), samples, 0});
}

void stacked_ball_query(const Threads& threads, double min_radius, double max_radius, Tensor xyz,
                        Tensor center_xyz, Tensor xyz_batch_cnt, Tensor center_xyz_batch_cnt,
                        Tensor result) {
  const StackedClouds points("xyz_batch_cnt", xyz_batch_cnt, xyz.size(0));
  const StackedClouds centres("center_xyz_batch_cnt", center_xyz_batch_cnt, center_xyz.size(0));
  if (result.numel() == 0) return;
  const int64_t samples = result.size(1);
  int32_t* rows = result.result<int32_t>();
  std::vector<BallQuery> queries;
  for (int64_t b = 0; b < points.size(); ++b) {
    const Range mine = centres.rows(b);
    queries.push_back({{xyz, points.rows(b)}, {center_xyz, mine}, rows + mine.begin * samples});
  }
  answer(threads, queries, {Shell::between(min_radius, max_radius), samples, -1});
}

}  // namespace

DRIVING_OPS_ENTRY(ball_query)
DRIVING_OPS_ENTRY(stacked_ball_query)

}  // namespace driving_ops
