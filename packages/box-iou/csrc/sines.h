// The cosine and sine of eight angles: far faster than the C library, and the same bits everywhere.
#pragma once

#include <cmath>
#include <cstdint>

#include "driving_ops/vec_memory.h"

namespace driving_ops {

template <class T>
struct Direction {
  Vec<T> cos, sin;
};

// 1 - square / ((n + 1)(n + 2)) + ..., which is the cosine's series for n = 0, and the sine's over
// its angle for n = 1.
template <int kTerms>
DRIVING_OPS_INLINE Vec<double> taylor_series(Vec<double> square, int n) {
  double coefficients[kTerms] = {1};
#pragma GCC unroll 9
  for (int i = 1; i < kTerms; ++i) {
    coefficients[i] = -coefficients[i - 1] / ((n + 2 * i - 1) * (n + 2 * i));
  }
  Vec<double> sum = broadcast(coefficients[kTerms - 1]);
#pragma GCC unroll 9
  for (int i = kTerms - 2; i >= 0; --i) sum = sum * square + broadcast(coefficients[i]);
  return sum;
}

template <class T>
[[gnu::cold, gnu::noinline]] Direction<T> direction_from_library(Vec<T> angle) {
  return {from_lanes<T>([&](int lane) { return T(std::cos(double{angle[lane]})); }),
          from_lanes<T>([&](int lane) { return T(std::sin(double{angle[lane]})); })};
}

// The angles must be finite.
template <class T>
DRIVING_OPS_INLINE Direction<T> direction_of(Vec<T> angle) {
  // Pi / 2 in two parts. The first has 33 bits, so its multiples are exact up to kLargest.
  constexpr double kQuarterTurn = 0x1.921fb544p0, kRestOfQuarterTurn = 0x1.0b4611a626331p-34;
  constexpr T kLargest = 1e5;
  // Adding this rounds to a whole number, and leaves that in the sum's lowest bits.
  constexpr T kRounder = sizeof(T) == 4 ? 0x1.8p23 : 0x1.8p52;
  constexpr int kTerms = sizeof(T) == 4 ? 6 : 9;

  const Vec<T> rounded = angle * broadcast<T>(1 / kQuarterTurn) + broadcast(kRounder);
  const Vec<double> quarters = convert<double>(rounded - broadcast(kRounder));
  const Vec<double> rest = convert<double>(angle) - quarters * broadcast(kQuarterTurn) -
                           quarters * broadcast(kRestOfQuarterTurn);
  const Vec<T> cos = convert<T>(taylor_series<kTerms>(rest * rest, 0));
  const Vec<T> sin = convert<T>(rest * taylor_series<kTerms>(rest * rest, 1));

  const auto has_bit = [&](MaskLane<T> bit) {
    return (reinterpret<MaskLane<T>>(rounded) & broadcast(bit)) == broadcast(bit);
  };
  const Vec<T> sign = select(has_bit(2), broadcast<T>(-1), broadcast<T>(1));
  const Direction<T> direction{sign * select(has_bit(1), Vec<T>{} - sin, cos),
                               sign * select(has_bit(1), cos, sin)};
  const Mask<T> is_large = angle * angle > broadcast(kLargest * kLargest);
  if (!lane_bits(convert<int32_t>(is_large))) return direction;
  const Direction<T> exact = direction_from_library(angle);
  return {select(is_large, exact.cos, direction.cos), select(is_large, exact.sin, direction.sin)};
}

}  // namespace driving_ops
