// Sites as keys that sort by sample and then by cell.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <numeric>
#include <string>

#include "driving_ops/entry.h"
#include "driving_ops/radix_sort.h"

namespace driving_ops {

// A plane is a grid of depth 1.
constexpr int kAxes = 3;
constexpr int64_t kMaxCells = int64_t{1} << 62;
constexpr int64_t kSiteGrain = 2048;

// One size for each axis.
struct Sizes : std::array<int64_t, kAxes> {
  static Sizes read(Arguments& arguments) {
    Sizes sizes;
    for (int64_t& size : sizes) size = arguments.read<int64_t>();
    return sizes;
  }

  int64_t volume() const { return (*this)[0] * (*this)[1] * (*this)[2]; }
};

struct Site {
  int64_t sample;
  std::array<int64_t, kAxes> cell;

  // From a row of 3 or 4 columns.
  template <class Index>
  static Site from(const Index* row, int64_t columns) {
    return {row[0], {columns > kAxes ? row[1] : 0, row[columns - 2], row[columns - 1]}};
  }

  static Site from_key(int64_t key, const Sizes& grid) {
    Site site;
    for (int axis = kAxes - 1; axis >= 0; key /= grid[axis--]) site.cell[axis] = key % grid[axis];
    site.sample = key;
    return site;
  }

  void write(int32_t* row, int64_t columns) const {
    row[0] = sample, row[1] = cell[0], row[columns - 2] = cell[1], row[columns - 1] = cell[2];
  }

  int64_t key(const Sizes& grid) const {
    return ((sample * grid[0] + cell[0]) * grid[1] + cell[1]) * grid[2] + cell[2];
  }

  bool is_in(const Sizes& grid) const {
    return in_range(cell[0], grid[0]) && in_range(cell[1], grid[1]) && in_range(cell[2], grid[2]);
  }
};

// How many samples of `grid` have keys, and numbers that fit int32.
inline int64_t most_samples(const Sizes& grid) {
  return std::min(kMaxCells / grid.volume(), int64_t{1} << 31);
}

template <class Number>
std::string listed(const Number* numbers, int64_t count) {
  std::string text = "[" + std::to_string(numbers[0]);
  for (int64_t at = 1; at < count; ++at) text += ", " + std::to_string(numbers[at]);
  return text + "]";
}

template <class Index>
[[noreturn]] void refuse_site(const Index* coors, int64_t row, int64_t columns, const Sizes& grid,
                              int64_t samples) {
  const std::string shape = listed(grid.data() + kAxes + 1 - columns, columns - 1);
  const std::string site = listed(coors + row * columns, columns);
  if (!Site::from(coors + row * columns, columns).is_in(grid)) {
    fail(Fault::value, "coors must lie within shape %s, got %s in row %" PRId64, shape.c_str(),
         site.c_str(), row);
  }
  fail(Fault::value,
       "coors must have samples from 0 to %" PRId64
       ", for the batch to stay within 2^31 samples and 2^62 cells, got %s in row %" PRId64,
       samples - 1, site.c_str(), row);
}

// The rows of `coors`, checked and in the order of their keys.
struct SortedSites {
  Buffer<uint64_t> keys;
  Buffer<int32_t> rows;  // where each key came from
  const int32_t* sites;
  int64_t columns;

  // Also copies `coors` to the int32 `narrowed`, which it reads from then on.
  SortedSites(const Threads& threads, const Tensor& coors, const Sizes& grid, int64_t samples,
              const Tensor& narrowed)
      : keys(coors.size(0)), rows(coors.size(0)), columns(coors.size(1)) {
    int32_t* copy = narrowed.result<int32_t>();
    sites = copy;
    with_indices(coors, [&](auto zero) {
      const auto* given = coors.data<decltype(zero)>();
      threads.for_ranges(size(), 4 * kSiteGrain, [&, grid](Range range) {
        for (int64_t row = range.begin; row < range.end; ++row) {
          const Site site = Site::from(given + row * columns, columns);
          if (!site.is_in(grid) || !in_range(site.sample, samples)) {
            refuse_site(given, row, columns, grid, samples);
          }
          site.write(copy + row * columns, columns);
          keys[row] = site.key(grid);
        }
      });
    });
    // The outputs of a strided layer come sorted.
    if (first_not_rising() == size()) {
      std::iota(rows.data(), rows.data() + size(), 0);
      return;
    }
    const uint64_t greatest = *std::max_element(keys.data(), keys.data() + size());
    radix_sort(threads, keys, std::max(bit_width(greatest), 1), rows.data());
    if (const int64_t at = first_not_rising(); at < size()) {
      fail(Fault::value, "coors must not repeat a site, got %s in rows %d and %d",
           listed(sites + rows[at] * columns, columns).c_str(), rows[at], rows[at + 1]);
    }
  }

  int64_t size() const { return keys.size(); }

  // The site with the `place`-th key.
  Site operator[](int64_t place) const {
    return Site::from(sites + rows[place] * columns, columns);
  }

 private:
  int64_t first_not_rising() const {
    const uint64_t* first = keys.data();
    return std::adjacent_find(first, first + size(), std::greater_equal<>()) - first;
  }
};

// Prepares a table (see tables.py): no output has a neighbour, and they come in their own order.
inline int32_t* blank_table(const Threads& threads, const Tensor& table) {
  int32_t* entries = table.result<int32_t>();
  const int64_t taps = table.size(0) - 1, outputs = table.size(1);
  threads.for_ranges(outputs, 4 * kSiteGrain, [=](Range range) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      std::fill_n(entries + tap * outputs + range.begin, range.size(), -1);
    }
    int32_t* order = entries + taps * outputs;
    std::iota(order + range.begin, order + range.end, static_cast<int32_t>(range.begin));
  });
  return entries;
}

}  // namespace driving_ops
