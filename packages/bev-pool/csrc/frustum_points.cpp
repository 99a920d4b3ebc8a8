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

  Vector unproject(float u, float v, float depth) const {
    const Vector pixel = times(undo_rotation, {u - shift[0], v - shift[1], depth - shift[2]});
    const Vector ray = times(to_ego, {pixel[0] * pixel[2], pixel[1] * pixel[2], pixel[2]});
    return {ray[0] + position[0], ray[1] + position[1], ray[2] + position[2]};
  }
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

  const int64_t image = shape.height * shape.width;
  const Buffer<float> us(image), vs(image);
  for (int64_t row = 0; row < shape.height; ++row) {
    for (int64_t column = 0; column < shape.width; ++column) {
      us[row * shape.width + column] = pixel_position(column, shape.width, image_width);
      vs[row * shape.width + column] = pixel_position(row, shape.height, image_height);
    }
  }
  float* out = points.result<float>();
  threads.for_ranges(shape.cameras * shape.depths, (1 << 13) / image, [&](Range planes) {
    for (int64_t plane = planes.begin; plane < planes.end; ++plane) {
      const Camera camera = cameras[plane / shape.depths];
      const float depth = depths.data<float>()[plane % shape.depths];
      float* to = out + plane * image * 3;
      for (int64_t pixel = 0; pixel < image; ++pixel) {
        const Vector point = camera.unproject(us[pixel], vs[pixel], depth);
        for (int axis = 0; axis < 3; ++axis) to[pixel * 3 + axis] = point[axis];
      }
    }
  });
}

}  // namespace

DRIVING_OPS_ENTRY(frustum_points)

}  // namespace driving_ops
