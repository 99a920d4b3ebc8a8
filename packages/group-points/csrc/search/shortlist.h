// The k best points so far, by squared distance and then index. A list starts out filled with a
// placeholder entry, so that a point gets in only by beating the worst entry.
#pragma once

#include <algorithm>
#include <cstdint>

#include "cloud.h"
#include "driving_ops/memory.h"
#include "driving_ops/threads.h"

namespace driving_ops {

struct Entries {
  Vec<float> distance;
  Vec<int32_t> index;
};

DRIVING_OPS_INLINE Mask<float> beats(const Entries& a, const Entries& b) {
  return (a.distance < b.distance) | ((a.distance == b.distance) & (a.index < b.index));
}

// Kept in order. An insertion rewrites the whole list, but has no branch to mispredict.
class SortedShortlist {
 public:
  static constexpr int64_t kLongest = 256;

  explicit SortedShortlist(int64_t size) : size_(size) {}

  void fill(float distance, int32_t index) {
    std::fill_n(entries_, ceil_div(size_, kLanes), Entries{broadcast(distance), broadcast(index)});
  }

  float distance_at(int64_t i) const { return entries_[i / kLanes].distance[i % kLanes]; }

  Entries worst() const {
    return {broadcast(distance_at(size_ - 1)), broadcast(index_at(size_ - 1))};
  }

  DRIVING_OPS_INLINE void offer(float distance, int32_t index) {
    const Entries offered{broadcast(distance), broadcast(index)};
    Entries carry = offered;
    for (Entries *at = entries_, *end = at + ceil_div(size_, kLanes); at < end; ++at) {
      const auto beaten = beats(offered, *at);
      make_room(at->distance, beaten, offered.distance, carry.distance);
      make_room(at->index, beaten, offered.index, carry.index);
    }
  }

  void write(int32_t* to) const {
    for (int64_t i = 0; i < size_; ++i) to[i] = index_at(i);
  }

 private:
  // Moves the beaten lanes up by one and puts `offered` in the gap. Lane 0 of `carry` brings in the
  // value that fell off the previous vector, and takes out the one that falls off this one.
  template <class T>
  static DRIVING_OPS_INLINE void make_room(Vec<T>& values, Mask<T> beaten, Vec<T> offered,
                                           Vec<T>& carry) {
    const Vec<T> moving = select(beaten, values, offered);
    const auto moved =
        from_lanes<T>([&](int lane) { return moving[(lane + kLanes - 1) % kLanes]; });
    values = select(beaten, select(lane_numbers() == Vec<int32_t>{}, carry, moved), values);
    carry = moved;
  }

  int32_t index_at(int64_t i) const { return entries_[i / kLanes].index[i % kLanes]; }

  int64_t size_;
  Entries entries_[kLongest / kLanes];
};

// For any length: a heap with the worst entry on top.
class HeapShortlist {
 public:
  explicit HeapShortlist(int64_t size) : keys_(size) {}

  void fill(float distance, int32_t index) {
    std::fill_n(keys_.data(), keys_.size(), key_of(distance, index));
  }

  Entries worst() const {
    return {broadcast(bit_cast<float>(static_cast<uint32_t>(keys_[0] >> 32))),
            broadcast(static_cast<int32_t>(keys_[0]))};
  }

  void offer(float distance, int32_t index) {
    if (key_of(distance, index) < keys_[0]) replace_top(key_of(distance, index), keys_.size());
  }

  // Empties the heap.
  void write(int32_t* to) {
    for (int64_t last = keys_.size() - 1; last >= 0; --last) {
      to[last] = static_cast<int32_t>(keys_[0]);
      replace_top(keys_[last], last);
    }
  }

 private:
  // Floats that are not negative sort like their bits.
  static uint64_t key_of(float distance, int32_t index) {
    return uint64_t{bit_cast<uint32_t>(distance)} << 32 | index;
  }

  void replace_top(uint64_t key, int64_t size) {
    uint64_t* keys = keys_.data();
    int64_t hole = 0;
    for (int64_t child; (child = 2 * hole + 1) < size; hole = child) {
      child += child + 1 < size && keys[child + 1] > keys[child];
      if (keys[child] <= key) break;
      keys[hole] = keys[child];
    }
    keys[hole] = key;
  }

  Buffer<uint64_t> keys_;
};

}  // namespace driving_ops
