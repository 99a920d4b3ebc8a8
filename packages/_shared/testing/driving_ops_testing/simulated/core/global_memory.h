// The tensors as one program sees them: through copies, and through the scalar pipe's cache.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "../../emulation/tensors.h"
#include "pipes.h"

class GlobalMemory {
 public:
  GlobalMemory(Tensors& tensors, const Pipes& pipes)
      : tensors_(tensors), pipes_(pipes), copies_(tensors.size()) {}

  const char* copy_from(std::uintptr_t first, std::size_t bytes) {
    Copies& copies = checked(kCopyIn, first, bytes, Access::kLoad);
    copies.in.push_back({first, first + bytes, pipes_.current(kCopyIn)});
    return reinterpret_cast<const char*>(first);
  }

  char* copy_to(std::uintptr_t first, std::size_t bytes) {
    Copies& copies = checked(kCopyOut, first, bytes, Access::kStore);
    copies.out.push_back({first, first + bytes, pipes_.current(kCopyOut)});
    for (std::uintptr_t line = first / kLineBytes;
         copies.cached && line * kLineBytes < first + bytes; ++line) {
      const auto found = stale_bytes_.find(line);
      if (found != stale_bytes_.end()) found->second |= bytes_in_line(line, first, bytes);
    }
    return reinterpret_cast<char*>(first);
  }

  // Copies go past the cache, and do not refresh it. Manual: DataCacheCleanAndInvalid.
  const char* load_scalar(std::uintptr_t first, std::size_t bytes, bool through_cache) {
    Copies& copies = checked(kScalar, first, bytes, Access::kLoad);
    if (through_cache) {
      copies.cached = true;
      const std::uintptr_t line = first / kLineBytes;
      require(!(stale_bytes_[line] & bytes_in_line(line, first, bytes)),
              "a scalar is read from the cache, which misses a later copy to that address");
    }
    return reinterpret_cast<const char*>(first);
  }

 private:
  static constexpr std::uintptr_t kLineBytes = 64;

  struct Burst {
    std::uintptr_t begin, end;
    Turn turn;
  };

  // Of one tensor, oldest first.
  struct Copies {
    std::vector<Burst> in, out;
    bool cached = false;
  };

  Copies& checked(Pipe pipe, std::uintptr_t first, std::size_t bytes, Access access) {
    if (const char* fault = tensors_.check(first, bytes, access)) fail(fault);
    Copies& copies = copies_[tensors_.find(first, bytes)];
    const auto require_ended = [&](const std::vector<Burst>& bursts, Pipe other, Access earlier) {
      const Turn ended = pipes_.ended_before(pipe)[other];
      auto burst = bursts.rbegin();
      if (other == pipe) {  // the bursts of the copy in progress do not overlap each other
        const auto is_current = [&](const Burst& each) {
          return each.turn == pipes_.current(pipe);
        };
        burst = std::partition_point(burst, bursts.rend(), is_current);
      }
      for (; burst != bursts.rend() && burst->turn > ended; ++burst) {
        if (burst->begin < first + bytes && first < burst->end) {
          fail_for_missing_wait(pipe, access, other, earlier, "a tensor's element");
        }
      }
    };
    require_ended(copies.out, kCopyOut, Access::kStore);
    if (access == Access::kStore) require_ended(copies.in, kCopyIn, Access::kLoad);
    return copies;
  }

  // A bit for each byte of the line that lies in the range.
  static std::uint64_t bytes_in_line(std::uintptr_t line, std::uintptr_t first, std::size_t bytes) {
    const std::uintptr_t base = line * kLineBytes;
    const std::uintptr_t begin = std::max(first, base) - base;
    const std::uintptr_t end = std::min(first + bytes, base + kLineBytes) - base;
    return ~std::uint64_t{0} >> (kLineBytes - (end - begin)) << begin;
  }

  Tensors& tensors_;
  const Pipes& pipes_;
  std::vector<Copies> copies_;
  std::unordered_map<std::uintptr_t, std::uint64_t> stale_bytes_;  // for each line in the cache
};
