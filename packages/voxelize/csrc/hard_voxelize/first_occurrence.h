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
#include <optional>
#include <type_traits>
#include <utility>

#include "../blocks.h"
#include "driving_ops/memory.h"
#include "driving_ops/radix_sort.h"
#include "driving_ops/threads.h"

namespace driving_ops {

// Fewer look-ups than this do not pay for moving the table to another core.
constexpr int64_t kLookupGrain = 32768;

template <class Key>
struct HashRound {
  using Word = std::make_unsigned_t<Key>;

  const Key* keys;
  const int32_t* pending;  // the positions to settle, or null for all of them
  int32_t* table;
  int slot_bits;
  Word multiplier;

  struct Block {
    int32_t positions[kBlock];
    Key keys[kBlock];
    int32_t slots[kBlock];
  };

  void read(int64_t first, int count, Block& __restrict block) const {
    if (pending) {
      for (int i = 0; i < count; ++i) block.keys[i] = keys[block.positions[i] = pending[first + i]];
    } else {
      for (int i = 0; i < count; ++i)
        block.positions[i] = first + i, block.keys[i] = keys[first + i];
    }
    const int shift = 8 * sizeof(Word) - slot_bits;
    for (int i = 0; i < count; ++i) block.slots[i] = block.keys[i] * multiplier >> shift;
  }

  // Leaves in each slot the earliest position that hashes to it. With `owned`, only in those slots.
  void claim_slots(int64_t items, std::optional<Range> owned) const {
    for (int64_t end = items; end > 0; end -= kBlock) {
      int count = std::min<int64_t>(end, kBlock);
      Block block;
      read(end - count, count, block);
      if (owned) {
        int32_t marks[kBlock];
        for (int i = 0; i < count; ++i) marks[i] = mark_within(block.slots[i], *owned);
        keep_marked(block.slots, marks, count, block.slots);
        count = keep_marked(block.positions, marks, count, block.positions);
      }
#pragma GCC unroll 4
      for (int i = count - 1; i >= 0; --i) table[block.slots[i]] = block.positions[i];
    }
  }

  // Writes `firsts`. Positions whose slot went to another key are listed from losers[range.begin]
  // on, for the next round; returns how many those are.
  int64_t look_up(Range range, int32_t* firsts, int32_t* losers) const {
    int64_t lost = 0;
    for_blocks(range, [&](int64_t first, int count) {
      Block block;
      read(first, count, block);
      int32_t of_pending[kBlock], marks[kBlock];
      int32_t* earliest = pending ? of_pending : firsts + first;
      // Two loops, so that more of each one's cache misses overlap.
#pragma GCC unroll 4
      for (int i = 0; i < count; ++i) earliest[i] = table[block.slots[i]];
      for (int i = 0; i < count; ++i) marks[i] = -(keys[earliest[i]] == block.keys[i]);
      if (pending) {
        for (int i = 0; i < count; ++i) firsts[block.positions[i]] = earliest[i];
      }
      lost += keep_marked(block.positions, marks, count, losers + range.begin + lost);
    });
    return lost;
  }
};

// `losers` is working space for `size` values.
template <class Key>
void find_first_occurrences(const Threads& threads, const Key* keys, int64_t size, int32_t* firsts,
                            int32_t* losers) {
  // 2^w over the golden ratio, made odd: it spreads neighbouring keys most evenly.
  constexpr typename HashRound<Key>::Word kMultiplier =
      0x9e3779b97f4a7c15 >> (64 - 8 * sizeof(Key)) | 1;
  const auto slot_bits = [](int64_t items) {
    return std::min(bit_width(items + items / 2 + 8), 31);
  };
  const Buffer<int32_t> table(int64_t{1} << slot_bits(size));
  const Buffer<int64_t> lost(threads.count);
  HashRound<Key> round{keys, nullptr, table.data(), 0, kMultiplier};
  for (int64_t left = size; left > 0; round.pending = losers, round.multiplier *= kMultiplier) {
    const int64_t items = std::exchange(left, 0), parts = threads.parts(items, kLookupGrain);
    round.slot_bits = slot_bits(items);
    threads.run(parts, [&](int64_t part) {
      const Range owned = even_part(int64_t{1} << round.slot_bits, parts, part);
      round.claim_slots(items, parts > 1 ? std::optional(owned) : std::nullopt);
    });
    threads.run(parts, [&](int64_t part) {
      lost[part] = round.look_up(even_part(items, parts, part), firsts, losers);
    });
    for (int64_t part = 0; part < parts; left += lost[part++]) {
      const int32_t* listed = losers + even_part(items, parts, part).begin;
      std::memmove(losers + left, listed, lost[part] * sizeof(int32_t));
    }
  }
}

}  // namespace driving_ops
