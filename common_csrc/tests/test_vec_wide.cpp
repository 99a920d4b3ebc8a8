#include <cmath>
#include <cstring>

#include "driving_ops/vec_wide.h"
#include "testing.h"

using namespace driving_ops;

template <class T>
static void check_partial_wide_moves() {
  for (int count = 0; count <= kWideLanes; ++count) {
    std::vector<T> from(count), to(kWideLanes, narrow<T>(-9));
    for (int i = 0; i < count; ++i) from[i] = narrow<T>(i + 1);
    const auto loaded = load_first_wide(from.data(), count);
    store_first(to.data(), loaded, count);
    for (int lane = 0; lane < kWideLanes; ++lane) {
      CHECK(loaded[lane] == (lane < count ? lane + 1 : 0));
      CHECK(widen(to[lane]) == (lane < count ? lane + 1 : -9));
    }
  }
}

TEST(partial_wide_moves_touch_only_their_lanes) {
  check_partial_wide_moves<Half>();
  check_partial_wide_moves<BFloat16>();
  check_partial_wide_moves<float>();
  check_partial_wide_moves<double>();
}

// The products round, and so do the results as they are stored.
template <class T>
static void check_bits_of_plain_vectors() {
  constexpr int kCount = 4096;
  std::vector<T> values(kCount), plain(kCount), wide(kCount);
  for (int i = 0; i < kCount; ++i) values[i] = narrow<T>(std::sin(i) * std::exp2(i % 40 - 26));
  values[5] = narrow<T>(NAN), values[11] = narrow<T>(-INFINITY), values[14] = narrow<T>(-0.0f);
  const auto formula = [](auto x, auto factor) {
    return select(x < factor, multiply_add(x, factor, x * x), max(x / factor, factor));
  };
  const Wide<T> factor = 1.7;
  for (int i = 0; i < kCount; i += kLanes) {
    store(&plain[i], formula(load(&values[i]), broadcast(factor)));
  }
  for (int i = 0; i < kCount; i += kWideLanes) {
    store(&wide[i], formula(load_wide(&values[i]), broadcast_wide(factor)));
  }
  CHECK(std::memcmp(plain.data(), wide.data(), kCount * sizeof(T)) == 0);
}

TEST(wide_vectors_give_the_bits_of_plain_ones) {
  check_bits_of_plain_vectors<Half>();
  check_bits_of_plain_vectors<BFloat16>();
  check_bits_of_plain_vectors<float>();
  check_bits_of_plain_vectors<double>();
  CHECK(std::signbit(broadcast_wide(-0.0f)[kWideLanes - 1]));
}
