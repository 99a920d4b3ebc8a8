#include <cstdio>

#include "testing.h"

int main() {
  using namespace driving_ops;
  size_t failed = 0;
  for (const Test& test : all_tests) {
    Error error;
    if (attempt(error, test.run)) continue;
    std::printf("%s: %s\n", test.name, error.message);
    ++failed;
  }
  std::printf("%zu passed, %zu failed\n", all_tests.size() - failed, failed);
  return failed > 0 || all_tests.empty();
}
