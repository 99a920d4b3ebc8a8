// frustum_points: where each depth bin of each feature pixel lies in the ego frame.
#include <algorithm>
#include <array>
#include <cmath>

#include "driving_ops/entry.h"
#include "frustum_shape.h"

namespace driving_ops {
namespace {

template <class T>
using Vector = std::array<T, 3>;
template <class T>
using Matrix = std::array<Vector<T>, 3>;

template <class T>
T dot(const Vector<T>& a, const Vector<T>& b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

template <class T>
Vector<T> cross(const Vector<T>& a, const Vector<T>& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

template <class T>
Vector<T> times(const Matrix<T>& m, const Vector<T>& v) {
  return {dot(m[0], v), dot(m[1], v), dot(m[2], v)};
}

// The inverse of matrices[camera], which is [B, N, 3, 3].
template <class T>
Matrix<T> inverse(const char* name, const Tensor& matrices, int64_t camera) {
  const T* m = matrices.data<T>() + camera * 9;
  const Vector<T> a{m[0], m[3], m[6]}, b{m[1], m[4], m[7]}, c{m[2], m[5], m[8]};
  Matrix<T> result{cross(b, c), cross(c, a), cross(a, b)};
  const T determinant = dot(a, result[0]);
  if (!std::isnormal(determinant)) {
    fail(Fault::value,
         "%s[%" PRId64 ", %" PRId64 "] must be finite and invertible, got determinant %g", name,
         camera / matrices.size(1), camera % matrices.size(1), determinant);
  }
  for (Vector<T>& row : result) {
    for (T& value : row) value /= determinant;
  }
  return result;
}

template <class T>
struct Camera {
  Matrix<T> undo_rotation{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}}, to_ego;
  Vector<T> shift{}, position;
};

constexpr int kPixels = 128;

// The rays of up to kPixels pixels. Undoing the augmentation is linear in the depth d, so each
// coordinate of a point is (scale + d * scale_step) * (ray + d * ray_step) + position. The terms
// are stored as the points are, x y z x y z, so that writing the points is one elementwise loop.
template <class T>
class Rays {
 public:
  explicit Rays(const Camera<T>& camera) : camera_(camera) {
    const Matrix<T>& undo = camera.undo_rotation;
    const Vector<T> step = times(camera.to_ego, {undo[0][2], undo[1][2], 0});
    for (int at = 0; at < 3 * kPixels; ++at) {
      ray_step_[at] = step[at % 3], position_[at] = camera.position[at % 3];
    }
  }

  void set(int pixel, T u, T v) {
    const Vector<T> plain =
        times(camera_.undo_rotation, {u - camera_.shift[0], v - camera_.shift[1], 0});
    const Vector<T> ray = times(camera_.to_ego, {plain[0], plain[1], 1});
    for (int axis = 0; axis < 3; ++axis) {
      ray_[3 * pixel + axis] = ray[axis], scale_[3 * pixel + axis] = plain[2];
    }
  }

  void write(int pixels, T depth, T* __restrict points) const {
    const T d = depth - camera_.shift[2], scale_gain = d * camera_.undo_rotation[2][2];
    for (int at = 0; at < 3 * pixels; ++at) {
      points[at] = (scale_[at] + scale_gain) * (ray_[at] + d * ray_step_[at]) + position_[at];
    }
  }

 private:
  Camera<T> camera_;
  alignas(64) T scale_[3 * kPixels], ray_[3 * kPixels];
  alignas(64) T ray_step_[3 * kPixels], position_[3 * kPixels];
};

template <class T>
T pixel_position(int64_t index, int64_t count, int64_t image_size) {
  return static_cast<T>(index) * (image_size - 1) / std::max<int64_t>(count - 1, 1);
}

template <class T>
void write_points(const Threads& threads, const Tensor& intrinsics, const Tensor& camera_to_ego,
                  const Tensor& depths, const std::optional<Tensor>& post_rots,
                  const std::optional<Tensor>& post_trans, int64_t image_height,
                  int64_t image_width, const Tensor& points) {
  const FrustumShape shape(points);
  const Buffer<Camera<T>> cameras(shape.cameras);
  for (int64_t index = 0; index < shape.cameras; ++index) {
    Camera<T> camera;
    const Matrix<T> to_ray = inverse<T>("intrinsics", intrinsics, index);
    for (int row = 0; row < 3; ++row) {
      const T* pose = camera_to_ego.data<T>() + index * 16 + row * 4;
      for (int j = 0; j < 3; ++j) {
        camera.to_ego[row][j] =
            dot<T>({pose[0], pose[1], pose[2]}, {to_ray[0][j], to_ray[1][j], to_ray[2][j]});
      }
      camera.position[row] = pose[3];
      if (post_trans) camera.shift[row] = post_trans->data<T>()[index * 3 + row];
    }
    if (post_rots) camera.undo_rotation = inverse<T>("post_rots", *post_rots, index);
    cameras[index] = camera;
  }

  const int64_t image = shape.height * shape.width, pieces = ceil_div(image, kPixels);
  const int64_t grain = (1 << 15) / (std::min<int64_t>(image, kPixels) * shape.depths);
  const T* bins = depths.data<T>();
  T* out = points.result<T>();
  threads.for_ranges(shape.cameras * pieces, grain, [&](Range tasks) {
    for (int64_t task = tasks.begin; task < tasks.end; ++task) {
      const int64_t camera = task / pieces, first = task % pieces * kPixels;
      const int count = std::min<int64_t>(kPixels, image - first);
      Rays<T> rays(cameras[camera]);
      for (int i = 0; i < count; ++i) {
        const int64_t row = (first + i) / shape.width, column = (first + i) % shape.width;
        rays.set(i, pixel_position<T>(column, shape.width, image_width),
                 pixel_position<T>(row, shape.height, image_height));
      }
      for (int64_t bin = 0; bin < shape.depths; ++bin) {
        rays.write(count, bins[bin], out + ((camera * shape.depths + bin) * image + first) * 3);
      }
    }
  });
}

// All the tensors are float32, or all are float64.
void frustum_points(const Threads& threads, Tensor intrinsics, Tensor camera_to_ego, Tensor depths,
                    std::optional<Tensor> post_rots, std::optional<Tensor> post_trans,
                    int64_t image_height, int64_t image_width, Tensor points) {
  if (points.numel() == 0) return;
  const auto write = points.kind == Kind::f64 ? write_points<double> : write_points<float>;
  write(threads, intrinsics, camera_to_ego, depths, post_rots, post_trans, image_height,
        image_width, points);
}

}  // namespace

DRIVING_OPS_ENTRY(frustum_points)

}  // namespace driving_ops
