#include <cmath>
#include <vector>

#include "driving_ops/row_groups.h"
#include "testing.h"

namespace driving_ops {

TEST(groups_of_rows_reduce_in_every_channel_tile) {
  constexpr int kChannels = 32 + 16 + 8 + 3;
  const float row_values[] = {1, 4, NAN, 4, -INFINITY, NAN};
  std::vector<float> matrix, out(3 * kChannels);
  for (const float value : row_values) matrix.insert(matrix.end(), kChannels, value);
  const Rows<float> rows{matrix.data(), kChannels};
  const int32_t offsets[] = {0, 3, 4, 7}, members[] = {0, 1, 3, 4, 1, 2, 5};
  const Groups groups{offsets, members, 3};

  const float of_first_group[] = {4, 3, 9};
  for (const Reduction reduction : {Reduction::max, Reduction::mean, Reduction::sum}) {
    reduce_groups(reduction, rows, kChannels, groups, {0, 3},
                  [&](int64_t group) { return &out[group * kChannels]; });
    for (int channel = 0; channel < kChannels; ++channel) {
      CHECK(out[channel] == of_first_group[static_cast<int>(reduction)]);
      CHECK(out[kChannels + channel] == -INFINITY && std::isnan(out[2 * kChannels + channel]));
    }
  }

  std::vector<int32_t> winners(3 * padded(kChannels));
  find_winners(rows, kChannels, groups, {0, 3}, winners.data());
  const int32_t first_of_the_best[] = {1, 4, 2};
  for (int at = 0; at < 3 * kChannels; ++at) {
    const int group = at / kChannels;
    CHECK(winners[group * padded(kChannels) + at % kChannels] == first_of_the_best[group]);
  }
}

TEST(streamed_results_equal_stored_ones) {
  constexpr int kChannels = 96;
  std::vector<BFloat16> matrix(2 * kChannels);
  for (int at = 0; at < 2 * kChannels; ++at) matrix[at] = narrow<BFloat16>(at);
  const int32_t offsets[] = {0, 2}, members[] = {0, 1};
  const Buffer<BFloat16> out(kChannels);
  reduce_groups(
      Reduction::mean, Rows<BFloat16>{matrix.data(), kChannels}, kChannels, {offsets, members, 1},
      {0, 1}, [&](int64_t) { return out.data(); }, true);
  for (int at = 0; at < kChannels; ++at) CHECK(widen(out[at]) == at + kChannels / 2);
}

}  // namespace driving_ops
