// Boxes eight at a time: read from a tensor, stored, and gathered again.
#pragma once

#include <cstdint>

#include "driving_ops/tensor.h"
#include "driving_ops/vec_memory.h"
#include "sines.h"

namespace driving_ops {

// Within these, no area or volume leaves the range of float32. boxes.py has the same two.
constexpr double kShortestSide = 1e-12, kLongestSide = 1e12;

// A box seen from above has z 0 and height 1, so its volume is its area. A box that overlaps
// nothing is all zeros.
template <class T>
struct Boxes {
  Vec<T> x, y, half_x, half_y, cos, sin, z, height;

  Vec<T> area() const { return (half_x + half_x) * (half_y + half_y); }
  Vec<T> volume() const { return area() * height; }
};

// The fields of one lane of Boxes side by side, so that one load fetches them.
template <class T>
struct alignas(32) Box {
  T fields[kLanes];
};

template <class T>
DRIVING_OPS_INLINE void store_boxes(Box<T>* to, const Boxes<T>& boxes) {
  const auto& [x, y, half_x, half_y, cos, sin, z, height] = boxes;
  Vec<T> rows[] = {x, y, half_x, half_y, cos, sin, z, height};
  transpose(rows);
#pragma GCC unroll 8
  for (int lane = 0; lane < kLanes; ++lane) store(to[lane].fields, rows[lane]);
}

template <class T>
DRIVING_OPS_INLINE Boxes<T> gather_boxes(const Box<T>* boxes, const int32_t* numbers) {
  Vec<T> rows[kLanes];
#pragma GCC unroll 8
  for (int lane = 0; lane < kLanes; ++lane) rows[lane] = load(boxes[numbers[lane]].fields);
  transpose(rows);
  return {rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6], rows[7]};
}

// The rows of a contiguous tensor of boxes, and which of their numbers count.
template <class T>
struct BoxRows {
  const T* data;
  int64_t count;
  int columns;  // 5 or 7
  bool uses_height, uses_yaw;

  BoxRows(const Tensor& boxes, bool with_height, bool with_yaw = true)
      : data(boxes.data<T>()),
        count(boxes.size(0)),
        columns(boxes.size(1)),
        uses_height(with_height),
        uses_yaw(with_yaw) {}

  // The rows order[first], order[first + 1] ..., or with no `order` the rows from `first` on.
  // Lanes past the last row overlap nothing.
  Boxes<T> read(int64_t first, const int32_t* order = nullptr) const {
    Vec<T> values[kLanes];
#pragma GCC unroll 8
    for (int lane = 0; lane < kLanes; ++lane) {
      const int64_t at = first + lane;
      values[lane] =
          at < count ? load_first(data + (order ? order[at] : at) * columns, columns) : Vec<T>{};
    }
    transpose(values);
    const Vec<T> zero{}, x = values[0], y = values[1];
    const Vec<T> size_x = columns == 7 ? values[3] : values[2];
    const Vec<T> size_y = columns == 7 ? values[4] : values[3];
    const Vec<T> yaw = !uses_yaw ? zero : columns == 7 ? values[6] : values[4];
    const Vec<T> z = uses_height ? values[2] : zero;
    const Vec<T> height = uses_height ? values[5] : broadcast<T>(1);

    const auto is_side = [](Vec<T> size) {
      return (size >= broadcast<T>(kShortestSide)) & (size <= broadcast<T>(kLongestSide));
    };
    // Zero times a value that is not finite is NaN.
    const Mask<T> is_finite = x * zero + y * zero + z * zero + yaw * zero == zero;
    const Mask<T> is_valid = is_finite & is_side(size_x) & is_side(size_y) & is_side(height);
    const auto valid = [&](Vec<T> value) { return select(is_valid, value, zero); };
    const auto [cos, sin] = direction_of(valid(yaw));
    const Vec<T> half = broadcast<T>(0.5);
    return {valid(x),   valid(y), valid(size_x * half), valid(size_y * half), valid(cos),
            valid(sin), valid(z), valid(height)};
  }
};

template <class T>
DRIVING_OPS_INLINE Vec<T> magnitude(Vec<T> value) {
  return reinterpret<T>(reinterpret<MaskLane<T>>(value) &
                        ~reinterpret<MaskLane<T>>(broadcast<T>(-0.0)));
}

}  // namespace driving_ops
