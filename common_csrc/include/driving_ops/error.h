// Failures that reach the caller as Python exceptions.
#pragma once

#include <cinttypes>
#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <new>

namespace driving_ops {

// The values are what an entry point returns; runtime/native.py maps them to exception types.
enum class Fault : int64_t { value = -1, index = -2, memory = -3, internal = -4 };

// The text lives inline, so that reporting a failed allocation needs no allocation.
struct Error {
  Fault fault;
  char message[248];
};

// Write int64_t values as "%" PRId64.
[[noreturn, gnu::cold, gnu::format(printf, 2, 3)]] inline void fail(Fault fault, const char* format,
                                                                    ...) {
  Error error{fault, {}};
  va_list values;
  va_start(values, format);
  std::vsnprintf(error.message, sizeof error.message, format, values);
  va_end(values);
  throw error;
}

// Runs `body`; whatever it throws is described in `error` instead. Returns whether it finished.
template <class Body>
bool attempt(Error& error, Body&& body) noexcept {
  try {
    body();
    return true;
  } catch (const Error& thrown) {
    error = thrown;
  } catch (const std::bad_alloc&) {
    error = {Fault::memory, "not enough memory for the kernel's working space"};
  } catch (...) {
    error = {Fault::internal, "unexpected C++ exception"};
  }
  return false;
}

}  // namespace driving_ops
