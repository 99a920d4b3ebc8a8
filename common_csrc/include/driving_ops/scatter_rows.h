// Rows summed into the cells of a channel-first map, and the gather that is its gradient.
//
//   const auto cells = find_cells(threads, rows.size(0), [&](int64_t row) { return cell or -1; });
//   scatter_rows(threads, rows, cells.data(), map);
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "driving_ops/cell_map.h"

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

// Fills `map` [B, C, ...] from `rows` [N, C], whose rows are dense. A cell sums in input order.
inline void scatter_rows(const Threads& threads, const Tensor& rows, const int32_t* cells,
                         const Tensor& map) {
  if (map.numel() == 0) return;
  const CellMap sizes(map);
  const int64_t count = rows.size(0);
  with_floats(map, [&](auto zero) {
    using T = decltype(zero);
    const Rows<T> input = rows.rows<T>();
    const int64_t channels = sizes.channels, row_size = sizes.row_size;
    const int64_t row_bytes = channels * sizeof(T);
    const int64_t ahead = std::clamp<int64_t>(8192 / row_bytes, 1, 32);
    const auto add = [=](const TileItem* items, int64_t size, Wide<T>* sums) {
      for (int64_t i = 0; i < size; ++i) {
        prefetch(input[items[std::min(i + ahead, size - 1)].item], row_bytes);
        const T* from = input[items[i].item];
        Wide<T>* to = sums + items[i].row * row_size;
        // A last vector may run on into later rows: those lanes land in the padding.
        const bool may_run_on = (count - 1 - items[i].item) * input.stride >= kLanes;
        int64_t c = 0;
        for (const int64_t end = may_run_on ? channels : channels - kLanes; c < end; c += kLanes) {
          store(to + c, load(to + c) + load(from + c));
        }
        for (; c < channels; ++c) to[c] += widen(from[c]);
      }
    };
    // Larger tiles read longer runs of rows, which outweighs their cache misses in a crowded map.
    const int64_t tile_bytes = count > 4 * sizes.cells ? 1400 << 10 : 320 << 10;
    sum_tiles(threads, sizes, faulted_in<T>(threads, map), cells, count, count, tile_bytes, add);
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
      // A last vector may run on into the next rows, which are written afterwards.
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
