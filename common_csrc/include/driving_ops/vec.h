// Eight values at a time, in as many registers as the instruction set needs for them.
//
// The lane count is the same everywhere, so sums associate alike and every build gives the same
// bits. A compiler vector of eight lanes would be simpler, but where that is wider than a register,
// g++ compares it lane by lane.
#pragma once

#include <cstdint>
#include <type_traits>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define DRIVING_OPS_INLINE inline __attribute__((always_inline))

namespace driving_ops {

constexpr int kLanes = 8;
#ifdef __AVX2__
constexpr int kRegisterBytes = 32;
#else
constexpr int kRegisterBytes = 16;
#endif

// T is a 4- or 8-byte arithmetic type. Vec<T>{} is zero. Only vec_wide.h asks for more lanes.
template <class T, int Lanes = kLanes>
struct Vec {
  static constexpr int kPartBytes = kRegisterBytes * Lanes / kLanes;
  typedef T Register __attribute__((vector_size(kPartBytes)));
  static constexpr int kPartLanes = kPartBytes / sizeof(T);
  static constexpr int kParts = Lanes / kPartLanes;

  Register part[kParts];

  T operator[](int lane) const { return part[lane / kPartLanes][lane % kPartLanes]; }
};

// A comparison's result: each lane is all ones or all zeros.
template <class T>
using MaskLane = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
template <class T, int Lanes = kLanes>
using Mask = Vec<MaskLane<T>, Lanes>;

// Builds a vector register by register.
template <class Result, class PartAt>
DRIVING_OPS_INLINE Result from_parts(PartAt part_at) {
  Result result;
#pragma GCC unroll 4
  for (int i = 0; i < Result::kParts; ++i) result.part[i] = (typename Result::Register)part_at(i);
  return result;
}

// Builds a vector lane by lane.
template <class T, class LaneAt>
DRIVING_OPS_INLINE Vec<T> from_lanes(LaneAt lane_at) {
  using Register = typename Vec<T>::Register;
  return from_parts<Vec<T>>([&](int i) __attribute__((always_inline)) {
    const int at = i * Vec<T>::kPartLanes;
    if constexpr (Vec<T>::kPartLanes == 2) {
      return Register{lane_at(at), lane_at(at + 1)};
    } else if constexpr (Vec<T>::kPartLanes == 4) {
      return Register{lane_at(at), lane_at(at + 1), lane_at(at + 2), lane_at(at + 3)};
    } else {
      return Register{lane_at(0), lane_at(1), lane_at(2), lane_at(3),
                      lane_at(4), lane_at(5), lane_at(6), lane_at(7)};
    }
  });
}

template <class T>
DRIVING_OPS_INLINE Vec<T> broadcast(T value) {
  return from_lanes<T>([&](int) { return value; });
}

// 0, 1, ... 7
DRIVING_OPS_INLINE Vec<int32_t> lane_numbers() {
  return from_lanes<int32_t>([](int lane) { return lane; });
}

#define DRIVING_OPS_LANEWISE(Result, op)                                            \
  template <class T, int N>                                                         \
  DRIVING_OPS_INLINE Result<T, N> operator op(Vec<T, N> a, Vec<T, N> b) {           \
    return from_parts<Result<T, N>>([&](int i) { return a.part[i] op b.part[i]; }); \
  }
DRIVING_OPS_LANEWISE(Vec, +)
DRIVING_OPS_LANEWISE(Vec, -)
DRIVING_OPS_LANEWISE(Vec, *)
DRIVING_OPS_LANEWISE(Vec, /)
DRIVING_OPS_LANEWISE(Vec, &)
DRIVING_OPS_LANEWISE(Vec, |)
DRIVING_OPS_LANEWISE(Vec, ^)
DRIVING_OPS_LANEWISE(Mask, <)
DRIVING_OPS_LANEWISE(Mask, <=)
DRIVING_OPS_LANEWISE(Mask, >)
DRIVING_OPS_LANEWISE(Mask, >=)
DRIVING_OPS_LANEWISE(Mask, ==)
DRIVING_OPS_LANEWISE(Mask, !=)
#undef DRIVING_OPS_LANEWISE

template <class T, int N>
DRIVING_OPS_INLINE Vec<T, N>& operator+=(Vec<T, N>& a, Vec<T, N> b) {
  return a = a + b;
}

template <class T>
DRIVING_OPS_INLINE Vec<T> operator~(Vec<T> a) {
  return from_parts<Vec<T>>([&](int i) { return ~a.part[i]; });
}

template <class T, int N>
DRIVING_OPS_INLINE Vec<T, N> select(Mask<T, N> mask, Vec<T, N> yes, Vec<T, N> no) {
  return from_parts<Vec<T, N>>([&](int i) { return mask.part[i] < 0 ? yes.part[i] : no.part[i]; });
}

// a * b + c, rounded once with AVX2 and on Arm but twice in the x86 baseline. Never use it for
// geometry, where every build must pick the same cell.
template <class T>
DRIVING_OPS_INLINE Vec<T> multiply_add(Vec<T> a, Vec<T> b, Vec<T> c) {
  return from_parts<Vec<T>>([&](int i) {
#if defined(__AVX2__)
    if constexpr (sizeof(T) == 4) return _mm256_fmadd_ps(a.part[i], b.part[i], c.part[i]);
    if constexpr (sizeof(T) == 8) return _mm256_fmadd_pd(a.part[i], b.part[i], c.part[i]);
#elif defined(__aarch64__)
    if constexpr (sizeof(T) == 4) return vfmaq_f32(c.part[i], a.part[i], b.part[i]);
    if constexpr (sizeof(T) == 8) return vfmaq_f64(c.part[i], a.part[i], b.part[i]);
#else
    return a.part[i] * b.part[i] + c.part[i];
#endif
  });
}

// Both give `b` where either is NaN.
template <class T, int N>
DRIVING_OPS_INLINE Vec<T, N> min(Vec<T, N> a, Vec<T, N> b) {
  return from_parts<Vec<T, N>>(
      [&](int i) { return a.part[i] < b.part[i] ? a.part[i] : b.part[i]; });
}

template <class T, int N>
DRIVING_OPS_INLINE Vec<T, N> max(Vec<T, N> a, Vec<T, N> b) {
  return from_parts<Vec<T, N>>(
      [&](int i) { return a.part[i] > b.part[i] ? a.part[i] : b.part[i]; });
}

// Converts values as static_cast does; floats must fit the integer type.
template <class To, class From>
DRIVING_OPS_INLINE Vec<To> convert(Vec<From> a) {
  if constexpr (sizeof(To) == sizeof(From)) {
    using Register = typename Vec<To>::Register;
    return from_parts<Vec<To>>([&](int i) { return __builtin_convertvector(a.part[i], Register); });
  } else {
    return from_lanes<To>([&](int lane) { return static_cast<To>(a[lane]); });
  }
}

// The same bits as another type of the same width.
template <class To, class From>
DRIVING_OPS_INLINE Vec<To> reinterpret(Vec<From> a) {
  static_assert(sizeof(To) == sizeof(From));
  return from_parts<Vec<To>>([&](int i) { return a.part[i]; });
}

DRIVING_OPS_INLINE Vec<float> abs(Vec<float> a) {
  return reinterpret<float>(reinterpret<int32_t>(a) & broadcast<int32_t>(0x7fffffff));
}

// Bit i is set where lane i of the mask is.
DRIVING_OPS_INLINE unsigned lane_bits(Vec<int32_t> mask) {
#if defined(__AVX2__)
  return _mm256_movemask_ps((__m256)mask.part[0]);
#elif defined(__x86_64__)
  return _mm_movemask_ps((__m128)mask.part[0]) | _mm_movemask_ps((__m128)mask.part[1]) << 4;
#elif defined(__aarch64__)
  const auto bits = mask & from_lanes<int32_t>([](int lane) { return 1 << lane; });
  return vaddvq_s32(bits.part[0] | bits.part[1]);
#else
  unsigned bits = 0;
  for (int lane = 0; lane < kLanes; ++lane) bits |= mask[lane] & 1 << lane;
  return bits;
#endif
}

template <class T>
DRIVING_OPS_INLINE T sum(Vec<T> a) {
  return ((a[0] + a[4]) + (a[2] + a[6])) + ((a[1] + a[5]) + (a[3] + a[7]));
}

// Transposes the 4 x 4 block in the low lanes of four vectors, and the one in their high lanes.
template <class T>
DRIVING_OPS_INLINE void transpose_quads(Vec<T>* four) {
  using Register = typename Vec<T>::Register;
  if constexpr (sizeof(T) == 4) {
    const auto interleave = [](Register a, Register b, Register& low, Register& high) {
#ifdef __AVX2__
      low = (Register)_mm256_unpacklo_ps((__m256)a, (__m256)b);
      high = (Register)_mm256_unpackhi_ps((__m256)a, (__m256)b);
#else
      low = Register{a[0], b[0], a[1], b[1]};
      high = Register{a[2], b[2], a[3], b[3]};
#endif
    };
#pragma GCC unroll 2
    for (int i = 0; i < Vec<T>::kParts; ++i) {
      Register a, b, c, d;
      interleave(four[0].part[i], four[2].part[i], a, b);
      interleave(four[1].part[i], four[3].part[i], c, d);
      interleave(a, c, four[0].part[i], four[1].part[i]);
      interleave(b, d, four[2].part[i], four[3].part[i]);
    }
  } else {
    const Vec<T> rows[] = {four[0], four[1], four[2], four[3]};
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      four[i] = from_lanes<T>([&](int lane) { return rows[lane % 4][lane / 4 * 4 + i]; });
    }
  }
}

