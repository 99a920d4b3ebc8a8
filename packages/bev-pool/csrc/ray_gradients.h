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

// The rays of up to kLanes neighbouring pixels, each turned into a row of its own: in the tensors a
// ray's points lie a whole image apart.
template <class T>
class Rays {
 public:
  explicit Rays(const FrustumShape& shape)
      : depths_(shape.depths),
        image_(shape.height * shape.width),
        points_(shape.pixels() * depths_),
        stride_(ceil_div(depths_, kLanes) * kLanes),
        values_(kLanes * stride_, 0) {}

  T* operator[](int ray) const { return &values_[ray * stride_]; }

  // `nearest` is the first ray's first point. Rows past `rays` get whatever follows.
  template <class Stored>
  [[gnu::noinline]] void read(const Stored* frustum, int64_t nearest, int rays) {
    const int64_t depths = depths_, image = image_, stride = stride_;
    const Stored* from = frustum + nearest;
    T* to = values_.data();
    if (nearest + (depths - 1) * image + kLanes > points_) {
      for (int64_t at = 0; at < rays * depths; ++at) {
        to[at / depths * stride + at % depths] = widen(from[at % depths * image + at / depths]);
      }
      return;
    }
    for (int64_t bin = 0; bin < depths; bin += kLanes) {
      Vec<T> block[kLanes];
      for (int i = 0; i < kLanes; ++i)
        block[i] = load(from + std::min(bin + i, depths - 1) * image);
      transpose(block);
      for (int ray = 0; ray < kLanes; ++ray) store(to + ray * stride + bin, block[ray]);
    }
  }

  template <class Stored>
  [[gnu::noinline]] void write(Stored* frustum, int64_t nearest, int rays) const {
    const int64_t depths = depths_, image = image_, stride = stride_;
    const T* from = values_.data();
    for (int64_t bin = 0; bin < depths; bin += kLanes) {
      Vec<T> block[kLanes];
      for (int ray = 0; ray < kLanes; ++ray) block[ray] = load(from + ray * stride + bin);
      transpose(block);
      const int count = std::min<int64_t>(kLanes, depths - bin);
#pragma GCC unroll 1
      for (int i = 0; i < count; ++i) {
        store_first(frustum + nearest + (bin + i) * image, block[i], rays);
      }
    }
  }

 private:
  int64_t depths_, image_, points_, stride_;
  Buffer<T> values_;
};

// Finds the gradients of one ray at a time.
template <class W>
class RaySolver {
 public:
  RaySolver(const CellRows<W>& grad, int64_t depths, int64_t row_size)
      : grad_(grad),
        adder_(row_size),
        slots_(depths),
        bins_(depths),
        dots_(depths),
        sums_(row_size) {}

  // Replaces `weights` with their gradients, and returns the gradient of the pixel's `features`.
  [[gnu::noinline]] const W* solve(const int32_t* cells, W* weights, const W* features) const {
    const int64_t depths = bins_.size();
    int32_t *slots = slots_.data(), *bins = bins_.data();
    int64_t count = 0;
    for (int64_t bin = 0; bin < depths; ++bin) {
      if (cells[bin] < 0) continue;
      slots[count] = grad_.slot(cells[bin]);
      bins[count++] = bin;
    }
    std::fill_n(sums_.data(), sums_.size(), 0);
    adder_.add({grad_.data(), slots, weights, bins, count}, sums_.data(), features, dots_.data());
    std::fill_n(weights, depths, 0);
    for (int64_t i = 0; i < count; ++i) weights[bins[i]] = dots_[i];
    return sums_.data();
  }

 private:
  const CellRows<W>& grad_;
  TermAdder<W, true> adder_;
  Buffer<int32_t> slots_, bins_;
  Buffer<W> dots_, sums_;
};

// Works down strips of image columns: the rays of a column cross nearly the same cells, whose rows
// then stay in the cache.
template <class T>
void ray_gradients(const Threads& threads, const Backward<T>& pass, const FrustumShape& shape,
                   const int32_t* point_cells) {
  const int64_t image = shape.height * shape.width, strips = ceil_div(shape.width, kLanes);
  const int64_t channels = pass.map.channels, row_size = pass.map.row_size;
  const int64_t grain = (1 << 16) / kLanes / shape.depths / row_size;
  threads.for_ranges(shape.cameras * strips * shape.height, grain, [&](Range range) {
    Rays<int32_t> cells(shape);
    Rays<Wide<T>> weights(shape);
    const RaySolver<Wide<T>> solver(pass.grad, shape.depths, row_size);
    for (int64_t task = range.begin; task < range.end; ++task) {
      const int64_t camera = task / shape.height / strips;
      const int64_t left = task / shape.height % strips * kLanes;
      const int64_t in_image = task % shape.height * shape.width + left;
      const int64_t nearest = camera * shape.depths * image + in_image;
      const int rays = std::min<int64_t>(kLanes, shape.width - left);
      cells.read(point_cells, nearest, rays);
      weights.read(pass.depth, nearest, rays);
#pragma GCC unroll 1
      for (int ray = 0; ray < rays; ++ray) {
        const int64_t pixel = camera * image + in_image + ray;
        const auto* sums = solver.solve(cells[ray], weights[ray], pass.feat + pixel * row_size);
        convert_values(sums, channels, pass.grad_feat + pixel * channels);
      }
      weights.write(pass.grad_depth, nearest, rays);
    }
  });
}

}  // namespace driving_ops
