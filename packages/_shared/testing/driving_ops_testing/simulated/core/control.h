// Instructions of the scalar pipe that set registers and order the other pipes.
#pragma once

#include "core.h"

// By the numbers that instructions give them.
inline Pipe pipe_of(Register number) {
  switch (number) {
    case 0:
      return kScalar;
    case 1:
      return kVector;
    case 4:
      return kCopyIn;
    case 5:
      return kCopyOut;
    default:
      fail("a vector core has no pipe " + std::to_string(number));
  }
}

// (from, to, event)
inline void set_flag(Core& core, const Operands& given) {
  core.pipes.set_flag(pipe_of(given[0]), pipe_of(given[1]), given[2]);
}

// (from, to, event)
inline void wait_flag(Core& core, const Operands& given) {
  core.counts.waits += core.pipes.wait_flag(pipe_of(given[0]), pipe_of(given[1]), given[2]);
}

// (pipe)
inline void barrier(Core& core, const Operands& given) {
  constexpr Register kAllPipes = 6;
  if (given[0] == kAllPipes) {
    core.counts.waits += core.pipes.barrier_for_all();
    return;
  }
  const Pipe pipe = pipe_of(given[0]);
  core.counts.waits += pipe == kCopyIn || pipe == kCopyOut;
  core.pipes.barrier(pipe);
}

// (value)
inline void set_control(Core& core, const Operands& given) {
  constexpr Register kKnownBits = Register{0b11111} << 6 | Register{1} << 56 | Register{1} << 59;
  require(!(given[0] & ~kKnownBits), "no model of this bit of CTRL");
  core.control = given[0];
}

inline Register get_control(Core& core, const Operands&) { return core.control; }

// (value, bit)
inline Register clear_bit(Core&, const Operands& given) {
  return given[0] & ~(Register{1} << given[1]);
}
inline Register set_bit(Core&, const Operands& given) { return given[0] | Register{1} << given[1]; }

// (which half, value)
inline void set_mask(Core& core, const Operands& given) { core.mask[given[0] & 1] = given[1]; }

// (value)
inline void set_padding(Core& core, const Operands& given) { core.padding = given[0]; }

inline Register get_program(Core& core, const Operands&) { return core.program; }

inline void trap(Core&, const Operands&) { fail("an assertion of Huawei's library fails"); }
