#include <cmath>

#include "driving_ops/vec_memory.h"
#include "testing.h"

using namespace driving_ops;

// Every finite value survives a round trip, and the midpoint to its neighbour goes to the even one.
template <class T>
static void check_rounding(uint16_t infinity) {
  for (uint16_t bits = 0; bits + 1 < infinity; ++bits) {
    const uint16_t next = bits + 1, even = bits % 2 ? next : bits, sign = 0x8000;
    const float low = widen(T{bits}), high = widen(T{next}), middle = low + (high - low) / 2;
    const float values[] = {
        low,      middle, std::nextafter(middle, low), std::nextafter(middle, high), -low, -middle,
        INFINITY, 3.4e38f};
    const int expected[] = {bits, even, bits, next, bits | sign, even | sign, infinity, infinity};
    T stored[kLanes];
    store(stored, load(values));
    for (int lane = 0; lane < kLanes; ++lane) {
      CHECK(stored[lane].bits == expected[lane] && narrow<T>(values[lane]).bits == expected[lane]);
      CHECK(load(stored)[lane] == widen(stored[lane]));
    }
  }
  T stored[kLanes];
  store(stored, broadcast(bit_cast<float>(0x7f800001)));
  CHECK(std::isnan(load(stored)[3]) && std::isnan(widen(narrow<T>(NAN))));
}

TEST(half_types_round_to_nearest_even) {
  CHECK(widen(Half{0x3c00}) == 1 && widen(Half{1}) == 0x1p-24f && widen(Half{0xfbff}) == -65504);
  CHECK(widen(BFloat16{0xc020}) == -2.5f);
  check_rounding<Half>(0x7c00);
  check_rounding<BFloat16>(0x7f80);
}

template <class T>
static void check_single_halves() {
  T values[2 * kLanes];
  for (int i = 0; i < 2 * kLanes; ++i) values[i] = narrow<T>(i - 5.5f);
  Vec<uint32_t> pairs;
  std::memcpy(&pairs, values, sizeof pairs);
  for (int i = 0; i < 2 * kLanes; ++i) {
    CHECK(widen_halves<T>(pairs, i % 2)[i / 2] == i - 5.5f);
    CHECK(lane_bits(load_broadcast(values + i) == broadcast(i - 5.5f)) == 0xff);
  }
}

TEST(half_types_widen_from_pairs_and_singly) {
  check_single_halves<Half>();
  check_single_halves<BFloat16>();
}

TEST(partial_moves_touch_only_their_lanes) {
  for (int count = 0; count <= kLanes; ++count) {
    const std::vector<float> threes(count, 3.0f);
    std::vector<Half> stored(kLanes, narrow<Half>(9));
    const Vec<float> loaded = load_first(threes.data(), count);
    store_first(stored.data(), loaded, count);
    CHECK(sum(loaded) == 3.0f * count);
    for (int lane = 0; lane < kLanes; ++lane) CHECK(widen(stored[lane]) == (lane < count ? 3 : 9));
  }
}

TEST(partial_loads_of_half_types_keep_their_order) {
  for (int count = 0; count <= kLanes; ++count) {
    std::vector<Half> halves(count);
    std::vector<BFloat16> brains(count);
    for (int i = 0; i < count; ++i)
      halves[i] = narrow<Half>(i + 1), brains[i] = narrow<BFloat16>(i + 1);
    for (int lane = 0; lane < kLanes; ++lane) {
      CHECK(load_first(halves.data(), count)[lane] == (lane < count ? lane + 1 : 0));
      CHECK(load_first(brains.data(), count)[lane] == (lane < count ? lane + 1 : 0));
    }
  }
}

TEST(masks_select_and_list_lanes) {
  const Vec<float> values = convert<float>(lane_numbers()) - broadcast(5.0f);
  const Mask<float> near = abs(values) < broadcast(2.0f);
  CHECK(lane_bits(near) == 0b01110000 && lane_bits(~near) == 0b10001111);
  CHECK(sum(select(near, broadcast(100.0f), values)) == 288);
  CHECK(sum(max(values, Vec<float>{})) == 3 && sum(min(values, Vec<float>{})) == -15);
}

template <class T>
static void check_transpose() {
  Vec<T> rows[kLanes];
  for (int row = 0; row < kLanes; ++row)
    rows[row] = from_lanes<T>([&](int i) { return T(row * 8 + i); });
  transpose(rows);
  for (int i = 0; i < 64; ++i) CHECK(rows[i % 8][i / 8] == i);
}

TEST(transpose_swaps_rows_and_lanes) {
  check_transpose<float>();
  check_transpose<int32_t>();
  check_transpose<double>();
}
