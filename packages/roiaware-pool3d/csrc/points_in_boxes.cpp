// Which boxes hold each point.
#include <algorithm>
#include <cstdint>

#include "driving_ops/entry.h"
#include "sieve.h"

namespace driving_ops {
namespace {

// Gives each point `width` results, set to `blank`, and calls mark(results, box) for each box that
// holds it, last box first.
template <class Mark>
void mark_points(const Threads& threads, Tensor points, Tensor boxes, float origin_level,
                 Tensor out, int64_t width, int32_t blank, Mark mark) {
  if (out.numel() == 0) return;
  const int64_t batches = points.size(0), point_count = points.size(1), box_count = boxes.size(1);
  const float* box_rows = boxes.data<float>();
  const float* point_rows = points.data<float>();
  int32_t* results = out.result<int32_t>();

  const int64_t blocks = ceil_div(point_count, kBlockPoints);
  threads.for_ranges(batches * blocks, 4, [&](Range tasks) {
    Scene scene;
    SieveBlock sieve;
    PaddedPoint block_points[kBlockPoints];
    for (int64_t task = tasks.begin; task < tasks.end; ++task) {
      const int64_t batch = task / blocks, block = task % blocks;
      if (task == tasks.begin || block == 0) {
        scene = Scene({box_rows + batch * box_count * 7, 7}, box_count, origin_level);
      }
      const int count = points_in_block(block, point_count);
      const int64_t first = batch * point_count + block * kBlockPoints;
      int32_t* block_results = results + first * width;
      sieve.fill(scene, {point_rows + first * 3, 3}, count, block_points);
      std::fill_n(block_results, count * width, blank);
      for (int64_t box = box_count - 1; box >= 0; --box) {
        for_points_in(scene[box], block_points, &sieve, 1,
                      [&](const int32_t* numbers, const Placement& placement) {
                        for (unsigned in = lane_bits(placement.inside); in; in &= in - 1) {
                          mark(block_results + numbers[__builtin_ctz(in)] * width, box);
                        }
                      });
      }
    }
  });
}

void points_in_boxes_part(const Threads& threads, Tensor points, Tensor boxes, float origin_level,
                          Tensor out) {
  mark_points(threads, points, boxes, origin_level, out, 1, -1,
              [](int32_t* first_box, int64_t box) { *first_box = box; });
}

void points_in_boxes_all(const Threads& threads, Tensor points, Tensor boxes, float origin_level,
                         Tensor out) {
  mark_points(threads, points, boxes, origin_level, out, boxes.size(1), 0,
              [](int32_t* flags, int64_t box) { flags[box] = 1; });
}

}  // namespace

DRIVING_OPS_ENTRY(points_in_boxes_part)
DRIVING_OPS_ENTRY(points_in_boxes_all)

}  // namespace driving_ops
