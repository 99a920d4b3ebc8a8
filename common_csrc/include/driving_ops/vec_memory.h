// Moving vectors to and from memory, at any alignment. Half types are widened on the way in and
// rounded on the way out.
#pragma once

#include <cstdint>
#include <cstring>

#include "driving_ops/dtypes.h"
#include "driving_ops/vec.h"

namespace driving_ops {

template <int N, class T>
DRIVING_OPS_INLINE Vec<T, N> load_unconverted(const T* from) {
  return from_parts<Vec<T, N>>([&](int i) {
    typename Vec<T, N>::Register part;
    std::memcpy(&part, from + i * Vec<T, N>::kPartLanes, sizeof part);
    return part;
  });
}

template <class T, int N>
DRIVING_OPS_INLINE void store_unconverted(T* to, Vec<T, N> values) {
  // Typed, unlike memcpy, so that the compiler knows the store leaves pointers and sizes alone.
  typedef T Unaligned __attribute__((vector_size(sizeof values.part[0]), aligned(sizeof(T))));
#pragma GCC unroll 4
  for (int i = 0; i < values.kParts; ++i) reinterpret_cast<Unaligned*>(to)[i] = values.part[i];
}

template <class T>
DRIVING_OPS_INLINE Vec<Wide<T>> load(const T* from) {
  return load_unconverted<kLanes>(from);
}

template <class T>
DRIVING_OPS_INLINE void store(T* to, Vec<Wide<T>> values) {
  store_unconverted(to, values);
}

// Without conversion instructions, these functions are too long to inline.
#if defined(__AVX2__) || defined(__aarch64__)
#define DRIVING_OPS_HALF_INLINE DRIVING_OPS_INLINE
#else
#define DRIVING_OPS_HALF_INLINE [[gnu::noinline]] inline
#endif

DRIVING_OPS_HALF_INLINE Vec<float> load(const Half* from) {
#if defined(__AVX2__)
  return {{_mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)))}};
#elif defined(__aarch64__)
  const float16x8_t halves = vreinterpretq_f16_u16(vld1q_u16(&from->bits));
  return {{vcvt_f32_f16(vget_low_f16(halves)), vcvt_high_f32_f16(halves)}};
#else
  return from_lanes<float>([&](int lane) { return widen(from[lane]); });
#endif
}

DRIVING_OPS_HALF_INLINE void store(Half* to, Vec<float> values) {
#if defined(__AVX2__)
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to),
                   _mm256_cvtps_ph(values.part[0], _MM_FROUND_TO_NEAREST_INT));
#elif defined(__aarch64__)
  const float16x8_t halves = vcvt_high_f16_f32(vcvt_f16_f32(values.part[0]), values.part[1]);
  vst1q_u16(&to->bits, vreinterpretq_u16_f16(halves));
#else
  for (int lane = 0; lane < kLanes; ++lane) to[lane] = narrow<Half>(values[lane]);
#endif
}

DRIVING_OPS_INLINE Vec<float> load(const BFloat16* from) {
#if defined(__AVX2__)
  const __m128i bits = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
  return {{(__m256)_mm256_slli_epi32(_mm256_cvtepu16_epi32(bits), 16)}};
#elif defined(__aarch64__)
  const uint16x8_t bits = vld1q_u16(&from->bits);
  return {
      {(float32x4_t)vshll_n_u16(vget_low_u16(bits), 16), (float32x4_t)vshll_high_n_u16(bits, 16)}};
#else
  return from_lanes<float>([&](int lane) { return widen(from[lane]); });
#endif
}

// Stores lanes that are below 2^16 as the bits of a half type.
template <class T>
DRIVING_OPS_INLINE void store_low_halves(T* to, Vec<uint32_t> halves) {
#if defined(__AVX2__)
  const auto all = (__m256i)halves.part[0];
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to),
                   _mm_packus_epi32(_mm256_castsi256_si128(all), _mm256_extracti128_si256(all, 1)));
#elif defined(__aarch64__)
  vst1q_u16(&to->bits, vmovn_high_u32(vmovn_u32(halves.part[0]), halves.part[1]));
#else
  for (int lane = 0; lane < kLanes; ++lane) to[lane].bits = halves[lane];
#endif
}

