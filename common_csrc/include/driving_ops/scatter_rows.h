// Rows summed into the cells of a channel-first map, and the gather that is its gradient.
//
//   const auto cells = find_cells(threads, rows.size(0), [&](int64_t row) { return cell or -1; });
//   scatter_rows(threads, rows, cells.data(), map);
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "driving_ops/cell_map.h"
#include "driving_ops/grouping.h"

namespace driving_ops {

// cell_of(row) is the row's cell as CellMap numbers them, or -1 to drop the row.
template <class CellOf>
Buffer<int32_t> find_cells(const Threads& threads, int64_t rows, const CellOf& cell_of) {
  Buffer<int32_t> cells(rows);
  threads.for_ranges(rows, 1 << 14, [cell_of, to = cells.data()](Range range) {
    for (int64_t row = range.begin; row < range.end; ++row) to[row] = cell_of(row);
  });
  return cells;
}

// An input row (`item`), and the row of its tile's sums that it is added to.
struct TileItem {
  int32_t item, row;
};

// Items bucketed by tiles of 2^shift neighbouring cells, which is far cheaper than sorting them by
// cell. A tile's items keep their input order.
struct Tiles {
  int64_t count;
  Buffer<int32_t> offsets;
  Buffer<TileItem> items;

  Tiles(const Threads& threads, const CellMap& map, const int32_t* cells, int64_t size, int shift)
      : count(((map.cells - 1) >> shift) + 1), offsets(count + 1), items(size) {
    group_by_key(
        threads, size, count, offsets.data(), [=](int64_t item) { return cells[item] >> shift; },
        [=, to = items.data()](int32_t position, int64_t item) {
          to[position] = {static_cast<int32_t>(item), cells[item] & ((1 << shift) - 1)};
        });
  }
};

// Adds the `size` items of one tile to its `sums`, in order. `input` has `count` rows.
template <class T>
void add_rows(const CellMap map, const Rows<T> input, int64_t count, const TileItem* items,
              int64_t size, Wide<T>* sums) {
  const int64_t channels = map.channels, row_bytes = channels * sizeof(T);
  const int64_t ahead = std::clamp<int64_t>(8192 / row_bytes, 1, 32);
  // Before this row, a full vector can be read past a row's end and stay inside `input`. The extra
  // lanes land in the sums' padding.
  const int64_t roomy = input.followed_by(kLanes, count);
  for (int64_t i = 0; i < size; ++i) {
    prefetch(input[items[std::min(i + ahead, size - 1)].item], row_bytes);
    const T* from = input[items[i].item];
    Wide<T>* to = sums + items[i].row * map.row_size;
    const int64_t end = items[i].item < roomy ? channels : channels - kLanes;
    int64_t c = 0;
    for (; c < end; c += kLanes) store(to + c, load(to + c) + load(from + c));
    for (; c < channels; ++c) to[c] += widen(from[c]);
  }
}

// Fills `map` [B, C, ...] from `rows` [N, C], whose rows are dense. A cell sums in input order.
inline void scatter_rows(const Threads& threads, const Tensor& rows, const int32_t* cells,
                         const Tensor& map) {
  if (map.numel() == 0) return;
  const CellMap sizes(map);
  const int64_t count = rows.size(0);
  const int64_t wanted_parts = threads.parts(count + sizes.cells, (1 << 16) / sizes.row_size, 16);
  // Larger tiles read longer runs of rows, which outweighs their cache misses in a crowded map.
  const int64_t tile_bytes = count > 4 * sizes.cells ? 1400 << 10 : 320 << 10;
  with_floats(map, [&](auto zero) {
    using T = decltype(zero);
    const int64_t most_cells = std::min<int64_t>(tile_bytes / (sizes.row_size * sizeof(Wide<T>)),
                                                 sizes.cells / wanted_parts);
    int shift = 4;
    while (int64_t{2} << shift <= most_cells) ++shift;
    const Tiles tiles(threads, sizes, cells, count, shift);
    T* out = faulted_in<T>(threads, map);
    const bool streaming = worth_streaming_cells(sizes, int64_t{1} << shift, out);
    const int64_t parts = std::min(wanted_parts, tiles.count);
    threads.run(parts, [&](int64_t part) {
      const Buffer<Wide<T>> sums(std::min(int64_t{1} << shift, sizes.cells) * sizes.row_size);
      const Range mine = even_part(tiles.count, parts, part);
      for (int64_t tile = mine.begin; tile < mine.end; ++tile) {
        const int32_t* offset = &tiles.offsets[tile];
        // The sums are still zero after a tile with no items.
        if (tile == mine.begin || offset[-1] < offset[0]) std::fill_n(sums.data(), sums.size(), 0);
        add_rows(sizes, rows.rows<T>(), count, tiles.items.data() + offset[0],
                 offset[1] - offset[0], sums.data());
        const Range written{tile << shift, std::min(sizes.cells, (tile + 1) << shift)};
        write_cells(sizes, written, sums.data(), out, streaming);
      }
      if (streaming) finish_streaming();
    });
  });
}

// Fills `rows` [N, C] from the contiguous `map` [B, C, ...]. Dropped rows are zero.
inline void gather_rows(const Threads& threads, const Tensor& map, const int32_t* cells,
                        const Tensor& rows) {
  if (rows.numel() == 0) return;
  with_floats(rows, [&](auto zero) {
    using T = decltype(zero);
    T* out = rows.result<T>();
    if (map.numel() == 0) return void(std::fill_n(out, rows.numel(), zero));
    const CellMap sizes(map);
    const CellRows<T> cell_rows(threads, sizes, map.data<T>(), cells, rows.size(0));
    const int64_t channels = sizes.channels, row_size = sizes.row_size;
    // In input order, so that each fresh page of the result is filled while it is in the cache.
    threads.for_ranges(rows.size(0), (1 << 16) / row_size, [=, &cell_rows](Range range) {
      constexpr int64_t kAhead = 8;
      int64_t row = range.begin;
      // Copying whole vectors can overrun a row. That is safe: the next rows are written later.
      for (; row + kAhead < range.end; ++row) {
        prefetch(cell_rows[cells[row + kAhead]], channels * sizeof(T));
        const T* from = cell_rows[cells[row]];
        for (int64_t c = 0; c < channels; c += kLanes) {
          std::memcpy(out + row * channels + c, from + c, kLanes * sizeof(T));
        }
      }
      for (; row < range.end; ++row) {
        std::copy_n(cell_rows[cells[row]], channels, out + row * channels);
      }
    });
  });
}

}  // namespace driving_ops
