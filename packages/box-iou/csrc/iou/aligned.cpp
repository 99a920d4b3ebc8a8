// Each box against the one in the same row, and the gradient of that.
#include <algorithm>
#include <cstdint>

#include "../overlap.h"
#include "driving_ops/entry.h"

namespace driving_ops {
namespace {

// Calls body(first, lanes) for each vector of `count` rows.
template <class Body>
void for_vectors_of_rows(const Threads& threads, int64_t count, const Body& body) {
  threads.for_ranges(ceil_div(count, kLanes), 256, [&](Range vectors) {
    for (int64_t first = vectors.begin * kLanes; first < vectors.end * kLanes; first += kLanes) {
      body(first, static_cast<int>(std::min<int64_t>(count - first, kLanes)));
    }
  });
}

// The derivatives of the shared area by a box's numbers.
template <class T>
struct AreaSlopes {
  Vec<T> x, y, size_x, size_y, yaw;
};

// The shared area grows by what the parts of a's edges inside b sweep as they move outward. An edge
// that lies on one of b's counts half, the mean of the two sides, so equal boxes get no gradient.
template <class T>
AreaSlopes<T> area_slopes(const Boxes<T>& a, const Boxes<T>& b) {
  const Pose<T> pose(a, b);
  const Vec<T> zero{}, one = broadcast<T>(1), half = broadcast<T>(0.5);
  const auto xs = edge_lines(pose.x, a.half_x * pose.cos, zero - a.half_y * pose.sin);
  const auto ys = edge_lines(pose.y, a.half_x * pose.sin, a.half_y * pose.cos);
  Vec<T> lengths[4], turning{};
  for (int edge = 0; edge < 4; ++edge) {
    const Vec<T> half_length = edge % 2 ? a.half_x : a.half_y;
    Vec<T> start = zero - one, end = one, weight = half_length;
    const auto cut = [&](Line<T> line, Vec<T> limit) {
      const Mask<T> is_on_side = (line.step == zero) & (magnitude(line.middle) == limit);
      weight = select(is_on_side, weight * half, weight);
      line.middle = select(is_on_side, zero, line.middle);
      const Vec<T> low = line.reaching(zero - limit), high = line.reaching(limit);
      start = clamp(min(low, high), start, end);
      end = clamp(max(low, high), start, end);
    };
    cut(xs[edge], b.half_x);
    cut(ys[edge], b.half_y);
    lengths[edge] = (end - start) * weight;
    turning = turning - lengths[edge] * ((start + end) * half * half_length);
  }
  const Vec<T> along = lengths[0] - lengths[2], across = lengths[1] - lengths[3];
  return {along * a.cos - across * a.sin, along * a.sin + across * a.cos,
          (lengths[0] + lengths[2]) * half, (lengths[1] + lengths[3]) * half, turning};
}

// 0 below zero, 1 above it, and a half at zero.
template <class T>
Vec<T> step(Vec<T> value) {
  const Vec<T> zero{};
  return select(value == zero, broadcast<T>(0.5), select(value > zero, broadcast<T>(1), zero));
}

// The loss's derivatives by the shared area, the shared height, and one box's own volume.
template <class T>
struct Upstream {
  Vec<T> area, height, volume;
};

template <class T>
void store_gradient(const BoxRows<T>& rows, const Measure& measure, const Boxes<T>& own,
                    const Boxes<T>& other, const Upstream<T>& by, int lanes, T* out) {
  const AreaSlopes<T> slopes = area_slopes(own, other);
  const Vec<T> by_footprint = by.volume * own.height;
  const Vec<T> size_x = by.area * slopes.size_x + by_footprint * (own.half_y + own.half_y);
  const Vec<T> size_y = by.area * slopes.size_y + by_footprint * (own.half_x + own.half_x);
  const Vec<T> x = by.area * slopes.x, y = by.area * slopes.y, yaw = by.area * slopes.yaw;
  Vec<T> z{}, height{};
  if (rows.uses_height) {
    const Vec<T> lift = measure.lift(own, other);
    const Vec<T> bottom = step(lift), top = step(other.height - own.height - lift);
    z = by.height * (top - bottom);
    height = by.height * (top + (bottom - top) * broadcast<T>(measure.origin_level)) +
             by.volume * own.area();
  }
  Vec<T> values[kLanes] = {x, y, z, size_x, size_y, height, yaw};
  if (rows.columns == 5) values[2] = size_x, values[3] = size_y, values[4] = yaw;
  transpose(values);
  for (int lane = 0; lane < lanes; ++lane) {
    store_first(out + lane * rows.columns, values[lane], rows.columns);
  }
}

void aligned_iou(const Threads& threads, Tensor a, Tensor b, bool uses_height, Measure measure,
                 Tensor out) {
  with_dtype<float, double>(out, [&](auto zero) {
    using T = decltype(zero);
    const BoxRows<T> a_rows(a, uses_height), b_rows(b, uses_height);
    T* results = out.result<T>();
    for_vectors_of_rows(threads, a_rows.count, [&](int64_t first, int lanes) {
      store_first(results + first, measure(a_rows.read(first), b_rows.read(first)), lanes);
    });
  });
}

void aligned_iou_backward(const Threads& threads, Tensor a, Tensor b, bool uses_height,
                          Measure measure, Tensor grad, Tensor a_grad, Tensor b_grad) {
  with_dtype<float, double>(grad, [&](auto zero) {
    using T = decltype(zero);
    const BoxRows<T> a_rows(a, uses_height), b_rows(b, uses_height);
    const T* incoming = grad.data<T>();
    T *a_out = a_grad.result<T>(), *b_out = b_grad.result<T>();
    for_vectors_of_rows(threads, a_rows.count, [&](int64_t first, int lanes) {
      const Boxes<T> a_boxes = a_rows.read(first), b_boxes = b_rows.read(first);
      const Vec<T> area = shared_area(a_boxes, b_boxes);
      const Vec<T> height = measure.shared_height(a_boxes, b_boxes), shared = area * height;
      const Vec<T> divisor = measure.divisor(a_boxes, b_boxes, shared), ratio = shared / divisor;
      const Vec<T> scale = select(shared > Vec<T>{}, load_first(incoming + first, lanes), {});
      const Vec<T> by_shared = scale * (broadcast<T>(1) + ratio * broadcast<T>(measure.of_b));
      const auto upstream = [&](double weight) {
        return Upstream<T>{by_shared * (height / divisor), by_shared * (area / divisor),
                           scale * (broadcast<T>(-weight) * ratio / divisor)};
      };
      const int64_t at = first * a_rows.columns;
      store_gradient(a_rows, measure, a_boxes, b_boxes, upstream(measure.of_a), lanes, a_out + at);
      store_gradient(b_rows, measure, b_boxes, a_boxes, upstream(measure.of_b), lanes, b_out + at);
    });
  });
}

}  // namespace

DRIVING_OPS_ENTRY(aligned_iou)
DRIVING_OPS_ENTRY(aligned_iou_backward)

}  // namespace driving_ops
