// Instructions that copy in bursts. A gap runs from the end of one burst to the start of the next.
#pragma once

#include "numbers.h"
#include "repeats.h"

constexpr Register burst_count(Register config) { return field(config, 4, 12); }

// (target, source, config, gaps). Lengths and the tensor's gap are in bytes, and the buffer's gap
// in blocks. A burst is padded to whole blocks: with its first element, unless padding is asked
// for.
template <class T>
void copy_in(Core& core, const Operands& given) {
  Register to = given[0], from = given[1];
  const Register config = given[2], gaps = given[3], bytes = field(config, 16, 21);
  const Register before = field(config, 48, 6) * sizeof(T),
                 after = field(config, 54, 6) * sizeof(T);
  const Register padded = blocks_for(before + bytes + after) * kBlockBytes;
  require_aligned(to);
  require(before <= kBlockBytes && after <= kBlockBytes, "padding of over 32 bytes");
  require(bytes % sizeof(T) == 0, "a burst ends within an element");
  core.pipes.start(kCopyIn);
  ++core.counts.copies;
  for (Register burst = 0; bytes && burst < burst_count(config); ++burst) {
    const char* source = core.global.copy_from(from, bytes);
    char* target = core.buffer.write(kCopyIn, to, padded);
    const T filler = before || after ? value_at<T>(&core.padding) : value_at<T>(source);
    const auto pad = [&](Register begin, Register end) {
      for (; begin < end; begin += sizeof(T)) std::memcpy(target + begin, &filler, sizeof(T));
    };
    pad(0, before);
    std::memcpy(target + before, source, bytes);
    pad(before + bytes, padded);
    from += bytes + field(gaps, 0, 32);
    to += padded + field(gaps, 32, 32) * kBlockBytes;
    core.counts.copied_bytes += bytes;
  }
}

// (target, source, config, gaps), in the units of `copy_in`. A burst starts on a block, and what
// follows it in its last block is not stored.
template <class T>
void copy_out(Core& core, const Operands& given) {
  Register to = given[0], from = given[1];
  const Register config = given[2], gaps = given[3], bytes = field(config, 16, 21);
  require_aligned(from);
  require(!core.stores_are_atomic(), "no model of an atomic store");
  require(field(config, 48, 12) == 0, "no model of a store with padding");
  require(bytes % sizeof(T) == 0, "a burst ends within an element");
  core.pipes.start(kCopyOut);
  ++core.counts.copies;
  for (Register burst = 0; bytes && burst < burst_count(config); ++burst) {
    const char* source = core.buffer.read(kCopyOut, from, bytes);
    std::memcpy(core.global.copy_to(to, bytes), source, bytes);
    from += (blocks_for(bytes) + field(gaps, 0, 32)) * kBlockBytes;
    to += bytes + field(gaps, 32, 32);
    core.counts.copied_bytes += bytes;
  }
}

// (target, source, config). The length and both gaps are in blocks. The vector pipe does it.
inline void copy_within_buffer(Core& core, const Operands& given) {
  Register to = given[0], from = given[1];
  const Register config = given[2], bytes = field(config, 16, 16) * kBlockBytes;
  require_aligned(to);
  require_aligned(from);
  core.start_vector_instruction(burst_count(config) * ((bytes + kRepeatBytes - 1) / kRepeatBytes));
  for (Register burst = 0; burst < burst_count(config); ++burst) {
    const char* source = core.buffer.read(kVector, from, bytes);
    std::memmove(core.buffer.write(kVector, to, bytes), source, bytes);
    from += bytes + field(config, 32, 16) * kBlockBytes;
    to += bytes + field(config, 48, 16) * kBlockBytes;
  }
}
