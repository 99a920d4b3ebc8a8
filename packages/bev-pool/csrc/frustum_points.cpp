// frustum_points: where each depth bin of each feature pixel lies in the ego frame.
#include <algorithm>
#include <array>
#include <cmath>

#include "driving_ops/entry.h"
#include "frustum_shape.h"

namespace driving_ops {
namespace {

using Vector = std::array<float, 3>;
using Matrix = std::array<Vector, 3>;

float dot(const Vector& a, const Vector& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

Vector cross(const Vector& a, const Vector& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

Vector times(const Matrix& m, const Vector& v) {
  return {dot(m[0], v), dot(m[1], v), dot(m[2], v)};
}

// The inverse of matrices[camera], which is [B, N, 3, 3].
Matrix inverse(const char* name, const Tensor& matrices, int64_t camera) {
  const float* m = matrices.data<float>() + camera * 9;
  const Vector a{m[0], m[3], m[6]}, b{m[1], m[4], m[7]}, c{m[2], m[5], m[8]};
  Matrix result{cross(b, c), cross(c, a), cross(a, b)};
  const float determinant = dot(a, result[0]);
  if (!std::isnormal(determinant)) {
    fail(Fault::value,
         "%s[%" PRId64 ", %" PRId64 "] must be finite and invertible, got determinant %g", name,
         camera / matrices.size(1), camera % matrices.size(1), determinant);
  }
  for (Vector& row : result) {
    for (float& value : row) value /= determinant;
  }
  return result;
}

struct Camera {
  Matrix undo_rotation{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}}, to_ego;
  Vector shift{}, position;
};

// The rays of up to kPixels pixels. Undoing the augmentation is linear in the depth d, so each
// coordinate of a point is (scale + d * scale_step) * (ray + d * ray_step) + position. These are
// laid out as the points are, x y z x y z, and a plane of points then needs no shuffling.
class Rays {
 public:
  static constexpr int kPixels = 128;

  explicit Rays(const Camera& camera) : camera_(camera) {
    const Matrix& undo = camera.undo_rotation;
    const Vector step = times(camera.to_ego, {undo[0][2], undo[1][2], 0});
    for (int at = 0; at < 3 * kPixels; ++at) {
      ray_step_[at] = step[at % 3], position_[at] = camera.position[at % 3];
    }
  }

  void set(int pixel, float u, float v) {
    const Vector plain =
        times(camera_.undo_rotation, {u - camera_.shift[0], v - camera_.shift[1], 0});
    const Vector ray = times(camera_.to_ego, {plain[0], plain[1], 1});
    for (int axis = 0; axis < 3; ++axis) {
      ray_[3 * pixel + axis] = ray[axis], scale_[3 * pixel + axis] = plain[2];
    }
  }

  void write(int pixels, float depth, float* __restrict points) const {
    const float d = depth - camera_.shift[2], scale_gain = d * camera_.undo_rotation[2][2];
    for (int at = 0; at < 3 * pixels; ++at) {
      points[at] = (scale_[at] + scale_gain) * (ray_[at] + d * ray_step_[at]) + position_[at];
    }
  }

 private:
  Camera camera_;
  alignas(64) float scale_[3 * kPixels], ray_[3 * kPixels];
  alignas(64) float ray_step_[3 * kPixels], position_[3 * kPixels];
};

float pixel_position(int64_t index, int64_t count, int64_t image_size) {
  return static_cast<float>(index) * (image_size - 1) / std::max<int64_t>(count - 1, 1);
}

void frustum_points(const Threads& threads, Tensor intrinsics, Tensor camera_to_ego, Tensor depths,
                    std::optional<Tensor> post_rots, std::optional<Tensor> post_trans,
                    int64_t image_height, int64_t image_width, Tensor points) {
  if (points.numel() == 0) return;
  const FrustumShape shape(points);
  const Buffer<Camera> cameras(shape.cameras);
  for (int64_t index = 0; index < shape.cameras; ++index) {
    Camera camera;
    const Matrix to_ray = inverse("intrinsics", intrinsics, index);
    for (int row = 0; row < 3; ++row) {
      const float* pose = camera_to_ego.data<float>() + index * 16 + row * 4;
      for (int j = 0; j < 3; ++j) {
        camera.to_ego[row][j] =
            dot({pose[0], pose[1], pose[2]}, {to_ray[0][j], to_ray[1][j], to_ray[2][j]});
      }
      camera.position[row] = pose[3];
      if (post_trans) camera.shift[row] = post_trans->data<float>()[index * 3 + row];
    }
    if (post_rots) camera.undo_rotation = inverse("post_rots", *post_rots, index);
    cameras[index] = camera;
  }

  const int64_t image = shape.height * shape.width, pieces = ceil_div(image, Rays::kPixels);
  const int64_t grain = (1 << 15) / (std::min<int64_t>(image, Rays::kPixels) * shape.depths);
  const float* bins = depths.data<float>();
  float* out = points.result<float>();
  threads.for_ranges(shape.cameras * pieces, grain, [&](Range tasks) {
    for (int64_t task = tasks.begin; task < tasks.end; ++task) {
      const int64_t camera = task / pieces, first = task % pieces * Rays::kPixels;
      const int count = std::min<int64_t>(Rays::kPixels, image - first);
      Rays rays(cameras[camera]);
      for (int i = 0; i < count; ++i) {
        const int64_t row = (first + i) / shape.width, column = (first + i) % shape.width;
        rays.set(i, pixel_position(column, shape.width, image_width),
                 pixel_position(row, shape.height, image_height));
      }
      for (int64_t bin = 0; bin < shape.depths; ++bin) {
        rays.write(count, bins[bin], out + ((camera * shape.depths + bin) * image + first) * 3);
      }
    }
  });
}

}  // namespace

DRIVING_OPS_ENTRY(frustum_points)

}  // namespace driving_ops
