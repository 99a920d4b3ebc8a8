// How a vector instruction walks its operands: in repeats of eight blocks, under the mask.
// Manual: the general rules on repeatTime, dataBlockStride and repeatStride, and SetVectorMask.
// The manual names the fields. Their places in the last operand are those that Huawei's library
// uses.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "core.h"

constexpr int kRepeatBytes = 8 * kBlockBytes;

template <class... T>
constexpr int kLanes = kRepeatBytes / static_cast<int>(std::max({sizeof(T)...}));

template <class T>
using Values = std::array<T, kLanes<T>>;

// The lanes of one repeat that take part.
struct Lanes {
  static Lanes first(std::uint64_t count) {
    return {count < 128 ? (Bits{1} << count) - 1 : ~Bits{0}, static_cast<int>(count), true};
  }

  static Lanes of_mask(const std::array<Register, 2>& mask, int count) {
    const Bits bits = (Bits{mask[1]} << 64 | mask[0]) & first(count).bits;
    const auto high = static_cast<Register>(bits >> 64), low = static_cast<Register>(bits);
    const int end = high ? 128 - __builtin_clzll(high) : low ? 64 - __builtin_clzll(low) : 0;
    return {bits, end, bits == first(end).bits};
  }

  bool has(int lane) const { return bits >> lane & 1; }
  Register among(int lane, int count) const {
    return field(static_cast<Register>(bits >> lane), 0, count);
  }

  using Bits = unsigned __int128;
  Bits bits;
  int end;  // after the last one
  bool has_no_gaps;
};

// A vector in the unified buffer. Strides are in blocks.
class Vector {
 public:
  Vector(Core& core, Register address, Register block_stride, Register repeat_stride)
      : buffer_(core.buffer),
        address_(address),
        block_stride_(block_stride),
        repeat_stride_(repeat_stride) {
    require_aligned(address);
  }

  Register block_address(std::uint64_t repeat, std::uint64_t block) const {
    return address_ + (repeat * repeat_stride_ + block * block_stride_) * kBlockBytes;
  }

  // Only the lanes before `lanes.end` are set.
  template <class T>
  void read(std::uint64_t repeat, const Lanes& lanes, Values<T>& values) const {
    if (block_stride_ == 1 && lanes.has_no_gaps) {
      const std::size_t bytes = lanes.end * sizeof(T);
      std::memcpy(values.data(), buffer_.read(kVector, block_address(repeat, 0), bytes), bytes);
      return;
    }
    constexpr int kPerBlock = kBlockBytes / sizeof(T);
    for (int lane = 0; lane < lanes.end; lane += kPerBlock) {
      const Register address = block_address(repeat, lane / kPerBlock);
      static constexpr char kUnused[kBlockBytes] = {};
      const bool is_used = lanes.among(lane, kPerBlock);
      std::memcpy(&values[lane], is_used ? buffer_.read(kVector, address, kBlockBytes) : kUnused,
                  kBlockBytes);
    }
  }

  // The other lanes keep their values.
  template <class T>
  void write(std::uint64_t repeat, const Lanes& lanes, const Values<T>& values) const {
    if (block_stride_ == 1 && lanes.has_no_gaps) {
      const std::size_t bytes = lanes.end * sizeof(T);
      std::memcpy(buffer_.write(kVector, block_address(repeat, 0), bytes), values.data(), bytes);
      return;
    }
    constexpr int kPerBlock = kBlockBytes / sizeof(T);
    for (int first = 0; first < lanes.end; first += kPerBlock) {
      Register left = lanes.among(first, kPerBlock);
      if (!left) continue;
      char* block = buffer_.write(kVector, block_address(repeat, first / kPerBlock), kBlockBytes);
      for (; left; left &= left - 1) {
        const int lane = __builtin_ctzll(left);
        std::memcpy(block + lane * sizeof(T), &values[first + lane], sizeof(T));
      }
    }
  }

 private:
  UnifiedBuffer& buffer_;
  Register address_, block_stride_, repeat_stride_;
};

constexpr Register repeat_times(Register config) { return field(config, 56, 8); }

// The manual's UnaryRepeatParams.
struct UnaryConfig {
  Vector target(Register address) const {
    return {core, address, field(bits, 0, 16), field(bits, 32, 8) | field(bits, 52, 4) << 8};
  }
  Vector source(Register address) const {
    return {core, address, field(bits, 16, 16), field(bits, 40, 12)};
  }

  Core& core;
  Register bits;
};

// The manual's BinaryRepeatParams.
struct BinaryConfig {
  Vector target(Register address) const {
    return {core, address, field(bits, 0, 8), field(bits, 24, 8)};
  }
  Vector left(Register address) const {
    return {core, address, field(bits, 8, 8), field(bits, 32, 8)};
  }
  Vector right(Register address) const {
    return {core, address, field(bits, 16, 8), field(bits, 40, 8)};
  }

  Core& core;
  Register bits;
};

// Starts an instruction, and calls `step(repeat, lanes)` for each of its repeats. The mask has a
// bit for each lane of every repeat, or counts the lanes of all, and `config` then has no say.
template <class Step>
void for_each_repeat(Core& core, Register config, int lanes, Step step) {
  if (core.mask_is_a_count()) {
    const std::uint64_t count = field(core.mask[0], 0, 32);
    core.start_vector_instruction((count + lanes - 1) / lanes);
    for (std::uint64_t repeat = 0; repeat * lanes < count; ++repeat) {
      step(repeat, Lanes::first(std::min<std::uint64_t>(count - repeat * lanes, lanes)));
    }
    return;
  }
  core.start_vector_instruction(repeat_times(config));
  const Lanes masked = Lanes::of_mask(core.mask, lanes);
  for (std::uint64_t repeat = 0; masked.end && repeat < repeat_times(config); ++repeat)
    step(repeat, masked);
}
