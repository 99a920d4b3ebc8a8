// A core's own memory. Its addresses start at 0, as on the chip.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include "pipes.h"

constexpr std::size_t kBlockBytes = 32;  // the manual's DataBlock

constexpr std::uint64_t blocks_for(std::uint64_t bytes) {
  return (bytes + kBlockBytes - 1) / kBlockBytes;
}

inline void require_aligned(std::uint64_t address, std::uint64_t bytes = kBlockBytes) {
  if (address % bytes == 0) return;
  fail("misaligned operand: " + std::to_string(address) + " is no multiple of " +
       std::to_string(bytes));
}

class UnifiedBuffer {
 public:
  static constexpr std::size_t kBytes = 192 * 1024;

  explicit UnifiedBuffer(const Pipes& pipes) : pipes_(pipes) {
    bytes_.fill(0x7f);  // huge as an integer or a float, and NaN in float16
  }

  const char* read(Pipe pipe, std::uint64_t address, std::uint64_t count) {
    return touch<Access::kLoad>(pipe, address, count);
  }

  char* write(Pipe pipe, std::uint64_t address, std::uint64_t count) {
    return touch<Access::kStore>(pipe, address, count);
  }

  // For lanes whose results nothing uses, so that it does not matter who else is writing them.
  const char* read_unordered(std::uint64_t address, std::uint64_t count) {
    return in_bounds(address, count);
  }

 private:
  // When one pipe last read, or last wrote, each block.
  struct Uses {
    std::array<Turn, kBytes / kBlockBytes> of_block{};
    Turn latest = 0;
  };

  char* in_bounds(std::uint64_t address, std::uint64_t count) {
    require(address <= kBytes && count <= kBytes - address, "out of the unified buffer's bounds");
    return bytes_.data() + address;
  }

  Uses& uses(Pipe pipe, Access access) { return uses_[pipe][access == Access::kStore]; }

  template <Access access>
  char* touch(Pipe pipe, std::uint64_t address, std::uint64_t count) {
    char* bytes = in_bounds(address, count);
    const std::uint64_t first = address / kBlockBytes, end = blocks_for(address + count);
    const Turn now = pipes_.current(pipe);
    const auto require_ended = [&](Pipe other, Access earlier) {
      const Uses& used = uses(other, earlier);
      const Turn ended = pipes_.ended_before(pipe)[other];
      if (used.latest <= ended) return;
      for (std::uint64_t block = first; block < end; ++block) {
        const Turn turn = used.of_block[block];
        if (turn <= ended || (other == pipe && turn == now)) continue;
        const std::string where = "the block at " + std::to_string(block * kBlockBytes);
        fail_for_missing_wait(pipe, access, other, earlier, where);
      }
    };
    for (Pipe other : kPipes) {
      if (other == pipe && keeps_order(pipe, access)) continue;
      require_ended(other, Access::kStore);
      if (access == Access::kStore) require_ended(other, Access::kLoad);
    }
    Uses& own = uses(pipe, access);
    std::fill(own.of_block.data() + first, own.of_block.data() + end, own.latest = now);
    return bytes;
  }

  // Whether an access follows the same pipe's earlier ones with no barrier. For the vector pipe,
  // that is inferred: Huawei's library and compiler leave the barrier out before many writes.
  static bool keeps_order(Pipe pipe, Access access) {
    return pipe == kScalar || (pipe == kVector && access == Access::kStore);
  }

  const Pipes& pipes_;
  alignas(kBlockBytes) std::array<char, kBytes> bytes_;
  std::array<std::array<Uses, 2>, kPipes.size()> uses_;
};
