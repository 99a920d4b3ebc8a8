#include "box_tree.h"

namespace driving_ops {

BoxTree::BoxTree(const Cloud& cloud, const int32_t* order, int64_t size, int leaf_vectors)
    : BoxTree(size, leaf_vectors, [&](int64_t first) {
        constexpr int64_t kAhead = 8 * kLanes;
        if (first + kAhead + kLanes <= size) {
          for (int lane = 0; lane < kLanes; ++lane) cloud.prefetch(order[first + kAhead + lane]);
        }
        return cloud.read(first, size, [&](int64_t at) { return order[at]; });
      }) {}

void BoxTree::allocate(int64_t size) {
  const int64_t leaves = ceil_div(size, leaf_vectors_ * kLanes);
  int64_t nodes = 1;
  for (int64_t room = kLanes; room < leaves; room *= kLanes) nodes += room;
  nodes_ = Buffer<Node>(nodes, Node::empty());
  points_ = Buffer<IndexedPoints>::on_huge_pages(leaves * leaf_vectors_);
}

void BoxTree::enclose(int64_t id) {
  Node contents = is_leaf(id) ? Node::empty() : nodes_[id];
  for (int i = 0; is_leaf(id) && i < leaf_vectors_; ++i) {
    const IndexedPoints& points = points_[first_vector(id) + i];
    include(contents.boxes, points);
    contents.lowest_index = min(contents.lowest_index, points.index);
  }
  Node& parent = nodes_[(id - 1) / kLanes];
  const int lane = (id - 1) % kLanes;
  const Boxes box = enclosing(contents.boxes);
  for (int axis = 0; axis < 3; ++axis) {
    set_lane(parent.boxes.low.axes[axis], lane, box.low.axes[axis]);
    set_lane(parent.boxes.high.axes[axis], lane, box.high.axes[axis]);
  }
  set_lane(parent.lowest_index, lane, least(contents.lowest_index));
}

}  // namespace driving_ops
