// Moves values between a channel-first map and rows of channels, one row a cell, for pooling ops.
#pragma once

#include <algorithm>
#include <cstdint>

#include "driving_ops/memory.h"
#include "driving_ops/streaming.h"
#include "driving_ops/tensor.h"
#include "driving_ops/threads.h"
#include "driving_ops/vec_memory.h"

namespace driving_ops {

// The sizes of a non-empty [B, C, ...] map of fewer than 2^31 cells. Cell b * area + s is position
// s of sample b.
struct CellMap {
  int64_t channels, area, cells;
  int64_t row_size;  // the length of a cell's row: the channels, padded to whole vectors

  explicit CellMap(const Tensor& map, int lanes = kLanes)
      : channels(map.size(1)),
        area(map.numel() / map.size(0) / channels),
        cells(map.size(0) * area),
        row_size(ceil_div(channels, lanes) * lanes) {}

  // Covers `range` with block(cell, channel, depth, offset) for kLanes cells by `depth` <= kLanes
  // channels, and element(cell, channel, offset) for cells left over. Offsets are into the map.
  template <class Block, class Element>
  DRIVING_OPS_INLINE void visit(Range range, const Block& block, const Element& element) const {
    // Long enough to fill cache lines of the map, short enough for its rows to stay in the cache.
    constexpr int64_t kStrip = 256;
    for (int64_t begin = range.begin, end; begin < range.end; begin = end) {
      const int64_t sample = begin / area, base = sample * (channels - 1) * area;
      end = std::min({range.end, begin + kStrip, (sample + 1) * area});
      const int64_t rest = end - (end - begin) % kLanes;
      for (int64_t channel = 0; channel < channels; channel += kLanes) {
        const int depth = std::min<int64_t>(kLanes, channels - channel);
        for (int64_t cell = begin; cell < rest; cell += kLanes) {
          block(cell, channel, depth, base + channel * area + cell);
        }
      }
      for (int64_t cell = rest; cell < end; ++cell) {
        for (int64_t channel = 0; channel < channels; ++channel) {
          element(cell, channel, base + channel * area + cell);
        }
      }
    }
  }
};

// A map's memory, with its pages touched in parallel first. Every tile writes to all channels, so
// threads would otherwise wait on each other's page faults.
template <class T>
T* faulted_in(const Threads& threads, const Tensor& map) {
  constexpr int64_t kPage = (2 << 20) / sizeof(T);
  T* out = map.result<T>();
  threads.for_ranges(map.numel() / kPage, 2, [=](Range pages) {
    for (int64_t page = pages.begin; page < pages.end; ++page) out[page * kPage] = T{};
  });
  return out;
}

// Whether streaming is the faster way to write a map in ranges whose ends are multiples of `step`
// cells. A range is a short piece of every channel, which the hardware prefetcher cannot follow, so
// plain stores wait for each line once the map outgrows a core's cache. Pieces must be whole lines.
template <class T>
bool worth_streaming_cells(const CellMap& map, int64_t step, const T* out) {
  constexpr uintptr_t kLine = 64, kLeastBytes = 4 << 20;
  const uintptr_t ends = (map.area | step) * sizeof(T) | reinterpret_cast<uintptr_t>(out);
  return map.cells * map.channels * sizeof(T) >= kLeastBytes && ends % kLine == 0;
}

// Writes a range of cells of the map from `rows`, which begins with that range's first cell.
// After `streaming`, the task must call finish_streaming.
template <class T>
[[gnu::noinline]] void write_cells(const CellMap map, Range range, const Wide<T>* rows, T* out,
                                   bool streaming) {
  map.visit(
      range,
      [=](int64_t cell, int64_t channel, int depth, int64_t offset) {
        const Wide<T>* from = rows + (cell - range.begin) * map.row_size + channel;
        Vec<Wide<T>> block[kLanes];
        for (int i = 0; i < kLanes; ++i) block[i] = load(from + i * map.row_size);
        transpose(block);
        for (int i = 0; i < kLanes; ++i) {
          if (i >= depth) break;
          T* to = out + offset + i * map.area;
          streaming ? stream(to, block[i]) : store(to, block[i]);
        }
      },
      [=](int64_t cell, int64_t channel, int64_t offset) {
        out[offset] = narrow<T>(rows[(cell - range.begin) * map.row_size + channel]);
      });
}

// Entry c + 1 counts the occupied cells up to and including cell c, which numbers those from 1 up.
// Entry 0, which stands for cell -1, is 0.
inline Buffer<int32_t> number_occupied_cells(const Threads& threads, const CellMap& map,
                                             const int32_t* cells, int64_t items) {
  // With far more items than cells, few cells are empty, and finding them costs more than it saves.
  const bool crowded = items > 8 * map.cells;
  Buffer<int32_t> slots(map.cells + 1, crowded);
  threads.for_ranges(crowded ? 0 : items, 1 << 15, [cells, marks = &slots[1]](Range range) {
    for (int64_t item = range.begin; item < range.end; ++item) {
      // Writing only when needed keeps threads from contending for the cache line.
      int32_t* mark = marks + cells[item];
      if (!__atomic_load_n(mark, __ATOMIC_RELAXED)) __atomic_store_n(mark, 1, __ATOMIC_RELAXED);
    }
  });
  int32_t count = slots[0] = 0;
  for (int64_t entry = 1; entry <= map.cells; ++entry) slots[entry] = count += slots[entry];
  return slots;
}

// The cells of a map that hold an item, as zero-padded rows of type Stored.
template <class Stored>
class CellRows {
 public:
  // cells[item] is a cell of the map, or -1.
  template <class T>
  CellRows(const Threads& threads, const CellMap& map, const T* values, const int32_t* cells,
           int64_t items)
      : row_size_(map.row_size),
        slots_(number_occupied_cells(threads, map, cells, items)),
        rows_((slots_[map.cells] + int64_t{1}) * row_size_) {
    std::fill_n(rows_.data(), row_size_, Stored{});
    threads.for_ranges(map.cells, (1 << 16) / row_size_,
                       [&](Range range) { read(map, range, values, &slots_[1], rows_.data()); });
  }

