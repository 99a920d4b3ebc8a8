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
};

// Pixels whose rays are worked on together: up to kLanes columns by kRows rows of one image.
struct Patch {
  static constexpr int kRows = 16;
  int64_t nearest, pixel;  // the first pixel's first point, and its feature row
  int rows, columns;
};

// A patch's rays, each turned into a row of its own: in the tensors a ray's points lie a whole
// image apart.
template <class T>
class Rays {
 public:
  explicit Rays(const FrustumShape& shape)
      : shape_(shape),
        stride_(ceil_div(shape.depths, kLanes) * kLanes),
        values_(std::min<int64_t>(Patch::kRows, shape.height) * kLanes * stride_ + kLanes) {}

  T* ray(int row, int column) const { return &values_[(row * kLanes + column) * stride_]; }

  // Columns past the patch get whatever follows it.
  template <class Stored>
  [[gnu::noinline]] void read(const Stored* frustum, const Patch& patch) {
    const int64_t depths = shape_.depths, image = shape_.height * shape_.width, stride = stride_;
    const int64_t points = shape_.pixels() * depths;
    for (int64_t bin = 0; bin < depths; bin += kLanes) {
      for (int row = 0; row < patch.rows; ++row) {
        const int64_t first = patch.nearest + bin * image + row * shape_.width;
        Vec<T> block[kLanes];
        if (first + (kLanes - 1) * image + kLanes <= points) {
          for (int i = 0; i < kLanes; ++i) block[i] = load(frustum + first + i * image);
        } else {
#pragma GCC unroll 1
          for (int i = 0; i < kLanes; ++i) {
            block[i] = bin + i < depths ? load_first(frustum + first + i * image, patch.columns)
                                        : Vec<T>{};
          }
        }
        transpose(block);
        T* to = ray(row, 0) + bin;
        for (int column = 0; column < kLanes; ++column) store(to + column * stride, block[column]);
      }
    }
  }

  template <class Stored>
  [[gnu::noinline]] void write(Stored* frustum, const Patch& patch) const {
    const int64_t depths = shape_.depths, image = shape_.height * shape_.width, stride = stride_;
    for (int64_t bin = 0; bin < depths; bin += kLanes) {
      const int count = std::min<int64_t>(kLanes, depths - bin);
      for (int row = 0; row < patch.rows; ++row) {
        const T* from = ray(row, 0) + bin;
        Vec<T> block[kLanes];
        for (int column = 0; column < kLanes; ++column)
          block[column] = load(from + column * stride);
        transpose(block);
        Stored* to = frustum + patch.nearest + bin * image + row * shape_.width;
        if (count == kLanes && patch.columns == kLanes) {
          for (int i = 0; i < kLanes; ++i) store(to + i * image, block[i]);
        } else {
#pragma GCC unroll 1
          for (int i = 0; i < count; ++i) store_first(to + i * image, block[i], patch.columns);
        }
      }
    }
  }

 private:
  FrustumShape shape_;
  int64_t stride_;
  Buffer<T> values_;
};

// Where the run of kept, or of dropped, points from `begin` ends. Reads up to a vector past `size`.
inline int64_t run_end(const int32_t* cells, int64_t begin, int64_t size, bool kept) {
  for (; begin < size; begin += kLanes) {
    const unsigned others = lane_bits(load(cells + begin) < Vec<int32_t>{}) ^ (kept ? 0 : 0xff);
    if (others) return std::min<int64_t>(size, begin + __builtin_ctz(others));
  }
  return size;
}

// Replaces a ray's `weights` with their gradients, and adds to the gradient of its `features`.
template <class W>
[[gnu::noinline]] void solve_ray(const TermAdder<W, true>& adder, const CellRows<W>& grad,
                                 int32_t* cells, W* weights, int64_t depths, const W* features,
                                 W* grad_features) {
  for (int64_t begin = 0, end; begin < depths; begin = end) {
    const int64_t dropped = begin;
    begin = run_end(cells, begin, depths, false), end = run_end(cells, begin, depths, true);
    std::fill(weights + dropped, weights + begin, 0);
    const W* rows = grad.number_rows(cells + begin, end - begin);
    adder.add_and_dot(rows, cells + begin, weights + begin, end - begin, grad_features, features);
  }
}

// Works down the columns of a patch: their rays cross nearly the same cells, whose rows then stay
// in the first-level cache.
template <class T>
void ray_gradients(const Threads& threads, const Backward<T>& pass, const FrustumShape& shape,
                   const int32_t* point_cells) {
  using W = Wide<T>;
  const int64_t channels = pass.map.channels, row_size = pass.map.row_size;
  const int64_t across = ceil_div(shape.width, kLanes), down = ceil_div(shape.height, Patch::kRows);
  const int64_t patches = shape.cameras * across * down;
  // Patches differ in how many of their points are in the grid, so there are many parts.
  const int64_t parts = threads.parts(patches, (1 << 10) / shape.depths / row_size, 32);
  threads.run(parts, [&](int64_t part) {
    const Range range = even_part(patches, parts, part);
    Rays<int32_t> cells(shape);
    Rays<W> weights(shape);
    const Buffer<W> sums(row_size);
    const TermAdder<W, true> adder(row_size);
    for (int64_t task = range.begin; task < range.end; ++task) {
      const int64_t camera = task / down / across, image = shape.height * shape.width;
      const int64_t top = task % down * Patch::kRows, left = task / down % across * kLanes;
      const int64_t in_image = top * shape.width + left;
      const Patch patch{camera * shape.depths * image + in_image, camera * image + in_image,
                        static_cast<int>(std::min<int64_t>(Patch::kRows, shape.height - top)),
                        static_cast<int>(std::min<int64_t>(kLanes, shape.width - left))};
      cells.read(point_cells, patch);
      weights.read(pass.depth, patch);
      for (int ray = 0; ray < patch.columns * patch.rows; ++ray) {
        const int column = ray / patch.rows, row = ray % patch.rows;
        const int64_t pixel = patch.pixel + row * shape.width + column;
        std::fill_n(sums.data(), row_size, 0);
        solve_ray(adder, pass.grad, cells.ray(row, column), weights.ray(row, column), shape.depths,
                  pass.feat + pixel * row_size, sums.data());
        convert_values(sums.data(), channels, pass.grad_feat + pixel * channels);
      }
      weights.write(pass.grad_depth, patch);
    }
  });
}

}  // namespace driving_ops
