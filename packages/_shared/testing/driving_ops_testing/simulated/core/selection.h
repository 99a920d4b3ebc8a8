// Vector instructions that make and use packed masks, which have a bit for each lane, lowest first.
#pragma once

#include "numbers.h"
#include "repeats.h"

// Comparisons ignore the mask register and read whole repeats, so the last one may run on into
// whatever lies behind the operand. Only its first block is sure to belong to the operand.
template <class T>
void read_to_compare(Core& core, const Vector& source, std::uint64_t repeat, bool is_last,
                     Values<T>& values) {
  constexpr int kPerBlock = kBlockBytes / sizeof(T);
  source.read(repeat, Lanes::first(is_last ? kPerBlock : kLanes<T>), values);
  for (int lane = kPerBlock; is_last && lane < kLanes<T>; lane += kPerBlock) {
    const Register address = source.block_address(repeat, lane / kPerBlock);
    std::memcpy(&values[lane], core.buffer.read_unordered(address, kBlockBytes), kBlockBytes);
  }
}

// `read(repeat, is_last, x, y)` gives the two sides. The results follow each other with no gaps.
template <class T, auto& holds, class Read>
void compare_repeats(Core& core, Register target, Register config, Read read) {
  constexpr int kMaskBytes = kLanes<T> / 8;
  require_aligned(target);
  require(!core.mask_is_a_count(), "no model of a comparison while the mask is a count");
  const Register repeats = repeat_times(config);
  core.start_vector_instruction(repeats);
  for (std::uint64_t repeat = 0; repeat < repeats; ++repeat) {
    Values<T> x, y;
    read(repeat, repeat + 1 == repeats, x, y);
    std::array<u8, kLanes<T>> results;
    for (int lane = 0; lane < kLanes<T>; ++lane)
      results[lane] = holds(Wide<T>{x[lane]}, Wide<T>{y[lane]});
    char* packed = core.buffer.write(kVector, target + repeat * kMaskBytes, kMaskBytes);
    for (int byte = 0; byte < kMaskBytes; ++byte) {
      // The product gathers the low bits of eight bytes in its top byte.
      packed[byte] =
          static_cast<char>(value_at<Register>(&results[8 * byte]) * 0x0102040810204080 >> 56);
    }
  }
}

// (target, left, right, config)
template <class T, auto& holds>
void compare(Core& core, const Operands& given) {
  const BinaryConfig config{core, given[3]};
  const Vector left = config.left(given[1]), right = config.right(given[2]);
  compare_repeats<T, holds>(core, given[0], config.bits,
                            [&](auto repeat, bool is_last, auto& x, auto& y) {
                              read_to_compare<T>(core, left, repeat, is_last, x);
                              read_to_compare<T>(core, right, repeat, is_last, y);
                            });
}

// (target, source, scalar, config)
template <class T, auto& holds>
void compare_with_scalar(Core& core, const Operands& given) {
  const Vector source = UnaryConfig{core, given[3]}.source(given[1]);
  compare_repeats<T, holds>(core, given[0], given[3],
                            [&](auto repeat, bool is_last, auto& x, auto& y) {
                              read_to_compare<T>(core, source, repeat, is_last, x);
                              y.fill(value_at<T>(&given[2]));
                            });
}

// (source)
inline void set_compare_mask(Core& core, const Operands& given) {
  constexpr std::size_t kBytes = sizeof core.compare_mask;
  require_aligned(given[0]);
  core.pipes.start(kVector);
  std::memcpy(&core.compare_mask, core.buffer.read(kVector, given[0], kBytes), kBytes);
}

// (target, chosen by 1, third, config), where the config's mode says what CMPMASK and `third` are:
//   mode  CMPMASK                     third
//   0     the bits of every repeat    chosen by 0
//   1     the scalar chosen by 0      the bits
//   2     the address of the bits     chosen by 0
// `T` is an integer, as only bits move.
template <class T>
void choose(Core& core, const Operands& given) {
  constexpr int kMaskBytes = kLanes<T> / 8;
  const BinaryConfig config{core, given[3]};
  const Register mode = field(config.bits, 48, 2);
  require(mode != 3, "a selection has no mode 3");
  const Vector target = config.target(given[0]), ones = config.left(given[1]),
               zeros = config.right(given[2]);
  const Register bits_address = mode == 1 ? given[2] : core.compare_mask[0];
  if (mode != 0) require_aligned(bits_address);
  for_each_repeat(core, config.bits, kLanes<T>, [&](std::uint64_t repeat, const Lanes& lanes) {
    Values<T> chosen, otherwise;
    ones.read(repeat, lanes, chosen);
    if (mode == 1) {
      otherwise.fill(value_at<T>(&core.compare_mask));
    } else {
      zeros.read(repeat, lanes, otherwise);
    }
    const char* bits = mode == 0 ? reinterpret_cast<const char*>(&core.compare_mask)
                                 : core.buffer.read(kVector, bits_address + repeat * kMaskBytes,
                                                    (lanes.end + 7) / 8);
    for (int lane = 0; lane < lanes.end; ++lane) {
      chosen[lane] = bits[lane / 8] >> lane % 8 & 1 ? chosen[lane] : otherwise[lane];
    }
    target.write(repeat, lanes, chosen);
  });
}
