// The sieve over a whole cloud, which every thread reads.
#pragma once

#include <cstdint>

#include "sieve.h"

namespace driving_ops {

struct SievedCloud {
  SievedCloud(const Threads& threads, Rows<float> roi_rows, int64_t roi_count, float origin_level,
              Rows<float> point_rows, int64_t point_count)
      : rois(roi_rows, roi_count, origin_level),
        blocks(ceil_div(point_count, kBlockPoints)),
        points(blocks.size() * kBlockPoints) {
    threads.for_ranges(blocks.size(), 4, [&](Range range) {
      for (int64_t block = range.begin; block < range.end; ++block) {
        const int64_t first = block * kBlockPoints;
        blocks[block].fill(rois, {point_rows[first], point_rows.stride},
                           points_in_block(block, point_count), &points[first]);
      }
    });
  }

  Scene rois;
  Buffer<SieveBlock> blocks;
  Buffer<PaddedPoint> points;
};

}  // namespace driving_ops