// Lane j of rows[i] becomes lane i of rows[j].
template <class T>
DRIVING_OPS_INLINE void transpose(Vec<T> (&rows)[kLanes]) {
  if constexpr (sizeof(T) == 4) {
    using Register [[maybe_unused]] = typename Vec<T>::Register;
    // Transposes every 4 x 4 block where it lies, then swaps the two off the diagonal.
    transpose_quads(rows);
    transpose_quads(rows + 4);
#pragma GCC unroll 4
    for (int row = 0; row < 4; ++row) {
      const Vec<T> top = rows[row], bottom = rows[row + 4];
#ifdef __AVX2__
      rows[row].part[0] =
          (Register)_mm256_permute2f128_ps((__m256)top.part[0], (__m256)bottom.part[0], 0x20);
      rows[row + 4].part[0] =
          (Register)_mm256_permute2f128_ps((__m256)top.part[0], (__m256)bottom.part[0], 0x31);
#else
      rows[row].part[1] = bottom.part[0];
      rows[row + 4].part[0] = top.part[1];
#endif
    }
  } else {
    Vec<T> columns[kLanes];
    for (int i = 0; i < kLanes; ++i) columns[i] = from_lanes<T>([&](int j) { return rows[j][i]; });
    for (int i = 0; i < kLanes; ++i) rows[i] = columns[i];
  }
}

}  // namespace driving_ops
