// A view is one point of an anchor in one camera, and most views are outside the image. Those that
// are left are located once for each level, and then weighed for each group of channels.
#include <algorithm>
#include <vector>

#include "driving_ops/entry.h"
#include "maps.h"

namespace driving_ops {
namespace {

// The arguments that say where the points are.
struct Anchors {
  Tensor shapes, starts, locations, weights;

  static Anchors read(Arguments& arguments) {
    return {arguments.read<Tensor>(), arguments.read<Tensor>(), arguments.read<Tensor>(),
            arguments.read<Tensor>()};
  }

  int64_t per_sample() const { return weights.size(1); }
  int64_t count() const { return weights.size(0) * per_sample(); }
  int64_t cameras() const { return weights.size(3); }
  int64_t views() const { return weights.size(2) * cameras(); }
  int64_t levels() const { return weights.size(4); }
  int64_t groups() const { return weights.size(5); }

  // The multiply-adds for one channel of an anchor, if one camera sees each point.
  int64_t work() const { return weights.size(2) * levels() * kCorners; }
  int64_t grain(int64_t channels) const {
    return kSamplingGrain / std::max<int64_t>(work() * channels, 1);
  }
};

// The visible views of one anchor at a time, each as a point on every level of its camera.
template <class Real>
class SeenPoints {
 public:
  SeenPoints(const Anchors& anchors, const std::vector<Level>& levels)
      : anchors_(anchors), levels_(levels) {}

  Points<Real>& locate(int64_t anchor, const PixelRows& rows) {
    const int64_t views = anchors_.views(), levels = anchors_.levels();
    points_.count = 0;
    for (int64_t view = anchor * views; view < (anchor + 1) * views; ++view) {
      const Real x = locations_[2 * view], y = locations_[2 * view + 1];
      if (!((x > 0) & (x < 1) & (y > 0) & (y < 1))) continue;
      const int64_t first_level = view % anchors_.cameras() * levels;
      for (int64_t level = 0; level < levels; ++level) {
        const int64_t point = points_.count++;
        points_.x[point] = x, points_.y[point] = y;
        points_.set_level(point, levels_[first_level + level]);
        views_[point] = view, first_weights_[point] = (view * levels + level) * anchors_.groups();
      }
    }
    points_.locate(/*in_pixels=*/false, rows);
    return points_;
  }

  int64_t view_of(int64_t point) const { return views_[point]; }
  int64_t weight_of(int64_t point, int64_t group) const { return first_weights_[point] + group; }

  void take_weights(int64_t group) {
    for (int64_t point = 0; point < points_.count; ++point) {
      points_.weight[point] = weights_[weight_of(point, group)];
    }
  }

 private:
  const Anchors& anchors_;
  const std::vector<Level>& levels_;
  const Real* locations_ = anchors_.locations.template data<Real>();
  const Real* weights_ = anchors_.weights.template data<Real>();
  Points<Real> points_{anchors_.views() * anchors_.levels()};
  Buffer<int64_t> views_{points_.capacity}, first_weights_{points_.capacity};
};

void deformable_aggregation(const Threads& threads, Tensor features, Anchors anchors,
                            Tensor result) {
  const auto levels = read_levels(anchors.shapes, anchors.starts, features.size(1));
  if (result.numel() == 0) return;
  const int64_t width = features.size(2), depth = width / anchors.groups();
  with_floats(features, [&](auto zero) {
    using T = decltype(zero);
    const Maps<T> maps(features);
    T* out = result.result<T>();
    threads.for_ranges(anchors.count(), anchors.grain(width), [&](Range range) {
      SeenPoints<Wide<T>> seen(anchors, levels);
      for (int64_t anchor = range.begin; anchor < range.end; ++anchor) {
        auto& points = seen.locate(anchor, maps.of(anchor / anchors.per_sample()));
        for (int64_t group = 0, first = 0; first < width; ++group, first += depth) {
          seen.take_weights(group);
          points.weigh();
          gather(points, {0, points.count}, {first, first + depth}, out + anchor * width + first);
        }
      }
    });
  });
}

void deformable_aggregation_features_grad(const Threads& threads, Tensor grad, Anchors anchors,
                                          Tensor result) {
  const auto levels = read_levels(anchors.shapes, anchors.starts, result.size(1));
  const int64_t width = result.size(2), per_sample = anchors.per_sample();
  with_floats(grad, [&](auto zero) {
    using T = decltype(zero);
    const T* grads = grad.data<T>();
    const auto add_part = [&](int64_t sample, Range channels, const PixelRows& rows) {
      const int64_t depth = width / anchors.groups();
      const Range groups = groups_in(channels, depth);
      SeenPoints<Wide<T>> seen(anchors, levels);
      for (int64_t anchor = sample * per_sample; anchor < (sample + 1) * per_sample; ++anchor) {
        auto& points = seen.locate(anchor, rows);
        for (int64_t group = groups.begin; group < groups.end; ++group) {
          const Range own = part_in_group(channels, group, depth);
          seen.take_weights(group);
          points.weigh();
          spread(points, {0, points.count}, own, grads + anchor * width + own.begin);
        }
      }
    };
    for_owned_channels<Wide<T>>(threads, result, grad.numel() * anchors.work(), add_part);
  });
}

void deformable_aggregation_point_grads(const Threads& threads, Tensor grad, Tensor features,
                                        Anchors anchors, Tensor of_locations, Tensor of_weights) {
  const auto levels = read_levels(anchors.shapes, anchors.starts, features.size(1));
  if (of_locations.numel() == 0) return;
  const int64_t width = features.size(2), groups = anchors.groups(), depth = width / groups;
  const int64_t locations_each = anchors.views() * 2;
  const int64_t weights_each = anchors.views() * anchors.levels() * groups;
  with_floats(features, [&](auto zero) {
    using T = decltype(zero);
    using Real = Wide<T>;
    const Maps<T> maps(features);
    const T* grads = grad.data<T>();
    Real *location_grads = of_locations.result<Real>(), *weight_grads = of_weights.result<Real>();
    threads.for_ranges(anchors.count(), anchors.grain(width), [&](Range range) {
      SeenPoints<Real> seen(anchors, levels);
      for (int64_t anchor = range.begin; anchor < range.end; ++anchor) {
        std::fill_n(location_grads + anchor * locations_each, locations_each, 0);
        std::fill_n(weight_grads + anchor * weights_each, weights_each, 0);
        const auto& points = seen.locate(anchor, maps.of(anchor / anchors.per_sample()));
        for (int64_t group = 0; group < groups; ++group) {
          const Reading<T> reading{group * depth, grads + anchor * width + group * depth};
          seen.take_weights(group);
          for (int64_t at = 0; at < points.count; at += kLanes) {
            const auto found = point_grads<T>(points, at, depth, /*in_pixels=*/false,
                                              [&](int64_t) { return reading; });
            for (int lane = 0; lane < kLanes && at + lane < points.count; ++lane) {
              weight_grads[seen.weight_of(at + lane, group)] = found.weight[lane];
              location_grads[2 * seen.view_of(at + lane)] += found.x[lane];
              location_grads[2 * seen.view_of(at + lane) + 1] += found.y[lane];
            }
          }
        }
      }
    });
  });
}

}  // namespace

DRIVING_OPS_ENTRY(deformable_aggregation)
DRIVING_OPS_ENTRY(deformable_aggregation_features_grad)
DRIVING_OPS_ENTRY(deformable_aggregation_point_grads)

}  // namespace driving_ops
