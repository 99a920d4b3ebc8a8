// Lists the pairs of boxes whose axis-aligned bounds meet, so that the exact overlap is computed
// for those alone and with every lane busy.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "driving_ops/vec_lanes.h"
#include "overlap.h"

namespace driving_ops {

// A closed interval on each axis. The first two axes are the world's x and y.
template <int kAxes>
struct Extent {
  float low[kAxes], high[kAxes];

  // Meets no box, and adds nothing to a hull.
  static Extent empty() {
    Extent extent;
    std::fill_n(extent.low, kAxes, INFINITY), std::fill_n(extent.high, kAxes, -INFINITY);
    return extent;
  }
};

// The extents of kLanes boxes.
template <int kAxes>
struct alignas(32) Bounds {
  float low[kAxes][kLanes], high[kAxes][kLanes];

  // Fills x and y with each box's centre, give or take `scale` times its reach. Rounding never
  // reverses an order, so extents that meet still do in float32, however far from the origin.
  template <class T>
  DRIVING_OPS_INLINE void enclose(const Boxes<T>& boxes, double scale) {
    const Vec<T> cos = magnitude(boxes.cos), sin = magnitude(boxes.sin);
    const Vec<T> centres[] = {boxes.x, boxes.y}, nowhere = broadcast<T>(INFINITY);
    const Vec<T> reaches[] = {boxes.half_x * cos + boxes.half_y * sin,
                              boxes.half_x * sin + boxes.half_y * cos};
    const Mask<T> is_valid = boxes.height > Vec<T>{};
    for (int axis = 0; axis < 2; ++axis) {
      const Vec<T> reach =
          select(is_valid, reaches[axis] * broadcast<T>(scale), Vec<T>{} - nowhere);
      store(low[axis], convert<float>(centres[axis] - reach));
      store(high[axis], convert<float>(centres[axis] + reach));
    }
  }

  Extent<kAxes> get(int lane) const {
    Extent<kAxes> extent;
    for (int axis = 0; axis < kAxes; ++axis) {
      extent.low[axis] = low[axis][lane], extent.high[axis] = high[axis][lane];
    }
    return extent;
  }

  void set(int lane, const Extent<kAxes>& extent) {
    for (int axis = 0; axis < kAxes; ++axis) {
      low[axis][lane] = extent.low[axis], high[axis][lane] = extent.high[axis];
    }
  }

  // From now on the lane meets no box.
  void clear(int lane) { low[0][lane] = INFINITY, high[0][lane] = -INFINITY; }

  // A bit for each lane that meets `extent`.
  DRIVING_OPS_INLINE unsigned meeting(const Extent<kAxes>& extent) const {
    Mask<float> meets = broadcast(-1);
#pragma GCC unroll 16
    for (int axis = 0; axis < kAxes; ++axis) {
      meets = meets & (load(low[axis]) <= broadcast(extent.high[axis])) &
              (load(high[axis]) >= broadcast(extent.low[axis]));
    }
    return lane_bits(meets);
  }
};

// The extent of everything in `count` Bounds; it meets nothing if there are none.
template <int kAxes>
Extent<kAxes> hull_of(const Bounds<kAxes>* bounds, int64_t count) {
  Extent<kAxes> hull;
  for (int axis = 0; axis < kAxes; ++axis) {
    Vec<float> low = broadcast(INFINITY), high = broadcast(-INFINITY);
    for (int64_t i = 0; i < count; ++i) {
      low = min(low, load(bounds[i].low[axis])), high = max(high, load(bounds[i].high[axis]));
    }
    hull.low[axis] = least(low)[0], hull.high[axis] = greatest(high)[0];
  }
  return hull;
}

// Pairs of numbers that wait to be worked off together.
struct Pairs {
  static constexpr int kFull = 256;

  int32_t firsts[kFull + 2 * kLanes], seconds[kFull + 2 * kLanes];
  int64_t size = 0;

  bool is_full() const { return size >= kFull; }

  // Adds (first, kLanes * vector + lane) for each lane in `bits`. The list must not be full.
  DRIVING_OPS_INLINE void add(int32_t first, int64_t vector, unsigned bits) {
    store(firsts + size, broadcast(first));
    store_packed(seconds + size, broadcast<int32_t>(vector * kLanes) + lane_numbers(), bits);
    size += __builtin_popcount(bits);
  }
};

// Fills `values`, which has room for a full list, with the measure of a[a_numbers[i]] and
// b[b_numbers[i]]. The two lists of numbers are those of a Pairs.
template <class T>
void measure_listed(const Measure measure, const Box<T>* a, int32_t* a_numbers, const Box<T>* b,
                    int32_t* b_numbers, int64_t count, T* values) {
  store(a_numbers + count, Vec<int32_t>{});
  store(b_numbers + count, Vec<int32_t>{});
  for (int64_t i = 0; i < count; i += kLanes) {
    store(values + i, measure(gather_boxes(a, a_numbers + i), gather_boxes(b, b_numbers + i)));
  }
}

// Empties `pairs`, and calls visit(first, second, value) for each in order. The value measures box
// `first` against box `second`, or the other way round if `reversed`.
template <class T, class Visit>
void measure_pairs(Pairs& pairs, const Box<T>* first_boxes, const Box<T>* second_boxes,
                   const Measure& measure, bool reversed, Visit visit) {
  T values[Pairs::kFull + 2 * kLanes];
  const int64_t count = std::exchange(pairs.size, 0);
  if (reversed) {
    measure_listed(measure, second_boxes, pairs.seconds, first_boxes, pairs.firsts, count, values);
  } else {
    measure_listed(measure, first_boxes, pairs.firsts, second_boxes, pairs.seconds, count, values);
  }
  for (int64_t i = 0; i < count; ++i) visit(pairs.firsts[i], pairs.seconds[i], values[i]);
}

}  // namespace driving_ops
