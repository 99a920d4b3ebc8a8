#include "box_tree.h"

namespace driving_ops {

BoxTree::BoxTree(const Cloud& cloud, const int32_t* order, int64_t size, int leaf_vectors)
    : leaf_vectors_(leaf_vectors) {
  const int64_t leaves = ceil_div(size, leaf_vectors * kLanes);
  int64_t nodes = 1;
  for (int64_t room = kLanes; room < leaves; room *= kLanes) nodes += room;
  const Node empty{empty_boxes(), broadcast(kNoIndex)};
  nodes_ = Buffer<Node>(nodes, empty);
  points_ = Buffer<IndexedPoints>(leaves * leaf_vectors);

  for (int64_t id = nodes + leaves - 1; id > 0; --id) {
    Node contents = is_leaf(id) ? empty : nodes_[id];
    for (int i = 0; is_leaf(id) && i < leaf_vectors; ++i) {
      const int64_t number = first_vector(id) + i;
      points_[number] = cloud.read(number * kLanes, size, [&](int64_t at) { return order[at]; });
      include(contents.boxes, points_[number]);
      contents.lowest_index = min(contents.lowest_index, points_[number].index);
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
}

}  // namespace driving_ops
