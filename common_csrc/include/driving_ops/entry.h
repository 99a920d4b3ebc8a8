// The C boundary: turns a typed C++ function into a symbol that runtime/native.py can call.
//
//   void scale(const Threads& threads, Tensor values, double factor, Tensor out);
//   DRIVING_OPS_ENTRY(scale)
//
// Parameters are Tensor, std::optional<Tensor>, int64_t, bool, double, or a type with a static
// `read(Arguments&)`. The function returns nothing, or a non-negative int64_t.
#pragma once

#include <cstdint>
#include <optional>
#include <tuple>
#include <type_traits>

#include "driving_ops/error.h"
#include "driving_ops/tensor.h"
#include "driving_ops/threads.h"

namespace driving_ops {

// Followed in memory by `argument_count` descriptors. A number sits in its descriptor's address.
struct CallHeader {
  Threads threads;
  int64_t argument_count;
};
static_assert(sizeof(CallHeader) == 32 && sizeof(Tensor) == 120, "see runtime/native.py");

class Arguments {
 public:
  explicit Arguments(const CallHeader& header)
      : next_(reinterpret_cast<const Tensor*>(&header + 1)), end_(next_ + header.argument_count) {}

  template <class T>
  T read() {
    if constexpr (std::is_same_v<T, Tensor>) {
      return take(Kind::f16, Kind::u8);
    } else if constexpr (std::is_same_v<T, std::optional<Tensor>>) {
      if (next_ == end_ || next_->kind != Kind::none) return read<Tensor>();
      ++next_;
      return std::nullopt;
    } else if constexpr (std::is_integral_v<T>) {
      return bit_cast<int64_t>(take(Kind::integer, Kind::integer).address);
    } else if constexpr (std::is_floating_point_v<T>) {
      return bit_cast<double>(take(Kind::real, Kind::real).address);
    } else {
      return T::read(*this);
    }
  }

  void finish() const {
    if (next_ != end_) fail(Fault::internal, "a kernel was given too many arguments");
  }

 private:
  const Tensor& take(Kind first, Kind last) {
    if (next_ == end_ || next_->kind < first || next_->kind > last) {
      fail(Fault::internal, "a kernel's argument is missing or of the wrong kind");
    }
    return *next_++;
  }

  const Tensor* next_;
  const Tensor* end_;
};

inline thread_local Error last_error;

template <class Result, class... Parameters>
int64_t enter(Result (*kernel)(const Threads&, Parameters...), const CallHeader& header) noexcept {
  int64_t result = 0;
  Error error;
  const bool finished = attempt(error, [&] {
    Arguments arguments(header);
    // Unlike a call's arguments, a braced list is evaluated left to right.
    const std::tuple<Threads, std::decay_t<Parameters>...> values{
        header.threads, arguments.read<std::decay_t<Parameters>>()...};
    arguments.finish();
    if constexpr (std::is_void_v<Result>) {
      std::apply(kernel, values);
    } else {
      result = std::apply(kernel, values);
    }
  });
  if (finished) return result;
  last_error = error;
  return static_cast<int64_t>(error.fault);
}

}  // namespace driving_ops

#define DRIVING_OPS_EXPORT extern "C" __attribute__((visibility("default"), used))

// The message of this thread's latest failure.
DRIVING_OPS_EXPORT inline const char* driving_ops_last_error() {
  return driving_ops::last_error.message;
}

#define DRIVING_OPS_ENTRY(kernel)                                                            \
  DRIVING_OPS_EXPORT int64_t driving_ops_##kernel(const ::driving_ops::CallHeader* header) { \
    return ::driving_ops::enter(kernel, *header);                                            \
  }
