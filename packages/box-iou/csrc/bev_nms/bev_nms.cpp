// Greedy suppression in rounds. A round takes the best boxes still open and settles them among
// themselves. Those that it keeps then remove their neighbours, each thread in its own part of the
// scene.
#include <algorithm>
#include <cstdint>
#include <optional>

#include "driving_ops/entry.h"
#include "orders.h"
#include "tree.h"

namespace driving_ops {
namespace {

constexpr int kRound = Pairs::kFull;
constexpr Measure kIou{1, 1, 0, 0};

// The share of their bounds by which two boxes must meet to have an IoU above `threshold`.
//
// At most (1 - s) / 2 of a box lies beyond s times its reach in any direction. If bounds scaled by
// s are apart, the intersection is thus at most that share of both areas together, and the IoU at
// most (1 - s) / (1 + s).
double bounds_scale(double threshold) {
  if (threshold >= 1) return -1;  // no IoU is higher, and bounds turned inside out never meet
  const double with_rounding = threshold - 1e-3;
  return (1 - with_rounding) / (1 + with_rounding);
}

// Boxes are numbered by their position in the order of place.
template <class T>
class Suppression {
 public:
  Suppression(const Threads& threads, const BoxRows<T>& rows, const PlaceOrder& order,
              double threshold)
      : threads_(threads),
        threshold_(std::min(threshold, 1.0)),
        boxes_(ceil_div(rows.count, kLanes) * kLanes),
        is_removed_(rows.count, false),
        tree_(read_boxes(rows, order, bounds_scale(threshold))) {}

  bool is_removed(int64_t box) const { return is_removed_[box]; }

  // Takes up to kRound open boxes, best first, and removes those that an earlier kept one overlaps.
  void settle(const int32_t* round, int count) {
    Box<T> boxes[kRound];
    GroupedBounds bounds[kRound / kLanes];
    const int vectors = ceil_div(count, kLanes);
    bounds[vectors - 1] = {};
    for (int i = count; i < vectors * kLanes; ++i) bounds[i / kLanes].clear(i % kLanes);
    for (int i = 0; i < count; ++i) {
      boxes[i] = boxes_[round[i]];
      bounds[i / kLanes].set(i % kLanes, tree_.extent(round[i]));
      tree_.drop(round[i]);
    }
    Pairs pairs;
    const auto work_off = [&] {
      measure_pairs(pairs, boxes, boxes, kIou, false, [&](int better, int worse, T iou) {
        if (iou > threshold_ && !is_removed_[round[better]]) {
          is_removed_[round[worse]] = true;
          bounds[worse / kLanes].clear(worse % kLanes);
        }
      });
    };
    for (int i = 0; i < count; ++i) {
      if (is_removed_[round[i]]) continue;
      const GroupedExtent extent = extents_[i] = bounds[i / kLanes].get(i % kLanes);
      bounds[i / kLanes].clear(i % kLanes);
      for (int vector = i / kLanes; vector < vectors; ++vector) {
        pairs.add(i, vector, bounds[vector].meeting(extent));
        if (pairs.is_full()) work_off();
      }
    }
    work_off();
    kept_count_ = 0;
    for (int i = 0; i < count; ++i) {
      if (is_removed_[round[i]]) continue;
      kept_[kept_count_] = boxes[i], extents_[kept_count_++] = extents_[i];
    }
  }

  // Removes the open boxes that the latest round's kept ones overlap.
  void remove_neighbours() {
    const int64_t parts = threads_.parts(tree_.leaf_count(), kLeavesPerTask);
    threads_.run(parts, [&](int64_t part) {
      const Range leaves = even_part(tree_.leaf_count(), parts, part);
      tree_.search(extents_, kept_count_, leaves, [&](Pairs& pairs) {
        measure_pairs(pairs, kept_, boxes_.data(), kIou, false, [&](int, int box, T iou) {
          if (iou > threshold_) is_removed_[box] = true, tree_.drop(box);
        });
      });
    });
  }

 private:
  static constexpr int64_t kLeavesPerTask = 512;

  // Fills `boxes_`, and returns their bounds.
  Buffer<GroupedBounds> read_boxes(const BoxRows<T>& rows, const PlaceOrder& order, double scale) {
    Buffer<GroupedBounds> leaves(boxes_.size() / kLanes);
    threads_.for_ranges(leaves.size(), kLeavesPerTask, [&](Range own) {
      for (int64_t leaf = own.begin; leaf < own.end; ++leaf) {
        const Boxes<T> read = rows.read(leaf * kLanes, order.rows.data());
        store_boxes(&boxes_[leaf * kLanes], read);
        leaves[leaf].enclose(read, scale);
        // Floats with consecutive bits rise, and unlike converted integers never merge.
        const auto group = reinterpret<uint32_t>(load(&order.groups[leaf * kLanes]));
        const auto level = reinterpret<float>(group + broadcast<uint32_t>(1 << 23));
        store(leaves[leaf].low[2], level), store(leaves[leaf].high[2], level);
      }
    });
    return leaves;
  }

  const Threads& threads_;
  const T threshold_;
  const Buffer<Box<T>> boxes_;
  const Buffer<bool> is_removed_;
  Tree tree_;
  // What the latest round kept.
  Box<T> kept_[kRound];
  GroupedExtent extents_[kRound];
  int kept_count_ = 0;
};

template <class T>
int64_t keep_greedily(const Threads& threads, const BoxRows<T>& rows, const int32_t* by_score,
                      const int64_t* groups, double threshold, int64_t most, int64_t* kept) {
  const PlaceOrder by_place = order_by_place(threads, rows, groups);
  const Buffer<int32_t> box_of_row(rows.count);
  for (int64_t box = 0; box < rows.count; ++box) box_of_row[by_place.rows[box]] = box;
  Suppression<T> suppression(threads, rows, by_place, threshold);

  int64_t total = 0;
  for (int64_t rank = 0; rank < rows.count;) {
    int32_t round[kRound];
    int count = 0;
    for (; rank < rows.count && count < kRound; ++rank) {
      round[count] = box_of_row[by_score[rank]];
      count += !suppression.is_removed(round[count]);
    }
    if (count == 0) break;
    suppression.settle(round, count);
    for (int i = 0; i < count; ++i) {
      if (suppression.is_removed(round[i])) continue;
      kept[total++] = by_place.rows[round[i]];
      if (total == most) return total;
    }
    if (rank < rows.count) suppression.remove_neighbours();
  }
  return total;
}

// Fills the beginning of `kept`, whose length is the most to keep, and returns how many it kept.
int64_t bev_nms(const Threads& threads, Tensor boxes, Tensor scores, std::optional<Tensor> groups,
                double threshold, bool rotated, Tensor kept) {
  if (kept.numel() == 0) return 0;
  const Buffer<int32_t> by_score = with_dtype<float, double>(scores, [&](auto zero) {
    return order_by_score(threads, scores.data<decltype(zero)>(), scores.size(0));
  });
  return with_dtype<float, double>(boxes, [&](auto zero) {
    const BoxRows<decltype(zero)> rows(boxes, /*with_height=*/false, rotated);
    return keep_greedily(threads, rows, by_score.data(), groups ? groups->data<int64_t>() : nullptr,
                         threshold, kept.numel(), kept.result<int64_t>());
  });
}

}  // namespace

DRIVING_OPS_ENTRY(bev_nms)

}  // namespace driving_ops
