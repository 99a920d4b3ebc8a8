// What stops a program: something that a chip would get wrong, or that the model does not know.
#pragma once

#include <string>

struct Fault {
  std::string what;
};

[[noreturn, gnu::cold, gnu::noinline]] inline void fail(const std::string& what) {
  throw Fault{what};
}

[[noreturn, gnu::cold, gnu::noinline]] inline void fail(const char* what) { throw Fault{what}; }

inline void require(bool holds, const char* otherwise) {
  if (!holds) fail(otherwise);
}
