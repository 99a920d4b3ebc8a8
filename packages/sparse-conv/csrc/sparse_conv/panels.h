// Both passes keep a block of sums in registers, with lanes across the output channels. A panel is
// the run of channels that one block covers.
//
// Lanes never meet, and each sum takes its terms in a fixed order. So the shape of a block, which
// follows the instruction set, does not change a result's bits.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "driving_ops/threads.h"
#include "driving_ops/vec_wide.h"

namespace driving_ops {

#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kVectorRegisters = 32;
#else
constexpr int kVectorRegisters = 16;
#endif

// How many vectors of sums leave registers for the factors.
template <class T>
constexpr int kMostSums = kVectorRegisters * 3 / 4 / WideVec<T>::kParts;

template <class T>
constexpr int kWidestPanel = kMostSums<T> >= 24   ? 4
                             : kMostSums<T> >= 12 ? 2
                                                  : 1;

inline int64_t in_whole_vectors(int64_t channels) {
  return ceil_div(channels, kWideLanes) * kWideLanes;
}

// Calls body(first channel, vectors) for the panels that cover `channels`, the widest first.
// `vectors` is a compile-time constant.
template <class T, int Vectors = kWidestPanel<T>, class Body>
void for_panels(int64_t channels, const Body& body, int64_t first = 0) {
  for (; first + (Vectors - 1) * kWideLanes < channels; first += Vectors * kWideLanes) {
    body(first, std::integral_constant<int, Vectors>{});
  }
  if constexpr (Vectors > 1) for_panels<T, Vectors / 2>(channels, body, first);
}

// sums[row] += factor_of(row) * the Vectors vectors at `panel`
template <class T, int Rows, int Vectors, class FactorOf>
DRIVING_OPS_INLINE void add_outer_product(WideVec<T> (&sums)[Rows][Vectors], const T* panel,
                                          FactorOf factor_of) {
  WideVec<T> lanes[Vectors];
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v) lanes[v] = in_register(load_wide(panel + v * kWideLanes));
#pragma GCC unroll 16
  for (int row = 0; row < Rows; ++row) {
    const WideVec<T> factor = broadcast_wide(factor_of(row));
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) sums[row][v] = multiply_add(factor, lanes[v], sums[row][v]);
  }
}

// Calls body(sum, row, first channel) for each vector of a block.
template <class T, int Rows, int Vectors, class Body>
DRIVING_OPS_INLINE void for_sums(WideVec<T> (&sums)[Rows][Vectors], Body body) {
#pragma GCC unroll 16
  for (int row = 0; row < Rows; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) body(sums[row][v], row, v * kWideLanes);
  }
}

}  // namespace driving_ops
