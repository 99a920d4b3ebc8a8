// A parallel stable sort of integer keys, and the runs of equal keys that it leaves.
#pragma once

#include <cstdint>
#include <numeric>
#include <utility>

#include "driving_ops/grouping.h"
#include "driving_ops/memory.h"
#include "driving_ops/threads.h"

namespace driving_ops {

// How many bits `value` needs.
inline int bit_width(uint64_t value) { return value ? 64 - __builtin_clzll(value) : 0; }

// Sorts `items` by the low `bits` bits of key_of(item), least significant digit first.
template <class Item, class KeyOf>
void sort_by_digits(const Threads& threads, Buffer<Item>& items, int bits, KeyOf key_of) {
  // More digit values than this would be more write streams than the first-level cache holds.
  constexpr int kMaxDigitBits = 10;
  int32_t offsets[(1 << kMaxDigitBits) + 1];
  const int passes = ceil_div(bits, kMaxDigitBits);
  Buffer<Item> spare(items.size());
  for (int pass = 0; pass < passes; ++pass) {
    const Range digit = even_part(bits, passes, pass);
    const uint32_t mask = (1u << digit.size()) - 1;
    const Item* from = items.data();
    Item* to = spare.data();
    group_by_key(
        threads, items.size(), mask + 1, offsets,
        [=](int64_t at) { return static_cast<uint32_t>(key_of(from[at]) >> digit.begin) & mask; },
        [=](int64_t position, int64_t at) { to[position] = from[at]; });
    std::swap(items, spare);
  }
}

// Sorts fewer than 2^31 keys, all below 2^bits, and gives in `order` where each came from. Equal
// keys stay in input order. Time grows with `bits`, so pack keys tightly. `keys.data()` may change.
inline void radix_sort(const Threads& threads, Buffer<uint64_t>& keys, int bits, int32_t* order) {
  const auto for_each = [&](auto body) {
    threads.for_ranges(keys.size(), 16384, [&](Range range) {
      const auto local = body;
      for (int64_t at = range.begin; at < range.end; ++at) local(at);
    });
  };
  if (const int index_bits = bit_width(keys.size()); bits + index_bits <= 64) {
    // A key and its index share one word, which halves what each pass moves.
    for_each([=, words = keys.data()](int64_t at) { words[at] = words[at] << index_bits | at; });
    sort_by_digits(threads, keys, bits, [=](uint64_t word) { return word >> index_bits; });
    for_each([=, words = keys.data()](int64_t at) {
      order[at] = words[at] & ((uint64_t{1} << index_bits) - 1);
      words[at] >>= index_bits;
    });
    return;
  }
  struct Indexed {
    uint64_t key;
    int64_t index;
  };
  Buffer<Indexed> items(keys.size());
  for_each([&](int64_t at) { items[at] = {keys[at], at}; });
  sort_by_digits(threads, items, bits, [](Indexed item) { return item.key; });
  for_each([&](int64_t at) { keys[at] = items[at].key, order[at] = items[at].index; });
}

// Writes where each run of equal keys starts within sorted[range], and returns how many there are.
// `starts` needs room for that many.
inline int64_t find_runs(const Threads& threads, const uint64_t* sorted, Range range,
                         int32_t* starts) {
  if (range.size() == 0) return 0;
  starts[0] = range.begin;
  const int64_t parts = threads.parts(range.size(), 16384);
  const auto part_after_first = [&](int64_t part) {
    const Range share = even_part(range.size() - 1, parts, part);
    return Range{range.begin + 1 + share.begin, range.begin + 1 + share.end};
  };
  const Buffer<int64_t> runs_before(parts + 1, 1);
  threads.run(parts, [&](int64_t part) {
    const auto [begin, end] = part_after_first(part);
    int64_t runs = 0;
    for (int64_t at = begin; at < end; ++at) runs += sorted[at] != sorted[at - 1];
    runs_before[part + 1] = runs;
  });
  std::partial_sum(&runs_before[0], &runs_before[0] + parts + 1, &runs_before[0]);
  threads.run(parts, [&](int64_t part) {
    // Every position is written and only a start is kept, since a branch here is unpredictable.
    int64_t run = runs_before[part];
    for (int64_t at = part_after_first(part).begin; run < runs_before[part + 1]; ++at) {
      starts[run] = at;
      run += sorted[at] != sorted[at - 1];
    }
  });
  return runs_before[parts];
}

}  // namespace driving_ops
