// Work across the lanes of one vector: its two halves, its sum and extremes, and packing chosen
// lanes.
#pragma once

#include <array>
#include <cstdint>

#include "driving_ops/vec_memory.h"

namespace driving_ops {

// A quad is four neighbouring values: half a vector.
constexpr int kQuad = kLanes / 2;

template <class T>
DRIVING_OPS_INLINE Vec<T> load_quads(const T* low, const T* high) {
#ifdef __AVX2__
  if constexpr (std::is_same_v<T, float>) {
    return {
        {_mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(low)), _mm_loadu_ps(high), 1)}};
  }
#endif
  return from_lanes<T>([&](int lane) { return lane < kQuad ? low[lane] : high[lane - kQuad]; });
}

template <class T>
struct Quad {
  typedef T Register __attribute__((vector_size(kQuad * sizeof(T)), aligned(sizeof(T))));
  Register values;
};

// Lanes 0 to 3 if `half` is 0, and 4 to 7 if it is 1.
template <class T>
DRIVING_OPS_INLINE Quad<T> quad_of(Vec<T> a, int half) {
#ifdef __AVX2__
  if constexpr (std::is_same_v<T, float>) {
    return {half ? _mm256_extractf128_ps(a.part[0], 1) : _mm256_castps256_ps128(a.part[0])};
  }
#endif
  const int at = half * kQuad;
  return {typename Quad<T>::Register{a[at], a[at + 1], a[at + 2], a[at + 3]}};
}

template <class T>
DRIVING_OPS_INLINE void store_quad(T* to, const Quad<T>& quad) {
  *reinterpret_cast<typename Quad<T>::Register*>(to) = quad.values;
}

template <class T>
DRIVING_OPS_INLINE void add_quad(T* to, const Quad<T>& quad) {
  *reinterpret_cast<typename Quad<T>::Register*>(to) += quad.values;
}

// `combine` over all lanes, in every lane of the result.
template <class T, class Combine>
DRIVING_OPS_INLINE Vec<T> across_lanes(Vec<T> a, Combine combine) {
  a = combine(a, from_lanes<T>([&](int lane) { return a[lane ^ 4]; }));
  a = combine(a, from_lanes<T>([&](int lane) { return a[lane ^ 2]; }));
  return combine(a, from_lanes<T>([&](int lane) { return a[lane ^ 1]; }));
}

// Lane i is the sum of the lanes of vectors[i], added in neighbouring pairs.
template <class T>
DRIVING_OPS_INLINE Vec<T> lane_sums(const Vec<T> (&vectors)[kLanes]) {
#ifdef __AVX2__
  if constexpr (std::is_same_v<T, float>) {
    const auto pairs = [](__m256 a, __m256 b) {
      return _mm256_shuffle_ps(a, b, 0x88) + _mm256_shuffle_ps(a, b, 0xdd);
    };
    const auto quads = [&](const Vec<float>* v) {
      return pairs(pairs(v[0].part[0], v[1].part[0]), pairs(v[2].part[0], v[3].part[0]));
    };
    const __m256 low = quads(vectors), high = quads(vectors + kQuad);
    return {{_mm256_permute2f128_ps(low, high, 0x20) + _mm256_permute2f128_ps(low, high, 0x31)}};
  }
#endif
  Vec<T> v[kLanes];
  for (int i = 0; i < kLanes; ++i) v[i] = vectors[i];
  transpose(v);
  return ((v[0] + v[1]) + (v[2] + v[3])) + ((v[4] + v[5]) + (v[6] + v[7]));
}

// No lane may be NaN.
template <class T>
DRIVING_OPS_INLINE Vec<T> least(Vec<T> a) {
  return across_lanes(a, [](Vec<T> x, Vec<T> y) { return min(x, y); });
}

template <class T>
DRIVING_OPS_INLINE Vec<T> greatest(Vec<T> a) {
  return across_lanes(a, [](Vec<T> x, Vec<T> y) { return max(x, y); });
}

// For each value of lane_bits, the lanes that are set.
inline constexpr auto kSetLanes = [] {
  std::array<std::array<uint8_t, kLanes>, 1 << kLanes> table{};
  for (int bits = 0; bits < 1 << kLanes; ++bits) {
    for (int lane = 0, count = 0; lane < kLanes; ++lane) {
      if (bits >> lane & 1) table[bits][count++] = lane;
    }
  }
  return table;
}();

// Stores the lanes named in `bits` side by side. May write up to kLanes values.
template <class T>
DRIVING_OPS_INLINE void store_packed(T* to, Vec<T> values, unsigned bits) {
  static_assert(sizeof(T) == 4);
#if defined(__AVX2__)
  const auto* lanes = reinterpret_cast<const __m128i*>(&kSetLanes[bits]);
  const __m256i order = _mm256_cvtepu8_epi32(_mm_loadl_epi64(lanes));
  using Register = typename Vec<T>::Register;
  store(to, Vec<T>{{(Register)_mm256_permutevar8x32_epi32((__m256i)values.part[0], order)}});
#else
  T lanes[kLanes];
  store(lanes, values);
  for (; bits != 0; bits &= bits - 1) *to++ = lanes[__builtin_ctz(bits)];
#endif
}

}  // namespace driving_ops
