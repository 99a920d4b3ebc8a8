// A parallel stable sort of integer keys, and the runs of equal keys that it leaves.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>

#include "driving_ops/grouping.h"
#include "driving_ops/memory.h"
#include "driving_ops/threads.h"

namespace driving_ops {

// How many bits `value` needs.
inline int bit_width(uint64_t value) { return value ? 64 - __builtin_clzll(value) : 0; }

// A pass writes to one place for each digit value. More would not stay in the first-level cache.
constexpr int kMaxDigitBits = 10;

// A key and its index in one word, which halves what each pass moves.
struct PackedItems {
  using Item = uint64_t;
  int index_bits;

  Item make(uint64_t key, int64_t index) const { return key << index_bits | index; }
  uint64_t key(Item item) const { return item >> index_bits; }
  int32_t index(Item item) const { return item & ((uint64_t{1} << index_bits) - 1); }
};

// For keys that leave no room in their word for the index.
struct WideItems {
  struct Item {
    uint64_t key;
    int64_t index;
  };

  Item make(uint64_t key, int64_t index) const { return {key, index}; }
  uint64_t key(Item item) const { return item.key; }
  int32_t index(Item item) const { return item.index; }
};

// Sorts `size` items by the low `bits` bits of their keys, least significant digit first. Returns
// which of `from` and `to` holds the result.
template <class Items, class Item>
const Item* sort_bucket(Items items, Item* from, Item* to, int64_t size, int bits) {
  if (size < 2 || bits == 0) return from;
  // A histogram much longer than the bucket would cost more than a further pass.
  const int passes = ceil_div(bits, std::min(bit_width(size) + 1, kMaxDigitBits));
  const int digit_bits = ceil_div(bits, passes);
  const uint32_t mask = (1u << digit_bits) - 1;
  const auto digit_of = [=](Item item, int pass) {
    return items.key(item) >> pass * digit_bits & mask;
  };
  int32_t histograms[2][1 << kMaxDigitBits];
  for (int pass = 0; pass < passes; ++pass) {
    int32_t* next = histograms[pass % 2];
    if (pass % 2 == 0) {
      // Counts two digits in one pass. Neighbours often share a digit, so each increment waits for
      // the last; two histograms overlap those waits.
      const int later = std::min(pass + 1, passes - 1);
      for (int32_t* counts : histograms) std::fill_n(counts, mask + 1, 0);
      for (int64_t at = 0; at < size; ++at) {
        const Item item = from[at];
        ++histograms[0][digit_of(item, pass)], ++histograms[1][digit_of(item, later)];
      }
    }
    if (next[digit_of(from[0], pass)] == size) continue;
    std::exclusive_scan(next, next + mask + 1, next, 0);
    for (int64_t at = 0; at < size; ++at) {
      const Item item = from[at];
      to[next[digit_of(item, pass)]++] = item;
    }
    std::swap(from, to);
  }
  return from;
}

// One pass over memory deals the items into buckets by their top digit. Each bucket is then sorted
// in the cache of one thread.
template <class Items>
void sort_in_buckets(const Threads& threads, Items items, uint64_t* keys, int64_t size, int bits,
                     int32_t* order) {
  using Item = typename Items::Item;
  const int top_bits = std::min(bits, std::clamp(bit_width(size) - 9, 1, kMaxDigitBits));
  const int low_bits = bits - top_bits;
  constexpr int kAhead = 64 / sizeof(Item);
  const Buffer<Item> buffer(size + kAhead);
  Item* dealt = buffer.data();
  int32_t offsets[(1 << kMaxDigitBits) + 1];
  group_by_key(
      threads, size, 1 << top_bits, offsets,
      [=](int64_t at) { return static_cast<uint32_t>(keys[at] >> low_bits); },
      [=](int64_t position, int64_t at) {
        dealt[position] = items.make(keys[at], at);
        // There are too many buckets for the hardware prefetcher to track.
        __builtin_prefetch(dealt + position + kAhead, 1);
      });
  threads.for_segments(offsets, 1 << top_bits, 0, 8192, [&, items](Range buckets) {
    Buffer<Item> spare;
    for (int64_t bucket = buckets.begin; bucket < buckets.end; ++bucket) {
      const int64_t first = offsets[bucket], count = offsets[bucket + 1] - first;
      if (count > spare.size()) spare = Buffer<Item>(count);
      const Item* sorted = sort_bucket(items, dealt + first, spare.data(), count, low_bits);
      for (int64_t at = 0; at < count; ++at) {
        const Item item = sorted[at];
        keys[first + at] = items.key(item), order[first + at] = items.index(item);
      }
    }
  });
}

// Sorts fewer than 2^31 keys, all below 2^bits, and gives in `order` where each came from. Equal
// keys stay in input order. Time grows with `bits`, so pack keys tightly.
inline void radix_sort(const Threads& threads, const Buffer<uint64_t>& keys, int bits,
                       int32_t* order) {
  if (const int index_bits = bit_width(keys.size()); bits + index_bits <= 64) {
    sort_in_buckets(threads, PackedItems{index_bits}, keys.data(), keys.size(), bits, order);
  } else {
    sort_in_buckets(threads, WideItems{}, keys.data(), keys.size(), bits, order);
  }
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
    // Stores every position but advances only past a start, since a branch here is unpredictable.
    int64_t run = runs_before[part];
    for (int64_t at = part_after_first(part).begin; run < runs_before[part + 1]; ++at) {
      starts[run] = at;
      run += sorted[at] != sorted[at - 1];
    }
  });
  return runs_before[parts];
}

}  // namespace driving_ops
