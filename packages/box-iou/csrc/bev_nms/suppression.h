// Greedy suppression in rounds. A round takes the best boxes still open and settles them among
// themselves. Those that it keeps then remove their neighbours, each thread in its own part of the
// scene.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <utility>

#include "layout.h"
#include "tree.h"

namespace driving_ops {

constexpr int kRound = Pairs::kFull;

// Boxes are numbered by their position in the layout.
template <class T, int kAxes>
class Suppression {
 public:
  Suppression(const Threads& threads, Layout<T, kAxes> layout, double threshold)
      : threads_(threads),
        threshold_(std::min(threshold, 1.0)),
        states_(layout.size(), State::open),
        tree_(std::move(layout.leaves)),
        all_(std::move(layout)) {}

  int64_t size() const { return all_.size(); }
  int32_t row_of(int64_t box) const { return all_.order.rows[box]; }
  bool is_open(int64_t box) const { return states_[box] == State::open; }
  bool is_kept(int64_t box) const { return states_[box] == State::kept; }

  // Takes up to kRound open boxes, best first, and keeps those that no earlier kept one overlaps.
  void settle(const int32_t* round, int count) {
    Bounds<kAxes> bounds[kRound / kLanes];
    const int vectors = ceil_div(count, kLanes);
    bounds[vectors - 1] = {};
    for (int i = count; i < vectors * kLanes; ++i) bounds[i / kLanes].clear(i % kLanes);
    for (int i = 0; i < count; ++i) {
      boxes_[i] = all_.boxes[round[i]];
      bounds[i / kLanes].set(i % kLanes, tree_.extent(round[i]));
      tree_.drop(round[i]);
    }
    Pairs pairs;
    const auto work_off = [&] {
      measure_pairs(pairs, boxes_, boxes_, kIou, false, [&](int better, int worse, T iou) {
        if (iou > threshold_ && is_open(round[better])) {
          states_[round[worse]] = State::removed;
          bounds[worse / kLanes].clear(worse % kLanes);
        }
      });
    };
    for (int i = 0; i < count; ++i) {
      if (!is_open(round[i])) continue;
      const Extent<kAxes> extent = extents_[i] = bounds[i / kLanes].get(i % kLanes);
      bounds[i / kLanes].clear(i % kLanes);
      for (int vector = i / kLanes; vector < vectors; ++vector) {
        pairs.add(i, vector, bounds[vector].meeting(extent));
        if (pairs.is_full()) work_off();
      }
    }
    work_off();
    kept_count_ = 0;
    for (int i = 0; i < count; ++i) {
      if (!is_open(round[i])) continue;
      states_[round[i]] = State::kept;
      boxes_[kept_count_] = boxes_[i], extents_[kept_count_++] = extents_[i];
    }
  }

  // Removes the open boxes that the latest round's kept ones overlap. Returns how many leaves that
  // visited, which is the same at any thread count.
  int64_t remove_neighbours() {
    const int64_t parts = threads_.parts(tree_.leaf_count(), kLeavesPerTask);
    std::atomic<int64_t> visits = 0;
    threads_.run(parts, [&](int64_t part) {
      const Range leaves = even_part(tree_.leaf_count(), parts, part);
      visits += tree_.search(extents_, kept_count_, leaves, [&](Pairs& pairs) {
        measure_pairs(pairs, boxes_, all_.boxes.data(), kIou, false, [&](int, int box, T iou) {
          if (iou > threshold_) states_[box] = State::removed, tree_.drop(box);
        });
      });
    });
    return visits;
  }

  OrderedBoxes<T> open_boxes() const {
    const int64_t count = std::count(states_.data(), states_.data() + size(), State::open);
    OrderedBoxes<T> open{PlaceOrder(count)};
    for (int64_t box = 0, to = 0; to < count; ++box) {
      if (is_open(box)) open.copy(to++, all_, box);
    }
    return open;
  }

 private:
  enum class State : uint8_t { open, kept, removed };
  static constexpr Measure kIou{/*of_a=*/1, /*of_b=*/1, /*constant=*/0, /*origin_level=*/0};

  const Threads& threads_;
  const T threshold_;
  const Buffer<State> states_;
  Tree<kAxes> tree_;
  const OrderedBoxes<T> all_;
  // The round's boxes. Once it is settled, those that it kept are at the front.
  Box<T> boxes_[kRound];
  Extent<kAxes> extents_[kRound];
  int kept_count_ = 0;
};

}  // namespace driving_ops
