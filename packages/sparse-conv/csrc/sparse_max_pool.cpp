// Both passes give each result row one owner, which lists the rows that it reads and then walks
// them a vector of channels at a time.
#include <algorithm>

#include "driving_ops/entry.h"
#include "table.h"

namespace driving_ops {
namespace {

// Calls body(output, channel, lanes, rows, count) with the rows that each output reads, by tap.
template <class Body>
void for_vectors_of_outputs(const Threads& threads, const Table& table, int64_t channels,
                            const Body& body) {
  if (channels == 0) return;
  const auto walk = [&](Range range) __attribute__((flatten)) {
    // Copies, which the compiler knows that the stores leave alone.
    const Body each_vector = body;
    const Table own = table;
    const int64_t whole = channels / kLanes * kLanes, left = channels - whole;
    const Buffer<int32_t> list(own.taps);
    int32_t* rows = list.data();
    for (int64_t output = range.begin; output < range.end; ++output) {
      int64_t count = 0;
      for (int64_t tap = 0; tap < own.taps; ++tap) {
        const int32_t row = rows[count] = own.of_tap(tap)[output];
        own.check(row);
        count += row >= 0;
      }
      for (int64_t channel = 0; channel < whole; channel += kLanes) {
        each_vector(output, channel, kLanes, rows, count);
      }
      if (left > 0) each_vector(output, whole, left, rows, count);
    }
  };
  threads.for_ranges(table.outputs, ceil_div(1 << 15, channels + table.taps), walk);
}

void sparse_max_pool(const Threads& threads, Tensor features, Tensor table, Tensor maxima,
                     Tensor winners) {
  with_floats(features, [&](auto zero) {
    using T = decltype(zero);
    using Row = MaskLane<Wide<T>>;
    const Rows<T> values = features.rows<T>();
    const int64_t channels = features.size(1);
    T* best_values = maxima.result<T>();
    int32_t* best_rows = winners.result<int32_t>();
    const auto pool = [=](int64_t output, int64_t channel, int lanes, const int32_t* rows,
                          int64_t count) {
      auto best = count ? load_first(values[rows[0]] + channel, lanes) : Vec<Wide<T>>{};
      auto winner = broadcast<Row>(count ? rows[0] : -1);
      for (int64_t at = 1; at < count; ++at) {
        const auto value = load_first(values[rows[at]] + channel, lanes);
        // A NaN beats every number, and nothing beats it.
        const auto wins = ~(value <= best) & (best == best);
        best = select(wins, value, best);
        winner = select(wins, broadcast<Row>(rows[at]), winner);
      }
      store_first(best_values + output * channels + channel, best, lanes);
      store_first(best_rows + output * channels + channel, convert<int32_t>(winner), lanes);
    };
    for_vectors_of_outputs(threads, Table(table, features.size(0)), channels, pool);
  });
}

void sparse_max_pool_backward(const Threads& threads, Tensor grad, Tensor winners, Tensor reverse,
                              Tensor result) {
  with_floats(grad, [&](auto zero) {
    using T = decltype(zero);
    const Rows<T> grads = grad.rows<T>();
    const Rows<int32_t> best_rows = winners.rows<int32_t>();
    const int64_t channels = grad.size(1);
    T* out = result.result<T>();
    const auto collect = [=](int64_t input, int64_t channel, int lanes, const int32_t* outputs,
                             int64_t count) {
      Vec<Wide<T>> total{};
      for (int64_t at = 0; at < count; ++at) {
        const auto won =
            load_first(best_rows[outputs[at]] + channel, lanes) == broadcast<int32_t>(input);
        const auto values = load_first(grads[outputs[at]] + channel, lanes);
        total += select(convert<MaskLane<Wide<T>>>(won), values, Vec<Wide<T>>{});
      }
      store_first(out + input * channels + channel, total, lanes);
    };
    for_vectors_of_outputs(threads, Table(reverse, grad.size(0)), channels, collect);
  });
}

}  // namespace

DRIVING_OPS_ENTRY(sparse_max_pool)
DRIVING_OPS_ENTRY(sparse_max_pool_backward)

}  // namespace driving_ops
