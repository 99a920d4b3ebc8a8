// Sixteen values at a time with AVX-512, and eight, as a plain Vec, in every other build.
//
// Lanes never meet here: there is no sum or shuffle across them. A result's bits therefore do not
// depend on the width. Use these only in a kernel that measures faster with them.
#pragma once

#include <cstdint>

#include "driving_ops/vec_memory.h"

namespace driving_ops {

#ifdef __AVX512F__
constexpr int kWideLanes = 2 * kLanes;
#else
constexpr int kWideLanes = kLanes;
#endif

// Has Vec's operators, select, min, max, multiply_add, in_register, store and store_first.
template <class T>
using WideVec = Vec<T, kWideLanes>;

template <class T>
DRIVING_OPS_INLINE WideVec<T> broadcast_wide(T value) {
  // Subtracting zero spreads the value and, unlike adding it, keeps -0.
  return from_parts<WideVec<T>>([&](int) { return value - typename WideVec<T>::Register{}; });
}

#ifdef __AVX512F__

DRIVING_OPS_INLINE __mmask16 first_lanes(int count) { return (1u << count) - 1; }

template <class T>
DRIVING_OPS_INLINE WideVec<T> multiply_add(WideVec<T> a, WideVec<T> b, WideVec<T> c) {
  return from_parts<WideVec<T>>([&](int i) {
    if constexpr (sizeof(T) == 4) return _mm512_fmadd_ps(a.part[i], b.part[i], c.part[i]);
    if constexpr (sizeof(T) == 8) return _mm512_fmadd_pd(a.part[i], b.part[i], c.part[i]);
  });
}

// The first `count` lanes, 0 <= count <= kWideLanes; the others are zero. Reads nothing past them.
template <class T>
DRIVING_OPS_INLINE WideVec<Wide<T>> load_first_wide(const T* from, int count) {
  const __mmask16 lanes = first_lanes(count);
  return from_parts<WideVec<Wide<T>>>([&](int i) {
    if constexpr (std::is_same_v<T, Half>) {
      return _mm512_maskz_cvtph_ps(lanes, _mm256_maskz_loadu_epi16(lanes, from));
    } else if constexpr (std::is_same_v<T, BFloat16>) {
      const __m512i bits =
          _mm512_maskz_cvtepu16_epi32(lanes, _mm256_maskz_loadu_epi16(lanes, from));
      return (WideVec<uint32_t>::Register)bits << 16;
    } else if constexpr (sizeof(T) == 4) {
      return _mm512_maskz_loadu_epi32(lanes, from);
    } else {
      return _mm512_maskz_loadu_epi64(lanes >> i * kLanes, from + i * kLanes);
    }
  });
}

template <class T>
DRIVING_OPS_INLINE void store_first(T* to, WideVec<Wide<T>> values, int count) {
  const __mmask16 lanes = first_lanes(count);
  if constexpr (std::is_same_v<T, Half>) {
    const __m256i bits = _mm512_maskz_cvtps_ph(lanes, values.part[0], _MM_FROUND_TO_NEAREST_INT);
    _mm256_mask_storeu_epi16(to, lanes, bits);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    _mm512_mask_cvtepi32_storeu_epi16(to, lanes, (__m512i)bfloat16_bits(values).part[0]);
  } else if constexpr (sizeof(T) == 4) {
    _mm512_mask_storeu_epi32(to, lanes, (__m512i)values.part[0]);
  } else {
    _mm512_mask_storeu_epi64(to, lanes, (__m512i)values.part[0]);
    _mm512_mask_storeu_epi64(to + kLanes, lanes >> kLanes, (__m512i)values.part[1]);
  }
}

template <class T>
DRIVING_OPS_INLINE WideVec<Wide<T>> load_wide(const T* from) {
  if constexpr (sizeof(T) == 2) {
    return load_first_wide(from, kWideLanes);
  } else {
    return load_unconverted<kWideLanes>(from);
  }
}

template <class T>
DRIVING_OPS_INLINE void store(T* to, WideVec<Wide<T>> values) {
  if constexpr (sizeof(T) == 2) {
    store_first(to, values, kWideLanes);
  } else {
    store_unconverted(to, values);
  }
}

template <class T>
DRIVING_OPS_INLINE WideVec<T> in_register(WideVec<T> values) {
  if constexpr (WideVec<T>::kParts == 1) asm("" : "+v"(values.part[0]));
  return values;
}

#else

template <class T>
DRIVING_OPS_INLINE WideVec<Wide<T>> load_first_wide(const T* from, int count) {
  return load_first(from, count);
}

template <class T>
DRIVING_OPS_INLINE WideVec<Wide<T>> load_wide(const T* from) {
  return load(from);
}

#endif

}  // namespace driving_ops
