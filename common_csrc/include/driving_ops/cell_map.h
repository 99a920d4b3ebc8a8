// Between rows of channels and a channel-first map: the transposes that pooling ops share.
#pragma once

#include <algorithm>
#include <cstdint>

#include "driving_ops/grouping.h"
#include "driving_ops/memory.h"
#include "driving_ops/tensor.h"
#include "driving_ops/threads.h"
#include "driving_ops/vec_memory.h"

namespace driving_ops {

// The sizes of a non-empty [B, C, ...] map of fewer than 2^31 cells. Cell b * area + s is position
// s of sample b.
struct CellMap {
  int64_t channels, area, cells;
  int64_t row_size;  // of a working row: the channels, padded to whole vectors

  explicit CellMap(const Tensor& map)
      : channels(map.size(1)),
        area(map.numel() / map.size(0) / channels),
        cells(map.size(0) * area),
        row_size(ceil_div(channels, kLanes) * kLanes) {}

  // Calls body(cell, count, channel, depth, offset) for blocks of up to kLanes cells of one sample
  // by up to kLanes channels that cover `range`. `offset` is the block's first element in the map.
  template <class Body>
  DRIVING_OPS_INLINE void for_blocks(Range range, const Body& body) const {
    // Long enough to fill cache lines of the map, short enough for its rows to stay in the cache.
    constexpr int64_t kStrip = 128;
    for (int64_t begin = range.begin, end; begin < range.end; begin = end) {
      const int64_t sample = begin / area;
      end = std::min({range.end, begin + kStrip, (sample + 1) * area});
      for (int64_t channel = 0; channel < channels; channel += kLanes) {
        const int depth = std::min<int64_t>(kLanes, channels - channel);
        const int64_t plane = (sample * (channels - 1) + channel) * area;
        int64_t cell = begin;
        for (; depth == kLanes && cell + kLanes <= end; cell += kLanes) {
          body(cell, kLanes, channel, kLanes, plane + cell);
        }
        for (; cell < end; cell += kLanes) {
          body(cell, std::min<int64_t>(kLanes, end - cell), channel, depth, plane + cell);
        }
      }
    }
  }
};

// Something to add to the map, and where: `row` counts from the first cell of its tile.
struct TileItem {
  int32_t item, row;
};

// Writes every element of a map once, as the sum of the items in its cell.
//
// Items are bucketed by tiles of neighbouring cells, which is far cheaper than sorting them by cell
// and keeps their input order. add(items, count, sums) adds a tile's items, in order, to its zeroed
// rows of map.row_size values. cells[item] is -1 to drop the item. `work` is the number of
// rows that will be added in all.
template <class T, class Add>
void sum_tiles(const Threads& threads, const CellMap& map, T* out, const int32_t* cells,
               int64_t items, int64_t work, int64_t tile_bytes, const Add& add) {
  const int64_t parts = threads.parts((work + map.cells) * map.row_size, 1 << 16, 16);
  const int64_t most_cells =
      std::min<int64_t>(tile_bytes / (map.row_size * sizeof(Wide<T>)), map.cells / parts);
  int shift = 4;
  while (int64_t{2} << shift <= most_cells) ++shift;
  const int64_t tile_cells = int64_t{1} << shift, tiles = ceil_div(map.cells, tile_cells);

  const Buffer<int32_t> offsets(tiles + 1);
  const Buffer<TileItem> bucketed(items);
  group_by_key(
      threads, items, tiles, offsets.data(), [=](int64_t item) { return cells[item] >> shift; },
      [=, to = bucketed.data()](int32_t position, int64_t item) {
        to[position] = {static_cast<int32_t>(item),
                        static_cast<int32_t>(cells[item] & (tile_cells - 1))};
      });

  // Every tile writes to all channels, so threads would otherwise fault in the same huge pages.
  constexpr int64_t kPage = (2 << 20) / sizeof(T);
  threads.for_ranges(map.cells * map.channels / kPage, 2, [&](Range pages) {
    for (int64_t page = pages.begin; page < pages.end; ++page) out[page * kPage] = T{};
  });

  threads.run(std::min(parts, tiles), [&](int64_t part) {
    const Buffer<Wide<T>> buffer(tile_cells * map.row_size);
    const Range mine = even_part(tiles, std::min(parts, tiles), part);
    for (int64_t tile = mine.begin; tile < mine.end; ++tile) {
      const Range range{tile * tile_cells, std::min(map.cells, (tile + 1) * tile_cells)};
      Wide<T>* sums = buffer.data();
      // The buffer is still zero after a tile with no items.
      if (tile == mine.begin || offsets[tile - 1] < offsets[tile]) {
        std::fill_n(sums, buffer.size(), 0);
      }
      add(bucketed.data() + offsets[tile], offsets[tile + 1] - offsets[tile], sums);
      const auto write = [=](int64_t cell, int count, int64_t channel, int depth,
                             int64_t offset) __attribute__((always_inline)) {
        const Wide<T>* from = sums + (cell - range.begin) * map.row_size + channel;
        Vec<Wide<T>> block[kLanes];
        for (int i = 0; i < kLanes; ++i) block[i] = load(from + (i < count ? i : 0) * map.row_size);
        transpose(block);
        for (int i = 0; i < depth; ++i) store_first(out + offset + i * map.area, block[i], count);
      };
      map.for_blocks(range, write);
    }
  });
}

// The cells of a map that some item names, as zero-padded rows of type Stored.
template <class Stored>
class CellRows {
 public:
  // cells[item] is a cell of the map, or -1.
  template <class T>
  CellRows(const Threads& threads, const CellMap& map, const T* values, const int32_t* cells,
           int64_t items)
      : row_size_(map.row_size), slots_(map.cells + 1, 0) {
    int32_t* slots = &slots_[1];
    threads.for_ranges(items, 1 << 15, [=](Range range) {
      for (int64_t item = range.begin; item < range.end; ++item) {
        // Reading first keeps the threads from taking the cache line from each other.
        int32_t* named = slots + cells[item];
        if (!__atomic_load_n(named, __ATOMIC_RELAXED)) __atomic_store_n(named, 1, __ATOMIC_RELAXED);
      }
    });
    // Slot 0 is the row of zeros. Cell c is named if slots[c] > slots[c - 1].
    slots[-1] = 0;
    for (int64_t cell = 0; cell < map.cells; ++cell) slots[cell] += slots[cell - 1];
    rows_ = Buffer<Stored>((slots[map.cells - 1] + int64_t{1}) * row_size_);
    std::fill_n(rows_.data(), row_size_, Stored{});

    const auto read = [=, rows = rows_.data()](int64_t cell, int count, int64_t channel, int depth,
                                               int64_t offset) __attribute__((always_inline)) {
      if (slots[cell + count - 1] == slots[cell - 1]) return;
      Vec<Wide<T>> block[kLanes] = {};
      for (int i = 0; i < depth; ++i) block[i] = load_first(values + offset + i * map.area, count);
      transpose(block);
      // Backwards: an unnamed cell shares the slot of the named one before it, which overwrites it.
      for (int i = count - 1; i >= 0 && slots[cell + i] > slots[cell - 1]; --i) {
        store(rows + slots[cell + i] * map.row_size + channel, block[i]);
      }
    };
    threads.for_ranges(map.cells, (1 << 16) / row_size_,
                       [&](Range range) { map.for_blocks(range, read); });
  }

  // A named cell's row, or zeros for cell -1.
  const Stored* operator[](int32_t cell) const { return &rows_[slots_[cell + 1] * row_size_]; }

 private:
  int64_t row_size_;
  Buffer<int32_t> slots_;
  Buffer<Stored> rows_;
};

}  // namespace driving_ops
