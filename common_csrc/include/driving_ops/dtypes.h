// Element types, and conversion between storage and arithmetic precision.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#ifdef __F16C__
#include <immintrin.h>
#endif

namespace driving_ops {

template <class To, class From>
To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

// Storage only: g++ 12 lacks __bf16 on x86 and _Float16 on aarch64.
struct Half {
  uint16_t bits;
};
struct BFloat16 {
  uint16_t bits;
};

// The type in which values stored as T are computed and summed.
template <class T>
using Wide = std::conditional_t<std::is_class_v<T>, float, T>;

template <class T>
T widen(T value) {
  return value;
}

inline float widen(BFloat16 value) { return bit_cast<float>(uint32_t{value.bits} << 16); }

inline float widen(Half value) {
#if defined(__F16C__)
  return _cvtsh_ss(value.bits);
#elif defined(__aarch64__)
  return bit_cast<__fp16>(value.bits);
#else
  const uint32_t sign = uint32_t{value.bits & 0x8000u} << 16, rest = value.bits & 0x7fffu;
  if (rest >= 0x7c00) return bit_cast<float>(sign | 0x7f800000 | rest << 13);
  if (rest >= 0x0400) return bit_cast<float>(sign | ((rest << 13) + (112u << 23)));
  return bit_cast<float>(sign | bit_cast<uint32_t>(static_cast<float>(rest) * 0x1p-24f));
#endif
}

// Rounds to nearest, ties to even.
template <class T>
T narrow(Wide<T> value) {
  return value;
}

template <>
inline BFloat16 narrow<BFloat16>(float value) {
  if (value != value) return {0x7fc0};
  const auto bits = bit_cast<uint32_t>(value);
  return {static_cast<uint16_t>((bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
}

template <>
inline Half narrow<Half>(float value) {
#if defined(__F16C__)
  return {static_cast<uint16_t>(_cvtss_sh(value, _MM_FROUND_TO_NEAREST_INT))};
#elif defined(__aarch64__)
  return {bit_cast<uint16_t>(static_cast<__fp16>(value))};
#else
  const uint32_t bits = bit_cast<uint32_t>(value), rest = bits & 0x7fffffff;
  uint32_t magnitude;
  if (rest > 0x7f800000) {
    magnitude = 0x7e00;
  } else if (rest >= bit_cast<uint32_t>(0x1p16f)) {
    magnitude = 0x7c00;
  } else if (rest >= bit_cast<uint32_t>(0x1p-14f)) {
    magnitude = (rest - (112u << 23) + 0xfff + (rest >> 13 & 1)) >> 13;
  } else {
    // Floats near 0.5 are spaced like half's subnormals, so the addition does the rounding.
    magnitude = bit_cast<uint32_t>(bit_cast<float>(rest) + 0.5f) - bit_cast<uint32_t>(0.5f);
  }
  return {static_cast<uint16_t>((bits >> 16 & 0x8000) | magnitude)};
#endif
}

}  // namespace driving_ops
