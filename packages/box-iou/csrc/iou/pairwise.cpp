// Every box of one list against every box of another. Tasks take blocks of the longer list.
#include <algorithm>
#include <cstdint>

#include "../pairs.h"
#include "driving_ops/entry.h"

namespace driving_ops {
namespace {

constexpr int kBlockVectors = 16, kBlockBoxes = kBlockVectors * kLanes;
// Boxes whose bounds miss each other by this much are apart whatever the rounding.
constexpr double kBoundsScale = 1.001;

template <class T>
void prepare(const BoxRows<T>& rows, int64_t first, int64_t vectors, Box<T>* boxes,
             Bounds<2>* bounds) {
  for (int64_t vector = 0; vector < vectors; ++vector) {
    const Boxes<T> read = rows.read(first + vector * kLanes);
    store_boxes(boxes + vector * kLanes, read);
    bounds[vector].enclose(read, kBoundsScale);
  }
}

template <class T>
void measure_all_pairs(const Threads& threads, const BoxRows<T>& a, const BoxRows<T>& b,
                       const Measure& measure, T* out) {
  const bool a_is_longer = a.count >= b.count;
  const BoxRows<T>&many = a_is_longer ? a : b, &few = a_is_longer ? b : a;
  const int64_t many_stride = a_is_longer ? b.count : 1, few_stride = a_is_longer ? 1 : b.count;
  const int64_t few_vectors = ceil_div(few.count, kLanes);
  const Buffer<Box<T>> few_boxes(few_vectors * kLanes);
  const Buffer<Bounds<2>> few_bounds(few_vectors);
  prepare(few, 0, few_vectors, few_boxes.data(), few_bounds.data());

  const auto measure_block = [&](int64_t first, int64_t count) {
    const int64_t vectors = ceil_div(count, kLanes);
    Box<T> boxes[kBlockBoxes];
    Bounds<2> bounds[kBlockVectors];
    prepare(many, first, vectors, boxes, bounds);
    T* results = out + first * many_stride;
    if (a_is_longer) {
      std::fill_n(results, count * few.count, 0);
    } else {
      for (int64_t row = 0; row < few.count; ++row) std::fill_n(results + row * b.count, count, 0);
    }

    Pairs pairs;
    const auto work_off = [&] {
      measure_pairs(pairs, few_boxes.data(), boxes, measure, a_is_longer,
                    [=](int64_t of_few, int64_t of_many, T value) {
                      results[of_few * few_stride + of_many * many_stride] = value;
                    });
    };
    const Extent<2> hull = hull_of(bounds, vectors);
    for (int64_t few_vector = 0; few_vector < few_vectors; ++few_vector) {
      for (unsigned near = few_bounds[few_vector].meeting(hull); near; near &= near - 1) {
        const int lane = __builtin_ctz(near);
        const Extent<2> extent = few_bounds[few_vector].get(lane);
        // A hull that is infinite both ways meets even the lanes that hold no box.
        if (extent.low[0] > extent.high[0]) continue;
        for (int64_t vector = 0; vector < vectors; ++vector) {
          pairs.add(few_vector * kLanes + lane, vector, bounds[vector].meeting(extent));
          if (pairs.is_full()) work_off();
        }
      }
    }
    work_off();
  };
  const int64_t grain = 16384 / (kBlockBoxes * (few.count + 16));
  threads.for_ranges(ceil_div(many.count, kBlockBoxes), grain, [&](Range blocks) {
    for (int64_t block = blocks.begin; block < blocks.end; ++block) {
      const int64_t first = block * kBlockBoxes;
      measure_block(first, std::min<int64_t>(many.count - first, kBlockBoxes));
    }
  });
}

void pairwise_iou(const Threads& threads, Tensor a, Tensor b, bool uses_height, Measure measure,
                  Tensor out) {
  if (out.numel() == 0) return;
  with_dtype<float, double>(out, [&](auto zero) {
    using T = decltype(zero);
    measure_all_pairs(threads, BoxRows<T>(a, uses_height), BoxRows<T>(b, uses_height), measure,
                      out.result<T>());
  });
}

}  // namespace

DRIVING_OPS_ENTRY(pairwise_iou)

}  // namespace driving_ops
