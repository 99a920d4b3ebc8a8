// Neighbours among the sites themselves.
//
// In sorted order, the sites under one line of the kernel lie side by side, and move forward as the
// kernel's centre does. So each line has a cursor, and nothing is searched twice. A pair found
// through one tap is also the mirrored tap's, which halves the lines.
#include "sites.h"

namespace driving_ops {
namespace {

// One line of taps along the last axis, in the kernel's first half.
struct KernelLine {
  int64_t shift[2];  // from the centre, on the other axes
  int64_t first_tap;
  int64_t first_shift, last_shift, dilation;  // along the last axis
};

void pair_along_line(const SortedSites& sorted, Range centres, const Sizes grid,
                     const KernelLine line, int64_t taps, int32_t* table) {
  const int64_t count = sorted.size();
  const uint64_t* keys = sorted.keys.data();
  const int32_t* rows = sorted.rows.data();
  int64_t cursor = -1;
  for (int64_t place = centres.begin; place < centres.end; ++place) {
    Site start = sorted[place];
    const int64_t centre = start.cell[2];
    start.cell = {start.cell[0] + line.shift[0], start.cell[1] + line.shift[1], 0};
    if (!start.is_in(grid)) continue;
    const int64_t line_key = start.key(grid), first_key = line_key + centre + line.first_shift;
    const uint64_t low = std::max(first_key, line_key);
    const int64_t high = line_key + std::min(centre + line.last_shift, grid[2] - 1);
    // The centre's own key is past all of these, so no scan leaves the array.
    if (cursor < 0) cursor = std::lower_bound(keys, keys + place, low) - keys;
    // Most moves are this short, and a loop would mispredict its end.
    cursor += keys[cursor] < low;
    cursor += keys[cursor] < low;
    while (keys[cursor] < low) ++cursor;
    for (int64_t at = cursor; static_cast<int64_t>(keys[at]) <= high; ++at) {
      int64_t along = static_cast<int64_t>(keys[at]) - first_key;
      if (line.dilation > 1) {
        if (along % line.dilation != 0) continue;
        along /= line.dilation;
      }
      const int64_t tap = line.first_tap + along;
      table[tap * count + rows[place]] = rows[at];
      table[(taps - 1 - tap) * count + rows[at]] = rows[place];
    }
  }
}

void submanifold_map(const Threads& threads, Tensor coors, Sizes grid, Sizes kernel, Sizes dilation,
                     Tensor sites, Tensor table) {
  const SortedSites sorted(threads, coors, grid, most_samples(grid), sites);
  int32_t* entries = blank_table(threads, table);
  const int64_t taps = kernel.volume(), middle_line = kernel[0] * kernel[1] / 2;
  const int64_t reach = kernel[2] / 2 * dilation[2];
  threads.for_ranges(sorted.size(), kSiteGrain / 2, [&](Range range) {
    int32_t* centre_tap = entries + taps / 2 * sorted.size();
    std::iota(centre_tap + range.begin, centre_tap + range.end, static_cast<int32_t>(range.begin));
    for (int64_t line = 0; line <= middle_line; ++line) {
      const KernelLine taps_of_line{{(line / kernel[1] - kernel[0] / 2) * dilation[0],
                                     (line % kernel[1] - kernel[1] / 2) * dilation[1]},
                                    line * kernel[2],
                                    -reach,
                                    line == middle_line ? -1 : reach,
                                    dilation[2]};
      pair_along_line(sorted, range, grid, taps_of_line, taps, entries);
    }
  });
}

}  // namespace

DRIVING_OPS_ENTRY(submanifold_map)

}  // namespace driving_ops
