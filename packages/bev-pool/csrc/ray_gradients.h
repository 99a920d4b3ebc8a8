// Gradients when every frustum point has at most one cell. A pixel's points are then at known
// places, so nothing needs sorting.
#pragma once

#include <algorithm>
#include <cstdint>

#include "driving_ops/cell_map.h"
#include "frustum_shape.h"
#include "terms.h"

namespace driving_ops {

// What a backward pass reads and writes.
template <class T>
struct Backward {
  CellMap map;
  const CellRows<Wide<T>>& grad;
  const T* depth;
  const Wide<T>* feat;
  T *grad_depth, *grad_feat;

  void store_grad_feat(int64_t row, const Wide<T>* sums) const {
    for (int64_t c = 0; c < map.channels; c += kLanes) {
      const int count = std::min<int64_t>(kLanes, map.channels - c);
      store_first(grad_feat + row * map.channels + c, load(sums + c), count);
    }
  }
};

// Works down strips of image columns: the rays of a column cross nearly the same cells, whose rows
// then stay in the cache.
template <class T>
void ray_gradients(const Threads& threads, const Backward<T>& pass, const FrustumShape& shape,
                   const int32_t* point_cells) {
  using W = Wide<T>;
  constexpr int64_t kColumns = 8;
  const int64_t depths = shape.depths, image = shape.height * shape.width;
  const int64_t strips = ceil_div(shape.width, kColumns), row_size = pass.map.row_size;
  const int64_t grain = (1 << 16) / (kColumns * depths * row_size);
  threads.for_ranges(shape.cameras * strips * shape.height, grain, [&](Range range) {
    const Buffer<Term<W>> terms(depths);
    const Buffer<int32_t> points(depths);
    const Buffer<W> dots(depths + kLanes), sums(row_size);
    const TermAdder<W> add(row_size);
    for (int64_t task = range.begin; task < range.end; ++task) {
      const int64_t camera = task / shape.height / strips;
      const int64_t left = task / shape.height % strips * kColumns;
      for (int64_t column = left; column < std::min(left + kColumns, shape.width); ++column) {
        const int64_t in_image = task % shape.height * shape.width + column;
        int64_t count = 0, point = camera * depths * image + in_image;
        for (int64_t bin = 0; bin < depths; ++bin, point += image) {
          const int32_t cell = point_cells[point];
          terms[count] = {pass.grad[cell], widen(pass.depth[point])};
          points[count] = point;
          count += cell >= 0;
          pass.grad_depth[point] = T{};
        }
        const int64_t pixel = camera * image + in_image;
        std::fill_n(sums.data(), row_size, 0);
        add(terms.data(), count, sums.data());
        pass.store_grad_feat(pixel, sums.data());
        dot_terms(terms.data(), count, pass.feat + pixel * row_size, row_size, dots.data());
        for (int64_t i = 0; i < count; ++i) pass.grad_depth[points[i]] = narrow<T>(dots[i]);
      }
    }
  });
}

}  // namespace driving_ops
