// Gradients when every frustum point has at most one cell. A pixel's points are then at known
// places, so nothing needs sorting.
#pragma once

#include <algorithm>
#include <cstdint>

#include "../frustum_shape.h"
#include "term_gradients.h"
#include "wide_rows.h"

namespace driving_ops {

// Up to kQuad depth bins of up to kLanes neighbouring pixels.
struct PointBlock {
  int64_t point, pixel;  // the block's first point, and that point's feature row
  int bins, columns;
};

// Writes a block's depth gradients, and adds to its pixels' rows of `sums`.
template <class T>
DRIVING_OPS_INLINE void block_gradients(const Backward<T>& pass, const int32_t* point_cells,
                                        const FrustumShape& shape, PointBlock block,
                                        Wide<T>* sums) {
  using W = Wide<T>;
  const int64_t row_size = pass.map.row_size, image = shape.height * shape.width;
  const int64_t two_rows_down = 2 * shape.width + kLanes - 1;
  int32_t cells[kQuad][kLanes];
  W weights[kQuad][kLanes];
  Mask<W> kept[kQuad];
  unsigned kept_columns = 0;
  for (int bin = 0; bin < kQuad; ++bin) {
    const int64_t point = block.point + std::min(bin, block.bins - 1) * image;
    prefetch_past(point_cells + point, two_rows_down * sizeof(int32_t));
    prefetch_past(pass.depth + point, two_rows_down * sizeof(T));
    prefetch_past(pass.grad_depth + point, two_rows_down * sizeof(T));
    const auto beyond = lane_numbers() >= broadcast(bin < block.bins ? block.columns : 0);
    const Vec<int32_t> cell = load_first(point_cells + point, block.columns) | beyond;
    const Vec<int32_t> inside = cell >= Vec<int32_t>{};
    kept_columns |= lane_bits(inside);
    kept[bin] = convert<MaskLane<W>>(inside);
    store(cells[bin], cell);
    store(weights[bin], select(kept[bin], load_first(pass.depth + point, block.columns), Vec<W>{}));
  }
  Vec<W> dots[kQuad][kLanes];
  for (int column = 0; column < kLanes; ++column) {
    if (!(kept_columns >> column & 1)) {
      for (auto& of_bin : dots) of_bin[column] = {};
      continue;
    }
    TermQuad<W> terms;
    for (int bin = 0; bin < kQuad; ++bin) {
      terms.weights[bin] = weights[bin][column], terms.grads[bin] = pass.grad[cells[bin][column]];
    }
    add_gradients(terms, pass.feat + (block.pixel + column) * row_size, row_size,
                  sums + column * row_size, &dots[0][column], kLanes);
  }
  for (int bin = 0; bin < block.bins; ++bin) {
    store_first(pass.grad_depth + block.point + bin * image,
                select(kept[bin], lane_sums(dots[bin]), Vec<W>{}), block.columns);
  }
}

// Takes an image in patches, and a patch a few depths at a time. The pixels of a column then see
// nearly the same cells, whose gradients stay in the first-level cache.
template <class T>
void ray_gradients(const Threads& threads, const Backward<T>& pass, const FrustumShape& shape,
                   const int32_t* point_cells) {
  constexpr int64_t kPatchRows = 16;
  const int64_t channels = pass.map.channels, row_size = pass.map.row_size;
  const int64_t image = shape.height * shape.width;
  const int64_t across = ceil_div(shape.width, kLanes), down = ceil_div(shape.height, kPatchRows);
  const int64_t patches = shape.cameras * across * down;
  // Patches differ in how many of their points are in the grid, so there are many parts.
  const int64_t parts = threads.parts(patches, (1 << 10) / shape.depths / row_size, 32);
  threads.run(parts, [&, pass, shape](int64_t part) {
    const Range range = even_part(patches, parts, part);
    const int64_t line_size = kLanes * row_size;
    const Buffer<Wide<T>> sums(std::min(kPatchRows, shape.height) * line_size);
    for (int64_t patch = range.begin; patch < range.end; ++patch) {
      const int64_t camera = patch / down / across;
      const int64_t top = patch % down * kPatchRows, left = patch / down % across * kLanes;
      const int64_t rows = std::min(kPatchRows, shape.height - top);
      const int columns = std::min<int64_t>(kLanes, shape.width - left);
      const auto in_image = [&](int64_t row) { return (top + row) * shape.width + left; };
      std::fill_n(sums.data(), sums.size(), 0);
      for (int64_t bin = 0; bin < shape.depths; bin += kQuad) {
        const int bins = std::min<int64_t>(kQuad, shape.depths - bin);
        for (int64_t row = 0; row < rows; ++row) {
          const PointBlock block{(camera * shape.depths + bin) * image + in_image(row),
                                 camera * image + in_image(row), bins, columns};
          block_gradients(pass, point_cells, shape, block, &sums[row * line_size]);
        }
      }
      for (int64_t row = 0; row < rows; ++row) {
        for (int column = 0; column < columns; ++column) {
          convert_values(&sums[row * line_size + column * row_size], channels,
                         pass.grad_feat + (camera * image + in_image(row) + column) * channels);
        }
      }
    }
  });
}

}  // namespace driving_ops
