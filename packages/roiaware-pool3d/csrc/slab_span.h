// Chooses the stretch of an axis that the sieve cuts into slabs.
#pragma once

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <vector>

#include "driving_ops/dtypes.h"

namespace driving_ops {

struct Span {
  float low = FLT_MAX, high = -FLT_MAX;
  int64_t edges = 0;  // how many box edges lie in it

  void include(const Span& other) {
    *this = {std::min(low, other.low), std::max(high, other.high), edges + other.edges};
  }
};

// The span of the boxes' finite `edges`, leaving out those of stray boxes. One box far away would
// otherwise widen the slabs until all the others shared one. Reorders `edges`.
inline Span slab_span(std::vector<float>& edges, int slabs) {
  const int64_t count = edges.size();
  if (count == 0) return {};
  std::nth_element(edges.begin(), edges.begin() + count / 2, edges.end());
  const float median = edges[count / 2];
  // Edges by their distance from the median, in powers of two.
  Span rings[256];
  for (const float edge : edges) {
    rings[bit_cast<uint32_t>(std::fabs(edge - median)) >> 23].include({edge, edge, 1});
  }
  // Grow the span ring by ring, and keep the cheapest that holds most edges. Its cost is the length
  // of ground searched in vain: one slab for an edge inside it, and about all of it for one
  // outside.
  Span best, span;
  double least_cost = INFINITY;
  for (const Span& ring : rings) {
    if (ring.edges == 0) continue;
    span.include(ring);
    const double length = double{span.high} - span.low;
    const double cost = length * (1.0 * span.edges / slabs + (count - span.edges));
    if (2 * span.edges > count && cost <= least_cost) best = span, least_cost = cost;
  }
  return best;
}

}  // namespace driving_ops