  // An occupied cell's row, or zeros for cell -1.
  const Stored* operator[](int32_t cell) const { return &rows_[slots_[cell + 1] * row_size_]; }

 private:
  template <class T>
  static void read(const CellMap map, Range range, const T* values, const int32_t* slots,
                   Stored* rows) {
    map.visit(
        range,
        [=](int64_t cell, int64_t channel, int depth, int64_t offset) {
          const int32_t before = slots[cell - 1];
          if (slots[cell + kLanes - 1] == before) return;
          Vec<Wide<T>> block[kLanes];
          for (int i = 0; i < kLanes; ++i) {
            block[i] = i < depth ? load(values + offset + i * map.area) : Vec<Wide<T>>{};
          }
          transpose(block);
          if (slots[cell + kLanes - 1] == before + kLanes) {
            Stored* to = rows + (before + 1) * map.row_size + channel;
            for (int i = 0; i < kLanes; ++i) store(to + i * map.row_size, block[i]);
            return;
          }
          // An empty cell shares its number with the occupied cell before it, so go backwards: the
          // occupied one then writes last.
          for (int i = kLanes - 1; i >= 0; --i) {
            const int32_t slot = slots[cell + i];
            if (slot > before) store(rows + slot * map.row_size + channel, block[i]);
          }
        },
        [=](int64_t cell, int64_t channel, int64_t offset) {
          if (slots[cell] == slots[cell - 1]) return;
          Stored* row = rows + slots[cell] * map.row_size;
          if (channel == 0) std::fill_n(row + map.row_size - kLanes, kLanes, Stored{});
          row[channel] = narrow<Stored>(widen(values[offset]));
        });
  }

  int64_t row_size_;
  Buffer<int32_t> slots_;
  Buffer<Stored> rows_;
};

}  // namespace driving_ops