// Each value rounded to the nearest BFloat16, in the low half of its lane.
template <int N>
DRIVING_OPS_INLINE Vec<uint32_t, N> bfloat16_bits(Vec<float, N> values) {
  using Register = typename Vec<uint32_t, N>::Register;
  return from_parts<Vec<uint32_t, N>>([&](int i) {
    const auto bits = (Register)values.part[i];
    const Register rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16, nan = Register{} + 0x7fc0;
    return values.part[i] == values.part[i] ? rounded : nan;
  });
}

DRIVING_OPS_INLINE void store(BFloat16* to, Vec<float> values) {
  store_low_halves(to, bfloat16_bits(values));
}

// Each lane of `pairs` holds two 16-bit floats. Widens the first (`which` = 0) or the second (1).
template <class T>
DRIVING_OPS_INLINE Vec<float> widen_halves(Vec<uint32_t> pairs, int which) {
  const auto bits =
      from_parts<Vec<uint32_t>>([&](int i) { return pairs.part[i] >> 16 * which & 0xffff; });
  if constexpr (std::is_same_v<T, BFloat16>) {
    return from_parts<Vec<float>>([&](int i) { return bits.part[i] << 16; });
  }
  T values[kLanes];
  store_low_halves(values, bits);
  return load(values);
}

// One value in every lane.
template <class T>
DRIVING_OPS_INLINE Vec<Wide<T>> load_broadcast(const T* from) {
#ifdef __AVX2__
  if constexpr (std::is_same_v<T, Half>) return {{_mm256_cvtph_ps(_mm_set1_epi16(from->bits))}};
  if constexpr (std::is_same_v<T, BFloat16>) {
    return {{(__m256)_mm256_slli_epi32(_mm256_set1_epi16(from->bits), 16)}};
  }
#endif
  return broadcast(widen(*from));
}

// For a loaded vector that is used twice: g++ would otherwise load it again for each use.
template <class T>
DRIVING_OPS_INLINE Vec<T> in_register(Vec<T> values) {
#if defined(__AVX2__)
  if constexpr (Vec<T>::kParts == 1) asm("" : "+x"(values.part[0]));
#endif
  return values;
}

// The first `count` lanes, 0 <= count <= kLanes; the others are zero. Reads nothing past them.
template <class T>
DRIVING_OPS_INLINE Vec<Wide<T>> load_first(const T* from, int count) {
  if (count == kLanes) return load(from);
#ifdef __AVX2__
  if constexpr (sizeof(T) == 4) {
    const auto wanted = (__m256i)(lane_numbers() < broadcast(count)).part[0];
    const __m256i bits = _mm256_maskload_epi32(reinterpret_cast<const int*>(from), wanted);
    return {{(typename Vec<T>::Register)bits}};
  } else if constexpr (sizeof(T) == 2) {
    // A masked load moves 32 bits a lane, so the last of an odd number of halves is loaded
    // separately.
    const __m128i pairs = _mm_cmpgt_epi32(_mm_set1_epi32(count / 2), _mm_setr_epi32(0, 1, 2, 3));
    __m128i bits = _mm_maskload_epi32(reinterpret_cast<const int*>(from), pairs);
    if (count & 1) {
      const __m128i last =
          _mm_cmpeq_epi16(_mm_set1_epi16(count - 1), _mm_setr_epi16(0, 1, 2, 3, 4, 5, 6, 7));
      bits |= last & _mm_set1_epi16(from[count - 1].bits);
    }
    T lanes[kLanes];
    std::memcpy(lanes, &bits, sizeof lanes);
    return load(lanes);
  }
#endif
  return from_lanes<Wide<T>>([&](int lane) { return lane < count ? widen(from[lane]) : 0; });
}

template <class T>
DRIVING_OPS_INLINE void store_first(T* to, Vec<Wide<T>> values, int count) {
  if (count == kLanes) return store(to, values);
  T lanes[kLanes];
  store(lanes, values);
  // Copies of a fixed size are inlined, whereas one of `count` values would call memcpy.
  if (count & 4) std::memcpy(to, lanes, 4 * sizeof(T));
  if (count & 2) std::memcpy(to + (count & 4), lanes + (count & 4), 2 * sizeof(T));
  if (count & 1) to[count & 6] = lanes[count & 6];
}

}  // namespace driving_ops
