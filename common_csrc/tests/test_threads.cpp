#include <algorithm>
#include <random>
#include <string>

#include "driving_ops/grouping.h"
#include "testing.h"

using namespace driving_ops;

TEST(ranges_cover_every_item_once) {
  for (const int64_t size : {0, 1, 7, 1000}) {
    std::vector<int> visits(size);
    team_of(5).for_ranges(size, 3, [&](Range range) {
      for (int64_t item = range.begin; item < range.end; ++item) ++visits[item];
    });
    CHECK(visits == std::vector<int>(size, 1));
  }
}

// As when OpenMP grants fewer threads than were asked for.
TEST(a_thread_starts_with_its_share_and_then_takes_the_others) {
  const auto only_one = [](void (*work)(void*), void* data, unsigned, unsigned) { work(data); };
  std::vector<int64_t> order;
  Threads{only_one, [] { return 1; }, 3}.run(6, [&](int64_t task) { order.push_back(task); });
  CHECK(order == std::vector<int64_t>{2, 3, 4, 5, 0, 1});
}

TEST(segments_are_split_by_their_items) {
  const int32_t offsets[] = {0, 90, 120, 150, 180, 180, 180};
  const Range first = balanced_part(offsets, 6, 0, 2, 0), last = balanced_part(offsets, 6, 0, 2, 1);
  CHECK(first.begin == 0 && first.end == 1 && last.begin == 1 && last.end == 6);
}

TEST(the_lowest_failing_task_is_reported) {
  Error error;
  CHECK(!attempt(error, [] {
    team_of(4).run(100, [](int64_t task) {
      if (task >= 40) fail(Fault::index, "task %" PRId64, task);
    });
  }));
  CHECK(error.fault == Fault::index && error.message == std::string("task 40"));
}

TEST(grouping_is_a_stable_sort_that_drops_negative_keys) {
  std::mt19937 random(0);
  std::vector<int32_t> keys(50000), expected;
  for (size_t item = 0; item < keys.size(); ++item) {
    keys[item] = static_cast<int32_t>(random() % 100) - 5;
    if (keys[item] >= 0) expected.push_back(item);
  }
  std::stable_sort(expected.begin(), expected.end(),
                   [&](int a, int b) { return keys[a] < keys[b]; });
  for (const int threads : {1, 2, 5}) {
    std::vector<int32_t> offsets(101), order(expected.size());
    group_by_key(
        team_of(threads), keys.size(), 100, offsets.data(),
        [&](int64_t item) { return keys[item]; },
        [&](int32_t position, int64_t item) { order[position] = item; });
    CHECK(order == expected);
    for (int key = 0; key < 100; ++key) {
      CHECK(offsets[key + 1] - offsets[key] == std::count(keys.begin(), keys.end(), key));
    }
  }
}
