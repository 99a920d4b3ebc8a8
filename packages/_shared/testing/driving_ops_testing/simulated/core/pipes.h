// The four pipes of a vector core run side by side, and only flags and barriers order them.
// The model runs in program order, and works out from those what a chip would be sure of.
// Manual: SetFlag/WaitFlag, PipeBarrier.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "../../emulation/tensors.h"
#include "fault.h"

enum Pipe { kScalar, kVector, kCopyIn, kCopyOut };
constexpr std::array kPipes{kScalar, kVector, kCopyIn, kCopyOut};

inline std::string name_of(Pipe pipe) {
  return std::array{"PIPE_S", "PIPE_V", "PIPE_MTE2", "PIPE_MTE3"}[pipe];
}

// An instruction's place in its pipe, from 1.
using Turn = std::uint32_t;
using Turns = std::array<Turn, kPipes.size()>;

class Pipes {
 public:
  // The scalar pipe hands out all instructions, so what it has waited for precedes each later one.
  void start(Pipe pipe) {
    learn(pipe, ended_[kScalar]);
    ++started_[pipe];
  }

  Turn current(Pipe pipe) const { return started_[pipe]; }

  // The last turn of each pipe that is sure to end before the current one of `pipe` starts.
  const Turns& ended_before(Pipe pipe) const { return ended_[pipe]; }

  // Returns whether that blocks the scalar pipe until a copy ends.
  bool wait_flag(Pipe from, Pipe to, std::uint64_t event) {
    std::optional<Turns>& raised = flag(from, to, event);
    if (!raised)
      fail("a hang: " + name_of(to) + " waits for a flag that " + name_of(from) + " has not set");
    const bool blocks = to == kScalar && waits_for_a_copy(*raised);
    learn(to, *raised);
    raised.reset();
    return blocks;
  }

  void set_flag(Pipe from, Pipe to, std::uint64_t event) {
    std::optional<Turns>& raised = flag(from, to, event);
    if (raised) fail(name_of(from) + " sets a flag twice before " + name_of(to) + " waits for it");
    learn(from, ended_[kScalar]);
    raised = ended_[from];
    (*raised)[from] = started_[from];
  }

  void barrier(Pipe pipe) { ended_[pipe][pipe] = started_[pipe]; }

  // Returns as `wait_flag` does.
  bool barrier_for_all() {
    const bool blocks = waits_for_a_copy(started_);
    learn(kScalar, started_);
    return blocks;
  }

  // A flag outlives its program, and would let the next one's wait pass too soon.
  void require_no_flag_set() const {
    const auto is_set = [](const auto& raised) { return raised.has_value(); };
    require(std::none_of(flags_.begin(), flags_.end(), is_set), "a flag is left set at the end");
  }

 private:
  static constexpr std::size_t kEvents = 8;

  std::optional<Turns>& flag(Pipe from, Pipe to, std::uint64_t event) {
    require(event < kEvents, "an event's number is over 7");
    return flags_[(from * kPipes.size() + to) * kEvents + event];
  }

  void learn(Pipe pipe, const Turns& ended) {
    for (Pipe other : kPipes) ended_[pipe][other] = std::max(ended_[pipe][other], ended[other]);
  }

  bool waits_for_a_copy(const Turns& awaited) const {
    const Turns& known = ended_[kScalar];
    return awaited[kCopyIn] > known[kCopyIn] || awaited[kCopyOut] > known[kCopyOut];
  }

  Turns started_{};
  std::array<Turns, kPipes.size()> ended_{};
  std::array<std::optional<Turns>, kPipes.size() * kPipes.size() * kEvents> flags_{};
};

[[noreturn, gnu::cold]] inline void fail_for_missing_wait(Pipe pipe, Access access, Pipe other,
                                                          Access earlier,
                                                          const std::string& where) {
  fail("a missing wait: " + name_of(pipe) + (access == Access::kLoad ? " reads " : " writes ") +
       where + ", which " + name_of(other) + " may still be " +
       (earlier == Access::kLoad ? "reading" : "writing"));
}
