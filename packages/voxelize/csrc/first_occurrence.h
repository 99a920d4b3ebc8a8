// For each key, the position at which it first occurs.
//
// A probing hash table mispredicts a branch on most keys, so this works in rounds without any.
// Every key writes its position to its slot, the last key first, which leaves the earliest
// position in each slot. Whoever then finds its own key at that position is done. Keys that lost
// their slot to another go into the next, much smaller round, under another hash. Only slots that
// were written are read, so the table is never cleared.
#pragma once

#include <cstdint>

#include "driving_ops/memory.h"
#include "radix_sort.h"

namespace driving_ops {

template <class Key>
void find_first_occurrences(const Key* keys, int64_t size, int32_t* firsts) {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  const auto slot_bits = [](int64_t items) { return bit_width(items + items / 2 + 8); };
  const Buffer<int32_t> slots(int64_t{1} << slot_bits(size)), unsettled(size);
  int32_t *table = slots.data(), *losers = unsettled.data();

  const auto round = [=](int64_t items, uint64_t multiplier, auto position_of) {
    const int shift = 64 - slot_bits(items);
    const auto slot_of = [=](Key key) { return table + (key * multiplier >> shift); };
    for (int64_t item = items - 1; item >= 0; --item) {
      const int32_t position = position_of(item);
      *slot_of(keys[position]) = position;
    }
    int64_t lost = 0;
    for (int64_t item = 0; item < items; ++item) {
      const int32_t position = position_of(item);
      const Key key = keys[position];
      const int32_t earliest = *slot_of(key);
      firsts[position] = earliest;
      losers[lost] = position;
      lost += keys[earliest] != key;
    }
    return lost;
  };

  uint64_t multiplier = kGoldenRatio;
  int64_t left = round(size, multiplier, [](int64_t item) { return item; });
  while (left > 0) {
    multiplier *= kGoldenRatio;
    left = round(left, multiplier, [=](int64_t item) { return losers[item]; });
  }
}

}  // namespace driving_ops
