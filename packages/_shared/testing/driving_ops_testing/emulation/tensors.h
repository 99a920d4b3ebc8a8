// The tensors of a launch: which addresses its programs may touch, and which they race for.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

enum class Access { kLoad, kStore };

class Tensors {
 public:
  // `borders` has the first address of each tensor, and the one after its last.
  void begin_launch(const std::uintptr_t* borders, int count, bool find_races) {
    spans_.clear();
    for (int tensor = 0; tensor < count; ++tensor) {
      const std::uintptr_t begin = borders[2 * tensor], end = borders[2 * tensor + 1];
      spans_.push_back({begin, end, std::vector<History>(find_races ? end - begin : 0)});
    }
  }

  void begin_program(int id) { program_ = static_cast<std::uint8_t>(id + 1); }

  std::size_t size() const { return spans_.size(); }

  // The first tensor that holds all these bytes, or `size()`.
  std::size_t find(std::uintptr_t first, std::size_t bytes) const {
    std::size_t tensor = 0;
    while (tensor < size() && !spans_[tensor].holds(first, bytes)) ++tensor;
    return tensor;
  }

  // Notes an access, and returns what is wrong with it, or null.
  const char* check(std::uintptr_t first, std::size_t bytes, Access access) {
    const std::size_t tensor = find(first, bytes);
    if (tensor == size()) return access == Access::kLoad ? kLoadOutside : "out-of-bounds store";
    Span& span = spans_[tensor];
    if (span.bytes.empty()) return nullptr;
    return races(&span.bytes[first - span.begin], bytes, access) ? kRace : nullptr;
  }

 private:
  static constexpr const char* kLoadOutside =
      "out-of-bounds load. An NPU keeps a load's mask only if it and the address come from "
      "`arange` and scalars: otherwise, clamp the address";
  static constexpr const char* kRace =
      "one program rewrites what another wrote. An NPU reads and writes back the lanes that a "
      "contiguous store leaves out by their data";

  // Which programs, counted from 1, last touched a byte.
  struct History {
    std::uint8_t reader, writer;
    bool rewritten;  // by a program that had read it
  };

  struct Span {
    std::uintptr_t begin, end;
    std::vector<History> bytes;  // empty unless races are looked for

    bool holds(std::uintptr_t first, std::size_t count) const {
      return begin <= first && first <= end && count <= end - first;
    }
  };

  // Programs run one after another here. On a chip, one that reads a byte and writes it back can
  // undo what another wrote between the two.
  bool races(History* bytes, std::size_t count, Access access) const {
    bool found = false;
    for (History* byte = bytes; byte != bytes + count; ++byte) {
      if (access == Access::kLoad) {
        byte->reader = program_;
        continue;
      }
      byte->rewritten |= byte->reader == program_;
      found |= byte->rewritten && byte->writer && byte->writer != program_;
      byte->writer = program_;
    }
    return found;
  }

  std::vector<Span> spans_;
  std::uint8_t program_ = 0;
};
