// What the vector pipe computes for one lane.
// Manual: the appendix of the vector instructions' boundary values, in the default INF/NAN mode.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "core.h"

#ifdef __aarch64__
using f16 = __fp16;
#else
using f16 = _Float16;
#endif
using f32 = float;
using s8 = std::int8_t;
using u8 = std::uint8_t;
using s16 = std::int16_t;
using u16 = std::uint16_t;
using s32 = std::int32_t;
using u32 = std::uint32_t;
using s64 = std::int64_t;

// Only conversions take it.
struct bf16 {
  bf16() = default;
  explicit bf16(float value) {  // to the nearest, and ties to even
    const u32 wide = value_at<u32>(&value);
    bits = static_cast<u16>(std::isnan(value) ? 0x7fff : (wide + 0x7fff + (wide >> 16 & 1)) >> 16);
  }
  explicit operator float() const {
    const u32 wide = u32{bits} << 16;
    return value_at<float>(&wide);
  }
  u16 bits;
};

// What holds any lane of a type exactly, and C++ can compute in.
template <class T>
using Wide = std::conditional_t<std::is_integral_v<T>, s64, float>;

// Integers wrap, as the results are narrowed.
constexpr auto add = [](auto x, auto y) { return x + y; };
constexpr auto subtract = [](auto x, auto y) { return x - y; };
constexpr auto multiply = [](auto x, auto y) { return x * y; };
constexpr auto divide = [](auto x, auto y) { return x / y; };
constexpr auto both = [](auto x, auto y) { return x & y; };
constexpr auto either = [](auto x, auto y) { return x | y; };
constexpr auto invert = [](auto x) { return ~x; };
constexpr auto magnitude = [](auto x) { return std::abs(x); };
constexpr auto square_root = [](auto x) { return std::sqrt(x); };

// A NaN wins, and -0 is less than 0.
constexpr auto greater_of = [](auto x, auto y) {
  return (x > y) | (x != x) | ((x == y) & std::signbit(y)) ? x : y;
};
constexpr auto lesser_of = [](auto x, auto y) {
  return (x < y) | (x != x) | ((x == y) & std::signbit(x)) ? x : y;
};

constexpr auto equal = [](auto x, auto y) { return x == y; };
constexpr auto less = [](auto x, auto y) { return x < y; };
constexpr auto at_most = [](auto x, auto y) { return x <= y; };
constexpr auto greater = [](auto x, auto y) { return x > y; };
constexpr auto at_least = [](auto x, auto y) { return x >= y; };
// Unlike IEEE 754's, it is false for a NaN.
constexpr auto unequal = [](auto x, auto y) { return (x < y) | (x > y); };

// The letter that ends a conversion's name. Manual: Cast.
enum class Rounding { kExact, kToEven = 'r', kAway = 'a', kDown = 'f', kUp = 'c', kToZero = 'z' };

template <Rounding rounding>
float whole(float x) {
  if constexpr (rounding == Rounding::kToEven) return std::nearbyint(x);
  if constexpr (rounding == Rounding::kAway) return std::round(x);
  if constexpr (rounding == Rounding::kDown) return std::floor(x);
  if constexpr (rounding == Rounding::kUp) return std::ceil(x);
  return std::trunc(x);
}

// A NaN gives 0.
inline s64 saturated(float x) {
  if (std::abs(x) < 0x1p63f) return static_cast<s64>(x);
  return x > 0 ? std::numeric_limits<s64>::max() : x < 0 ? std::numeric_limits<s64>::min() : 0;
}

template <class To>
To narrowed(s64 x, bool wraps) {
  using Limits = std::numeric_limits<To>;
  return static_cast<To>(wraps ? x : std::clamp<s64>(x, Limits::min(), Limits::max()));
}

template <class To, Rounding rounding, class From>
To converted(From lane, bool wraps) {
  const auto x = static_cast<Wide<From>>(lane);
  if constexpr (std::is_integral_v<To> && std::is_integral_v<From>) {
    return narrowed<To>(x, wraps);
  } else if constexpr (std::is_integral_v<To>) {
    return narrowed<To>(saturated(whole<rounding>(x)), wraps);
  } else if constexpr (std::is_same_v<To, From>) {
    return whole<rounding>(x) + 0.0f;  // -0 becomes 0
  } else if constexpr (rounding == Rounding::kToZero) {
    static_assert(std::is_same_v<To, float> && std::is_integral_v<From>);
    const auto nearest = static_cast<float>(x);
    const bool is_too_far =
        std::abs(static_cast<long double>(nearest)) > std::abs(static_cast<long double>(x));
    return is_too_far ? std::nextafter(nearest, 0.0f) : nearest;
  } else {
    static_assert(rounding == Rounding::kToEven || rounding == Rounding::kExact);
    return static_cast<To>(static_cast<float>(x));
  }
}
