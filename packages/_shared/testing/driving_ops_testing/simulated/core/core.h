// The state of one vector core of a 910B while it runs one program.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#include "global_memory.h"
#include "pipes.h"
#include "unified_buffer.h"

using Register = std::uint64_t;

// An instruction's operands, in order. A float is given by its bits.
using Operands = std::array<Register, 5>;

constexpr Register field(Register packed, int first_bit, int bits) {
  return packed >> first_bit & ((Register{1} << bits) - 1);
}

template <class T>
T value_at(const void* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// Summed over a launch. `InstructionCounts` in emulation/state.py says what they count.
struct Counts {
  std::uint64_t vector, repeats, copies, copied_bytes, buffer_scalars, global_scalars, waits;
};

struct Core {
  Core(Register program, Tensors& tensors, Counts& counts)
      : program(program), counts(counts), global(tensors, pipes) {}

  // Bits of CTRL. Manual: asc_set_ctrl.
  bool mask_is_a_count() const { return field(control, 56, 1); }
  bool casts_wrap() const { return field(control, 59, 1); }
  bool stores_are_atomic() const { return field(control, 6, 3) != 0; }

  void start_vector_instruction(std::uint64_t repeats) {
    pipes.start(kVector);
    ++counts.vector;
    counts.repeats += repeats;
  }

  const Register program;
  Counts& counts;
  Pipes pipes;
  UnifiedBuffer buffer{pipes};
  GlobalMemory global;

  Register control = 0;
  std::array<Register, 2> mask{~Register{0}, ~Register{0}};  // lanes 0 to 63, and 64 to 127
  Register padding = 0;                                      // what a copy pads with
  std::array<Register, 2> compare_mask{};                    // CMPMASK
  std::array<Register, 64> addresses{};                      // VA0 to VA7, with eight each
  Register reduced = 0;  // the last reduction's result over all repeats
  Turn reduced_in = 0;   // and the vector pipe's turn that made it
};
