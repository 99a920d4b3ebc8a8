// The little that the unit tests need: registration, a check, and a thread team.
#pragma once

#include <thread>
#include <vector>

#include "driving_ops/error.h"
#include "driving_ops/threads.h"

namespace driving_ops {

struct Test {
  const char* name;
  void (*run)();
};
inline std::vector<Test> all_tests;

// Stands in for torch's pool.
inline Threads team_of(int64_t count) {
  static thread_local int place = 0;
  const auto start = [](void (*work)(void*), void* data, unsigned size, unsigned) {
    std::vector<std::thread> others;
    for (unsigned other = 1; other < size; ++other) {
      others.emplace_back([=] { place = other, work(data); });
    }
    work(data);
    for (std::thread& other : others) other.join();
  };
  return {start, [] { return place; }, count};
}

}  // namespace driving_ops

#define TEST(name)                                                                             \
  static void name();                                                                          \
  static const bool name##_listed = (::driving_ops::all_tests.push_back({#name, name}), true); \
  static void name()

#define CHECK(...) \
  ((__VA_ARGS__) ? void() : fail(Fault::internal, "%s:%d: %s", __FILE__, __LINE__, #__VA_ARGS__))
