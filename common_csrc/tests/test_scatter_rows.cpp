#include <vector>

#include "driving_ops/scatter_rows.h"
#include "testing.h"

namespace driving_ops {

TEST(rows_are_summed_into_cells_and_gathered_back) {
  constexpr int64_t kBatch = 3, kArea = 1237, kRows = 9000;
  for (const int64_t channels : {1, 8, 21}) {
    std::vector<float> rows(kRows * channels), expected(kBatch * channels * kArea);
    std::vector<float> map(expected.size(), -1), gathered(rows.size(), -1);
    const auto tensor = [](std::vector<float>& values, int64_t dims, int64_t a, int64_t b,
                           int64_t c) {
      return Tensor{Kind::f32, dims, values.data(), {a, b, c}, {b * c, c, 1}};
    };
    const Threads threads = team_of(3);
    const auto cells = find_cells(threads, kRows, [](int64_t row) {
      return row % 7 == 0 ? -1 : row * row % (kBatch * kArea);
    });
    const auto at = [&](int64_t row, int64_t c) {
      return (cells[row] / kArea * channels + c) * kArea + cells[row] % kArea;
    };
    for (int64_t i = 0; i < kRows * channels; ++i) {
      rows[i] = 0.1f * (i % 101);
      if (cells[i / channels] >= 0) expected[at(i / channels, i % channels)] += rows[i];
    }
    const Tensor map_tensor = tensor(map, 3, kBatch, channels, kArea);
    scatter_rows(threads, tensor(rows, 2, kRows, channels, 1), cells.data(), map_tensor);
    CHECK(map == expected);
    gather_rows(threads, map_tensor, cells.data(), tensor(gathered, 2, kRows, channels, 1));
    for (int64_t i = 0; i < kRows * channels; ++i) {
      CHECK(gathered[i] == (cells[i / channels] < 0 ? 0 : map[at(i / channels, i % channels)]));
    }
  }
}

}  // namespace driving_ops
