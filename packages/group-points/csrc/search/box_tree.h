#pragma once

#include <cstdint>

#include "cloud.h"
#include "driving_ops/memory.h"
#include "driving_ops/threads.h"

namespace driving_ops {

// Nested boxes over points in spatial order. A node has eight children, one to a lane, so that one
// vector operation tests them all.
//
// Nodes are numbered as in a heap, from the root's 0, and the leaves carry on from the last node.
// Every leaf is at the same depth.
class BoxTree {
 public:
  struct Node {
    Boxes boxes;
    Vec<int32_t> lowest_index;  // of the points in each box; kNoIndex if there are none

    static Node empty() { return {empty_boxes(), broadcast(kNoIndex)}; }
  };

  BoxTree() = default;
  // A leaf holds `leaf_vectors` vectors of the points that `order` names.
  BoxTree(const Cloud& cloud, const int32_t* order, int64_t size, int leaf_vectors);

  // The same for `size` points from anywhere: read(first) gives the vector that starts at `first`.
  template <class Read>
  BoxTree(int64_t size, int leaf_vectors, Read read) : leaf_vectors_(leaf_vectors) {
    allocate(size);
    for (int64_t leaf = node_count(); first_vector(leaf) < vector_count(); ++leaf) {
      for (int64_t i = first_vector(leaf); i < first_vector(leaf + 1); ++i) {
        points_[i] = read(i * kLanes);
      }
      enclose(leaf);
    }
    for (int64_t id = node_count() - 1; id > 0; --id) enclose(id);
  }

  int64_t node_count() const { return nodes_.size(); }
  int64_t vector_count() const { return points_.size(); }
  const Node& node(int64_t id) const { return nodes_[id]; }
  const IndexedPoints& vector(int64_t number) const { return points_[number]; }

  // The lanes of a node that hold a child, as bits.
  unsigned occupied(int64_t id) const {
    return lane_bits(nodes_[id].lowest_index != broadcast(kNoIndex));
  }

  static int64_t child(int64_t id, int lane) { return kLanes * id + 1 + lane; }
  bool is_leaf(int64_t id) const { return id >= node_count(); }
  int64_t first_vector(int64_t leaf) const { return (leaf - node_count()) * leaf_vectors_; }

 private:
  void allocate(int64_t size);
  // Records the box around a leaf's or a node's points in its parent.
  void enclose(int64_t id);

  int leaf_vectors_ = 0;
  Buffer<Node> nodes_;
  Buffer<IndexedPoints> points_;
};

// Calls body(lane) for each lane that is set in `bits`.
template <class Body>
DRIVING_OPS_INLINE void for_lanes(unsigned bits, const Body& body) {
  for (; bits != 0; bits &= bits - 1) body(__builtin_ctz(bits));
}

// Copies one lane of `from`.
template <class T>
DRIVING_OPS_INLINE void set_lane(Vec<T>& to, int lane, Vec<T> from) {
  to = select(lane_numbers() == broadcast(lane), from, to);
}

}  // namespace driving_ops
