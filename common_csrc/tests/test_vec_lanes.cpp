#include "driving_ops/vec_lanes.h"
#include "testing.h"

using namespace driving_ops;

template <class T>
static void check_quads() {
  T values[4 * kLanes], sums[kQuad];
  for (int i = 0; i < 4 * kLanes; ++i) values[i] = i;
  Vec<T> rows[kQuad];
  for (int i = 0; i < kQuad; ++i) rows[i] = load_quads(values + 4 * i, values + 16 + 4 * i);
  transpose_quads(rows);
  for (int i = 0; i < 4 * kLanes; ++i) CHECK(rows[i % 4][i / 4] == i);
  store_quad(sums, quad_of(rows[0], 0));
  add_quad(sums, quad_of(rows[1], 1));
  for (int i = 0; i < kQuad; ++i) CHECK(sums[i] == 17 + 8 * i);
}

TEST(quads_are_moved_and_transposed) {
  check_quads<float>();
  check_quads<double>();
}

TEST(extremes_reach_every_lane) {
  for (int at = 0; at < kLanes; ++at) {
    const auto values = from_lanes<int32_t>([&](int lane) { return (lane + at) % kLanes - 2; });
    CHECK(lane_bits(least(values) == broadcast(-2)) == 0xff);
    CHECK(lane_bits(greatest(convert<float>(values)) == broadcast(5.0f)) == 0xff);
  }
}

TEST(chosen_lanes_are_packed_in_order) {
  for (unsigned bits = 0; bits < 256; ++bits) {
    int32_t packed[kLanes];
    store_packed(packed, lane_numbers(), bits);
    for (int lane = 0, count = 0; lane < kLanes; ++lane) {
      if (bits >> lane & 1) CHECK(packed[count++] == lane);
    }
  }
}

template <class T>
static void check_lane_sums() {
  // Added from left to right these would round differently.
  const T big = std::is_same_v<T, float> ? 0x1p24 : 0x1p53, lanes[] = {big, 0, 1, 1, 0, 0, 1, 1};
  Vec<T> vectors[kLanes];
  for (int i = 0; i < kLanes; ++i) vectors[i] = load(lanes) * broadcast<T>(1 << i);
  for (int i = 0; i < kLanes; ++i) CHECK(lane_sums(vectors)[i] == (big + 4) * (1 << i));
}

TEST(lanes_are_summed_in_pairs) {
  check_lane_sums<float>();
  check_lane_sums<double>();
}
