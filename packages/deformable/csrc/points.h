// A block of points, and the four pixels around each, found eight points at a time.
#pragma once

#include <cstdint>

#include "driving_ops/memory.h"
#include "driving_ops/threads.h"
#include "driving_ops/vec_memory.h"
#include "levels.h"

namespace driving_ops {

// In this order: upper left, upper right, lower left, lower right.
constexpr int kCorners = 4;

// Where a sample's pixels are in memory. `outside` stands for those beyond a map's edge.
struct PixelRows {
  const void* first;
  int64_t count, stride_bytes;
  const void* outside;
};

// Fill in `x`, `y` and the levels, and `locate` the points. Then fill in `weight`, and `weigh`
// them.
template <class Real>
struct Points {
  explicit Points(int64_t most) : capacity(ceil_div(most, kLanes) * kLanes) {}

  const int64_t capacity;
  int64_t count = 0;
  Buffer<Real> x{capacity, 0}, y{capacity, 0}, weight{capacity, 0};
  Buffer<int32_t> height{capacity, 0}, width{capacity, 0}, start{capacity, 0};

  // How far a point lies from its upper left pixel, and whether any of its pixels is in the map.
  Buffer<Real> across{capacity}, down{capacity};
  Buffer<MaskLane<Real>> is_inside{capacity};

  void set_level(int64_t point, Level level) {
    height[point] = level.height, width[point] = level.width, start[point] = level.start;
  }

  template <class T>
  T* row(int corner, int64_t point) const {
    return reinterpret_cast<T*>(addresses_[corner * capacity + point]);
  }

  // A pixel's part in the point, times the point's weight.
  Real share(int corner, int64_t point) const { return shares_[corner * capacity + point]; }

  // Without `in_pixels`, a map reaches from 0 to 1.
  void locate(bool in_pixels, const PixelRows& rows) {
    for (int64_t at = 0; at < count; at += kLanes) locate_eight(at, in_pixels);
    const auto first = reinterpret_cast<uintptr_t>(rows.first);
    const auto outside = reinterpret_cast<uintptr_t>(rows.outside);
    const int64_t stride = rows.stride_bytes, end = count;
    for (int corner = 0; corner < kCorners; ++corner) {
      const int32_t* __restrict pixels = pixels_.data() + corner * capacity;
      uintptr_t* __restrict addresses = addresses_.data() + corner * capacity;
      for (int64_t point = 0; point < end; ++point) {
        addresses[point] = pixels[point] < 0 ? outside : first + pixels[point] * stride;
      }
    }
  }

  void weigh() {
    const Vec<Real> one = broadcast<Real>(1);
    for (int64_t at = 0; at < count; at += kLanes) {
      const Vec<Real> whole = select(load(&is_inside[at]), load(&weight[at]), Vec<Real>{});
      const Vec<Real> right = load(&across[at]), below = load(&down[at]);
      const Vec<Real> upper = whole * (one - below), lower = whole * below;
      store(&shares_[at], upper * (one - right));
      store(&shares_[capacity + at], upper * right);
      store(&shares_[2 * capacity + at], lower * (one - right));
      store(&shares_[3 * capacity + at], lower * right);
    }
  }

 private:
  // Along one axis: the pixel before a point, and whether it and the next one are in the map.
  struct Axis {
    Vec<int32_t> before, has_before, has_after;
  };

  DRIVING_OPS_INLINE static Axis along(Vec<Real> place, Vec<int32_t> size, bool in_pixels,
                                       Real* fraction) {
    const Vec<Real> length = convert<Real>(size), one = broadcast<Real>(1);
    if (!in_pixels) place = place * length - broadcast<Real>(0.5);
    // -2 is outside too, and unlike NaN or a huge number it converts to an integer.
    place = select((place >= broadcast<Real>(-1)) & (place < length), place, broadcast<Real>(-2));
    const Vec<Real> truncated = convert<Real>(convert<int32_t>(place));
    const Vec<Real> floor = select(truncated > place, truncated - one, truncated);
    store(fraction, place - floor);
    const Vec<int32_t> before = convert<int32_t>(floor), minus_one = broadcast(-1);
    return {before, (before > minus_one) & (before < size),
            (before >= minus_one) & (before < size + minus_one)};
  }

  DRIVING_OPS_INLINE void locate_eight(int64_t at, bool in_pixels) {
    const Vec<int32_t> widths = load(&width[at]);
    const Axis column = along(load(&x[at]), widths, in_pixels, &across[at]);
    const Axis line = along(load(&y[at]), load(&height[at]), in_pixels, &down[at]);
    const Vec<int32_t> inside =
        (column.has_before | column.has_after) & (line.has_before | line.has_after);
    store(&is_inside[at], convert<MaskLane<Real>>(inside));

    // Unsigned, since the number of a pixel outside the map may overflow.
    const auto bits = [](Vec<int32_t> lanes) { return reinterpret<uint32_t>(lanes); };
    const auto keep = [&](int corner, Vec<uint32_t> pixel, Vec<int32_t> exists) {
      store(&pixels_[corner * capacity + at], reinterpret<int32_t>(pixel) | ~exists);
    };
    const Vec<uint32_t> upper =
        bits(load(&start[at])) + bits(line.before) * bits(widths) + bits(column.before);
    const Vec<uint32_t> lower = upper + bits(widths), one = broadcast(1u);
    keep(0, upper, line.has_before & column.has_before);
    keep(1, upper + one, line.has_before & column.has_after);
    keep(2, lower, line.has_after & column.has_before);
    keep(3, lower + one, line.has_after & column.has_after);
  }

  Buffer<int32_t> pixels_{kCorners * capacity};  // -1 outside the map
  Buffer<uintptr_t> addresses_{kCorners * capacity};
  Buffer<Real> shares_{kCorners * capacity};
};

}  // namespace driving_ops
