// For each key, the position at which it first occurs.
//
// A probing hash table mispredicts a branch on many keys and is serial, so this works in rounds.
// Every key writes its position to its slot, the last key first, which leaves the earliest
// position in each slot. Whoever then finds its own key at that position is done. Keys that lost
// their slot to another go into the next, much smaller round, under another hash. Only slots that
// were written are read, so the table is never cleared.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "blocks.h"
#include "driving_ops/memory.h"
#include "driving_ops/threads.h"
#include "radix_sort.h"

namespace driving_ops {

// Fewer look-ups than this do not pay for moving the table to another core.
constexpr int64_t kLookupGrain = 32768;

// `losers` is working space for `size` values.
template <class Key>
void find_first_occurrences(const Threads& threads, const Key* keys, int64_t size, int32_t* firsts,
                            int32_t* losers) {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  const auto slot_bits = [](int64_t items) { return bit_width(items + items / 2 + 8); };
  const Buffer<int32_t> table(int64_t{1} << slot_bits(size));
  const Buffer<int64_t> lost_ends(threads.count);

  // Settles what it can of position_of(0 .. items), and leaves the rest at the start of `losers`.
  const auto round = [&](int64_t items, uint64_t multiplier, auto position_of) {
    const auto slot_of = [=, slots = table.data(), shift = 64 - slot_bits(items)](int64_t at) {
      return slots + (keys[at] * multiplier >> shift);
    };
    for (int64_t item = items - 1; item >= 0; --item) {
      *slot_of(position_of(item)) = position_of(item);
    }
    const int64_t parts = threads.parts(items, kLookupGrain);
    threads.run(parts, [&](int64_t part) {
      const Range range = even_part(items, parts, part);
      int64_t lost = range.begin;
      for_blocks(range, [=, &lost](int64_t first, int count) {
        int32_t positions[kBlock], earliest[kBlock], marks[kBlock];
        // Two loops, so that more of each one's cache misses overlap.
        for (int i = 0; i < count; ++i) {
          positions[i] = position_of(first + i);
          firsts[positions[i]] = earliest[i] = *slot_of(positions[i]);
        }
        for (int i = 0; i < count; ++i) marks[i] = -(keys[earliest[i]] == keys[positions[i]]);
        lost += keep_marked(positions, marks, count, losers + lost);
      });
      lost_ends[part] = lost;
    });
    int64_t left = 0;
    for (int64_t part = 0; part < parts; ++part) {
      const int64_t begin = even_part(items, parts, part).begin, lost = lost_ends[part] - begin;
      std::memmove(losers + left, losers + begin, lost * sizeof(int32_t));
      left += lost;
    }
    return left;
  };

  uint64_t multiplier = kGoldenRatio;
  int64_t left = round(size, multiplier, [](int64_t item) { return item; });
  while (left > 0) {
    multiplier *= kGoldenRatio;
    left = round(left, multiplier, [=](int64_t item) { return losers[item]; });
  }
}

}  // namespace driving_ops
