// Vector instructions that compute each lane from the same lane of their sources.
#pragma once

#include "numbers.h"
#include "repeats.h"

template <class To, class From, class Function>
void map_lanes(Core& core, Register to, Register from, Register packed, Function function) {
  const UnaryConfig config{core, packed};
  const Vector target = config.target(to), source = config.source(from);
  for_each_repeat(core, packed, kLanes<To, From>, [&](std::uint64_t repeat, const Lanes& lanes) {
    Values<From> x;
    Values<To> result;
    source.read(repeat, lanes, x);
    for (int lane = 0; lane < lanes.end; ++lane) result[lane] = static_cast<To>(function(x[lane]));
    target.write(repeat, lanes, result);
  });
}

// (target, source, config)
template <class T, auto& operation>
void unary(Core& core, const Operands& given) {
  map_lanes<T, T>(core, given[0], given[1], given[2], [](Wide<T> x) { return operation(x); });
}

// (target, source, scalar, config)
template <class T, auto& operation>
void with_scalar(Core& core, const Operands& given) {
  const Wide<T> y = value_at<T>(&given[2]);
  map_lanes<T, T>(core, given[0], given[1], given[3], [y](Wide<T> x) { return operation(x, y); });
}

// (target, left, right, config)
template <class T, auto& operation>
void binary(Core& core, const Operands& given) {
  const BinaryConfig config{core, given[3]};
  const Vector target = config.target(given[0]), left = config.left(given[1]),
               right = config.right(given[2]);
  for_each_repeat(core, config.bits, kLanes<T>, [&](std::uint64_t repeat, const Lanes& lanes) {
    Values<T> x, y, result;
    left.read(repeat, lanes, x);
    right.read(repeat, lanes, y);
    for (int lane = 0; lane < lanes.end; ++lane) {
      result[lane] = static_cast<T>(operation(Wide<T>{x[lane]}, Wide<T>{y[lane]}));
    }
    target.write(repeat, lanes, result);
  });
}

template <class T>
Register shift_distance(Register distance) {
  require(distance <= 8 * sizeof(T), "a shift by more than a lane's bits");
  return distance;
}

// (target, source, distance, config)
template <class T>
void shift_left(Core& core, const Operands& given) {
  const Register distance = shift_distance<T>(given[2]);
  map_lanes<T, T>(core, given[0], given[1], given[3], [=](Register x) { return x << distance; });
}

// (target, source, distance, config, rounds). A signed lane keeps its sign.
template <class T>
void shift_right(Core& core, const Operands& given) {
  require(!given[4], "no model of a shift that rounds");
  const Register distance = shift_distance<T>(given[2]);
  map_lanes<T, T>(core, given[0], given[1], given[3], [=](s64 x) { return x >> distance; });
}

// (target, source, config). A repeat has as many lanes as the wider type allows.
template <class From, class To, char rounding = 0>
void convert(Core& core, const Operands& given) {
  const bool wraps = core.casts_wrap();
  map_lanes<To, From>(core, given[0], given[1], given[2], [wraps](From x) {
    return converted<To, static_cast<Rounding>(rounding)>(x, wraps);
  });
}
