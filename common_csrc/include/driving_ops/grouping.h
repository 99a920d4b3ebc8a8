// Stable grouping of items by a small integer key. One thread can then sum all the items of an
// output, so scatters need no atomics.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "driving_ops/memory.h"
#include "driving_ops/threads.h"

namespace driving_ops {

// A parallel counting sort of fewer than 2^31 items. key_of(item) lies in [0, keys), or is negative
// to leave the item out; it is called twice for each item. Fills offsets[0 .. keys] and calls
// place(position, item) once for each item kept: key k's items get the positions
// offsets[k] .. offsets[k + 1] - 1 in input order.
template <class KeyOf, class Place>
void group_by_key(const Threads& threads, int64_t items, int64_t keys, int32_t* offsets,
                  const KeyOf& key_of, const Place& place) {
  // Each part has a histogram of its own, so it should have at least as many items as keys.
  const int64_t parts = threads.parts(items, std::max<int64_t>(keys, 8192));
  const Buffer<int32_t> cursors(parts * keys);
  threads.run(parts, [&](int64_t part) {
    int32_t* counts = &cursors[part * keys];
    std::fill_n(counts, keys, 0);
    const Range range = even_part(items, parts, part);
    for (int64_t item = range.begin; item < range.end; ++item) {
      if (const int64_t key = key_of(item); key >= 0) ++counts[key];
    }
  });
  int32_t position = 0;
  for (int64_t key = 0; key < keys; ++key) {
    offsets[key] = position;
    for (int64_t part = 0; part < parts; ++part) {
      position += std::exchange(cursors[part * keys + key], position);
    }
  }
  offsets[keys] = position;
  threads.run(parts, [&](int64_t part) {
    int32_t* next = &cursors[part * keys];
    const Range range = even_part(items, parts, part);
    for (int64_t item = range.begin; item < range.end; ++item) {
      if (const int64_t key = key_of(item); key >= 0) place(next[key]++, item);
    }
  });
}

}  // namespace driving_ops
