// The outputs that the sites reach. Every pair of a site and a tap gives its output's key; sorting
// those keys numbers the outputs.
#include <vector>

#include "../table.h"
#include "sites.h"

namespace driving_ops {
namespace {

struct Window {
  Sizes output_grid, kernel, stride, padding, dilation;
  bool transposed;

  static Window read(Arguments& arguments) {
    const auto sizes = [&] { return Sizes::read(arguments); };
    return {sizes(), sizes(), sizes(), sizes(), sizes(), arguments.read<bool>()};
  }
};

// The outputs that a cell reaches along one axis.
class AxisReach {
 public:
  struct Output {
    int64_t tap, cell;
  };

  AxisReach(const Window& window, int axis)
      : cells_(window.output_grid[axis]),
        stride_(window.stride[axis]),
        padding_(window.padding[axis]),
        transposed_(window.transposed),
        outputs_(window.kernel[axis]) {
    for (int64_t tap = 0; tap < window.kernel[axis]; ++tap) {
      const int64_t shift = tap * window.dilation[axis];
      taps_.push_back(transposed_ ? Tap{shift - padding_, 0}
                                  : Tap{-(shift / stride_), shift % stride_});
    }
  }

  void start_at(int64_t cell) {
    // A tap meets a strided output if it leaves the same remainder as the padded cell.
    const auto padded = static_cast<uint32_t>(cell + padding_), stride = uint32_t(stride_);
    const int64_t first = transposed_ ? cell * stride_ : padded / stride;
    const int64_t remainder = transposed_ ? 0 : padded % stride;
    int64_t count = 0;
    for (size_t tap = 0; tap < taps_.size(); ++tap) {
      const int64_t output = first + taps_[tap].shift;
      outputs_[count] = {static_cast<int64_t>(tap), output};
      count += int{taps_[tap].remainder == remainder} & int{in_range(output, cells_)};
    }
    count_ = count;
  }

  const Output* begin() const { return outputs_.data(); }
  const Output* end() const { return begin() + count_; }

 private:
  struct Tap {
    int64_t shift, remainder;
  };

  int64_t cells_, stride_, padding_;
  bool transposed_;
  std::vector<Tap> taps_;
  std::vector<Output> outputs_;
  int64_t count_ = 0;
};

// Lists the pairs of the sites in `places`: each one's output key, and its entry in the reverse
// table. Returns how many there are.
int64_t list_pairs(const SortedSites& sorted, Range places, const Window& window, int64_t* keys,
                   int64_t* entries) {
  AxisReach slow(window, 0), middle(window, 1), fast(window, 2);
  const Sizes grid = window.output_grid, kernel = window.kernel;
  const int64_t inputs = sorted.size();
  int64_t count = 0;
  for (int64_t place = places.begin; place < places.end; ++place) {
    const Site site = sorted[place];
    const int64_t row = sorted.rows[place];
    slow.start_at(site.cell[0]), middle.start_at(site.cell[1]), fast.start_at(site.cell[2]);
    for (const auto z : slow) {
      for (const auto y : middle) {
        const int64_t line_key = Site{site.sample, {z.cell, y.cell, 0}}.key(grid);
        const int64_t first_tap = (z.tap * kernel[1] + y.tap) * kernel[2];
        for (const auto x : fast) {
          keys[count] = line_key + x.cell;
          entries[count++] = (first_tap + x.tap) * inputs + row;
        }
      }
    }
  }
  return count;
}

// Fills `reverse`, leaves the outputs' keys at the start of `output_keys`, and returns their
// number. `output_keys` has room for the most pairs that each site can have.
int64_t find_outputs(const Threads& threads, Tensor coors, Sizes grid, Window window, Tensor sites,
                     Tensor reverse, Tensor output_keys) {
  const int64_t samples = std::min(most_samples(grid), most_samples(window.output_grid));
  const SortedSites sorted(threads, coors, grid, samples, sites);
  int32_t* outputs_of_inputs = blank_table(threads, reverse);
  const int64_t inputs = sorted.size();
  if (inputs == 0) return 0;

  // Each part lists its pairs at the start of its own room. The lists are then joined.
  const int64_t room = output_keys.numel() / inputs, parts = threads.parts(inputs, kSiteGrain);
  int64_t* listed_keys = output_keys.result<int64_t>();
  const Buffer<int64_t> listed_entries(inputs * room), pairs_before(parts + 1, 0);
  threads.run(parts, [&](int64_t part) {
    const Range places = even_part(inputs, parts, part);
    const int64_t first = places.begin * room;
    pairs_before[part + 1] =
        list_pairs(sorted, places, window, listed_keys + first, listed_entries.data() + first);
  });
  std::partial_sum(pairs_before.data(), pairs_before.data() + parts + 1, pairs_before.data());
  const int64_t pairs = pairs_before[parts];
  if (pairs == 0) return 0;
  const Buffer<uint64_t> keys(pairs);
  const Buffer<int64_t> entries(pairs);
  threads.run(parts, [&](int64_t part) {
    const int64_t from = even_part(inputs, parts, part).begin * room, to = pairs_before[part];
    std::copy_n(listed_keys + from, pairs_before[part + 1] - to, keys.data() + to);
    std::copy_n(listed_entries.data() + from, pairs_before[part + 1] - to, entries.data() + to);
  });

  const Buffer<int32_t> order(pairs), starts(pairs + 1);
  const int64_t key_bound = (sorted[inputs - 1].sample + 1) * window.output_grid.volume();
  radix_sort(threads, keys, bit_width(key_bound), order.data());
  const int64_t outputs = find_runs(threads, keys.data(), {0, pairs}, starts.data());
  starts[outputs] = pairs;
  threads.for_ranges(outputs, kSiteGrain, [&](Range range) {
    // One loop over the pairs, since the ends of short runs are unpredictable.
    int64_t output = range.begin;
    for (int64_t at = starts[range.begin]; at < starts[range.end]; ++at) {
      outputs_of_inputs[entries[order[at]]] = output;
      listed_keys[output] = keys[at];
      output += at + 1 == starts[output + 1];
    }
  });
  return outputs;
}

// The outputs' sites and their table, from what find_outputs left.
void describe_outputs(const Threads& threads, Tensor output_keys, Sizes grid, Tensor reverse,
                      Tensor sites, Tensor table) {
  const int64_t outputs = sites.size(0), columns = sites.size(1), inputs = reverse.size(1);
  const int64_t* keys = output_keys.data<int64_t>();
  int32_t* rows = sites.result<int32_t>();
  threads.for_ranges(outputs, kSiteGrain, [=](Range range) {
    for (int64_t output = range.begin; output < range.end; ++output) {
      Site::from_key(keys[output], grid).write(rows + output * columns, columns);
    }
  });
  int32_t* entries = blank_table(threads, table);
  const Table back(reverse, outputs);
  threads.for_ranges(back.taps, ceil_div(8 * kSiteGrain, inputs + 1), [&](Range taps) {
    Pairs pairs;
    for (int64_t tap = taps.begin; tap < taps.end; ++tap) {
      for (int64_t first = 0; first < inputs; first += Pairs::kTileRows) {
        pairs.clear();
        pairs.add(back, tap, {first, std::min(first + Pairs::kTileRows, inputs)});
        for (int pair = 0; pair < pairs.count; ++pair) {
          entries[tap * outputs + pairs.inputs[pair]] = pairs.outputs[pair];
        }
      }
    }
  });
}

}  // namespace

DRIVING_OPS_ENTRY(find_outputs)
DRIVING_OPS_ENTRY(describe_outputs)

}  // namespace driving_ops
