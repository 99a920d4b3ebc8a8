// The descriptor in which Python passes a tensor, and typed access to it.
#pragma once

#include <cstdint>
#include <type_traits>

#include "driving_ops/dtypes.h"
#include "driving_ops/error.h"
#include "driving_ops/memory.h"

namespace driving_ops {

// What a descriptor holds. The order matches runtime/native.py.
enum class Kind : int64_t { none, integer, real, f16, bf16, f32, f64, i32, i64, u8 };

template <class T>
constexpr Kind kind_of() {
  if constexpr (std::is_same_v<T, Half>) return Kind::f16;
  if constexpr (std::is_same_v<T, BFloat16>) return Kind::bf16;
  if constexpr (std::is_same_v<T, float>) return Kind::f32;
  if constexpr (std::is_same_v<T, double>) return Kind::f64;
  if constexpr (std::is_same_v<T, int32_t>) return Kind::i32;
  if constexpr (std::is_same_v<T, int64_t>) return Kind::i64;
  if constexpr (std::is_same_v<T, uint8_t>) return Kind::u8;
  return Kind::none;
}

// A matrix whose rows are dense but may lie apart, such as points[:, :3].
template <class T>
struct Rows {
  const T* data;
  int64_t stride;
  const T* operator[](int64_t row) const { return data + row * stride; }

  // How many of the first `count` rows have at least `values` more of the matrix after them.
  int64_t followed_by(int64_t values, int64_t count) const {
    return stride ? count - (values + stride - 1) / stride : 0;
  }
};

struct Tensor {
  static constexpr int kMaxDims = 6;

  Kind kind;
  int64_t dims;
  void* address;
  int64_t sizes[kMaxDims];
  int64_t strides[kMaxDims];

  // A negative `dim` counts from the end.
  int64_t size(int dim) const { return sizes[dim < 0 ? dims + dim : dim]; }

  int64_t numel() const {
    // Unsigned: the other sizes of an empty tensor may overflow before its zero is reached.
    uint64_t count = 1;
    for (int dim = 0; dim < dims; ++dim) count *= sizes[dim];
    return count;
  }

  // A contiguous input.
  template <class T>
  const T* data() const {
    return checked<T>(0);
  }

  // A two-dimensional input with dense rows.
  template <class T>
  Rows<T> rows() const {
    if (dims != 2) fail(Fault::internal, "a kernel expected a matrix");
    return {checked<T>(1), strides[0]};
  }

  // An input with any `strides`.
  template <class T>
  const T* strided() const {
    return checked<T>(dims);
  }

  // A contiguous, freshly allocated output. Call this once, before writing.
  template <class T>
  T* result() const {
    prefer_huge_pages(address, numel() * sizeof(T));
    return checked<T>(0);
  }

 private:
  template <class T>
  T* checked(int first_dense_dim) const {
    if (kind != kind_of<T>()) fail(Fault::internal, "a kernel was given the wrong dtype");
    if (numel() == 0) return static_cast<T*>(address);
    int64_t dense = 1;
    for (int64_t dim = dims - 1; dim >= first_dense_dim; dense *= sizes[dim--]) {
      if (sizes[dim] != 1 && strides[dim] != dense) {
        fail(Fault::internal, "a kernel was given a strided tensor");
      }
    }
    return static_cast<T*>(address);
  }
};

// Calls `body` with a value of the tensor's element type, which must be one of those listed:
//   with_floats(feat, [&](auto zero) { using T = decltype(zero); ... });
template <class T, class... Others, class Body>
auto with_dtype(const Tensor& tensor, Body&& body) {
  if (tensor.kind == kind_of<T>()) return body(T{});
  if constexpr (sizeof...(Others) > 0) {
    return with_dtype<Others...>(tensor, body);
  } else {
    fail(Fault::internal, "no kernel for this dtype");
  }
}

template <class Body>
auto with_floats(const Tensor& tensor, Body&& body) {
  return with_dtype<float, Half, BFloat16, double>(tensor, body);
}

template <class Body>
auto with_indices(const Tensor& tensor, Body&& body) {
  return with_dtype<int32_t, int64_t>(tensor, body);
}

// Whether 0 <= index < size, for an index of any width.
inline bool in_range(int64_t index, int64_t size) {
  return static_cast<uint64_t>(index) < static_cast<uint64_t>(size);
}

}  // namespace driving_ops
