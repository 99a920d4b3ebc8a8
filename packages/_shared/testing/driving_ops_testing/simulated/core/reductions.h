// Vector instructions that combine neighbouring lanes.
#pragma once

#include <optional>

#include "numbers.h"
#include "repeats.h"

// The manual's binary tree: pairs of neighbours, then pairs of those. Masked lanes are left out.
// Each group's result replaces its first lane. The bit of that lane says if there is one.
template <class T, auto& operation, int group>
Lanes::Bits combine_in_trees(Values<T>& values, const Lanes& lanes) {
  Lanes::Bits present = lanes.bits;
  for (int distance = 1; distance < group; distance *= 2) {
    for (int left = 0, right = distance; right < lanes.end;
         left += 2 * distance, right += 2 * distance) {
      const bool has_left = lanes.has_no_gaps || (present >> left & 1);
      if (!lanes.has_no_gaps && !(present >> right & 1)) continue;
      values[left] = has_left
                         ? static_cast<T>(operation(Wide<T>{values[left]}, Wide<T>{values[right]}))
                         : values[right];
      if (!has_left) present |= Lanes::Bits{1} << left;
    }
  }
  return present;
}

// (target, source, config). Each `group` of lanes gives a value, or nothing if all are masked.
// The target's stride counts the results of whole repeats. `each(value)` sees them in order.
template <class T, auto& operation, int group, class Each>
void reduce_groups(Core& core, const Operands& given, Each each) {
  constexpr std::size_t kResultBytes = kLanes<T> / group * sizeof(T);
  const Register config = given[2], target_stride = field(config, 0, 16) * kResultBytes;
  const Vector source{core, given[1], field(config, 16, 16), field(config, 32, 16)};
  require_aligned(given[0], std::min(kResultBytes, kBlockBytes));
  for_each_repeat(core, config, kLanes<T>, [&](std::uint64_t repeat, const Lanes& lanes) {
    Values<T> values;
    source.read(repeat, lanes, values);
    const Lanes::Bits present = combine_in_trees<T, operation, group>(values, lanes);
    for (int first = 0; first < lanes.end; first += group) {
      if (!(present >> first & 1)) continue;
      const Register address = given[0] + repeat * target_stride + first / group * sizeof(T);
      std::memcpy(core.buffer.write(kVector, address, sizeof(T)), &values[first], sizeof(T));
      each(values[first]);
    }
  });
}

template <class T>
void add_pairs(Core& core, const Operands& given) {
  reduce_groups<T, add, 2>(core, given, [](T) {});
}

template <class T, auto& operation>
void reduce_blocks(Core& core, const Operands& given) {
  reduce_groups<T, operation, kBlockBytes / sizeof(T)>(core, given, [](T) {});
}

// A fourth operand, if set, sends one sum of all repeats to a register instead.
template <class T>
void add_repeats(Core& core, const Operands& given) {
  require(!given[3], "no model of a sum that goes to the accumulator");
  reduce_groups<T, add, kLanes<T>>(core, given, [](T) {});
}

// A fourth operand says whether values, indices or both are stored.
template <class T, auto& operation>
void extreme_of_repeats(Core& core, const Operands& given) {
  constexpr Register kOnlyValue = 2;
  require(given[3] == kOnlyValue, "no model of a reduction that gives indices");
  std::optional<T> overall;
  reduce_groups<T, operation, kLanes<T>>(core, given, [&](T value) {
    overall = overall ? static_cast<T>(operation(Wide<T>{*overall}, Wide<T>{value})) : value;
  });
  if (!overall) return;
  core.reduced = ~Register{0};  // no model of the index, which the upper half holds
  std::memcpy(&core.reduced, &*overall, sizeof(T));
  core.reduced_in = core.pipes.current(kVector);
}

inline Register read_extreme(Core& core, const Operands&) {
  if (core.reduced_in > core.pipes.ended_before(kScalar)[kVector]) {
    fail_for_missing_wait(kScalar, Access::kLoad, kVector, Access::kStore,
                          "a reduction's register");
  }
  return core.reduced;
}
