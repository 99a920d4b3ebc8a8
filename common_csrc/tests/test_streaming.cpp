#include "driving_ops/memory.h"
#include "driving_ops/streaming.h"
#include "testing.h"

namespace driving_ops {

template <class T>
static bool streams_a_wide_vector() {
  const Buffer<T> from(kWideLanes), to(kWideLanes + 1, narrow<T>(-1));
  for (int lane = 0; lane < kWideLanes; ++lane) from[lane] = narrow<T>(lane + 0.5f);
  stream(to.data(), load_wide(from.data()));
  finish_streaming();
  bool same = widen(to[kWideLanes]) == -1;
  for (int lane = 0; lane < kWideLanes; ++lane) same &= widen(to[lane]) == lane + 0.5f;
  return same;
}

TEST(streaming_writes_each_lane_and_no_more) {
  CHECK(streams_a_wide_vector<Half>());
  CHECK(streams_a_wide_vector<float>());
  CHECK(streams_a_wide_vector<double>());
}

}  // namespace driving_ops
