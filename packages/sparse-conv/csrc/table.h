// Reading a neighbour table, which tables.py describes.
#pragma once

#include <cstdint>

#include "driving_ops/tensor.h"
#include "driving_ops/threads.h"
#include "driving_ops/vec_lanes.h"

namespace driving_ops {

struct Table {
  const int32_t* entries;
  int64_t taps, outputs, inputs;

  Table(const Tensor& table, int64_t input_rows)
      : entries(table.data<int32_t>()),
        taps(table.size(0) - 1),
        outputs(table.size(1)),
        inputs(input_rows) {}

  const int32_t* of_tap(int64_t tap) const { return entries + tap * outputs; }

  // Any negative entry stands for no neighbour.
  void check(int64_t entry) const {
    if (entry < inputs) return;
    fail(Fault::index, "a map's entries must be below its %" PRId64 " input rows, got %" PRId64,
         inputs, entry);
  }
};

// The pairs of an input row and an output row that one tap joins, by rising output.
struct Pairs {
  static constexpr int kTileRows = 256;
  // A tile's pairs fit after as many others. The rest is for whole vectors and for padding.
  static constexpr int kRoom = 2 * kTileRows + 4 * kLanes;

  int32_t inputs[kRoom], outputs[kRoom];
  int count = 0;

  void clear() { count = 0; }

  // Appends the pairs of at most kTileRows outputs.
  void add(const Table& table, int64_t tap, Range tile) {
    const int32_t* entries = table.of_tap(tap);
    const Vec<int32_t> none = broadcast(-1);
    Vec<int32_t> highest = none;
    int end = count;
    const auto add_lanes = [&](Vec<int32_t> rows, int64_t first) __attribute__((always_inline)) {
      const unsigned present = lane_bits(rows > none);
      store_packed(inputs + end, rows, present);
      store_packed(outputs + end, broadcast<int32_t>(first) + lane_numbers(), present);
      end += __builtin_popcount(present);
      highest = max(highest, rows);
    };
    int64_t at = tile.begin;
    for (; at + kLanes <= tile.end; at += kLanes) add_lanes(load(entries + at), at);
    if (const int left = tile.end - at; left > 0) {
      add_lanes(select(lane_numbers() < broadcast(left), load_first(entries + at, left), none), at);
    }
    count = end;
    table.check(greatest(highest)[0]);
  }
};

}  // namespace driving_ops
