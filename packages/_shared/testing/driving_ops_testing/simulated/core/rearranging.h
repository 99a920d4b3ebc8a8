// Vector instructions that move lanes within the unified buffer. `T` only gives their width.
#pragma once

#include "arithmetic.h"
#include "repeats.h"

// (target, scalar, config)
template <class T>
void duplicate(Core& core, const Operands& given) {
  const Vector target = UnaryConfig{core, given[2]}.target(given[0]);
  Values<T> values;
  values.fill(value_at<T>(&given[1]));
  for_each_repeat(core, given[2], kLanes<T>, [&](std::uint64_t repeat, const Lanes& lanes) {
    target.write(repeat, lanes, values);
  });
}

// (target, source, config). If the mask is a count, it is that of each repeat, however long.
template <class T>
void copy_lanes(Core& core, const Operands& given) {
  if (!core.mask_is_a_count()) {
    return map_lanes<T, T>(core, given[0], given[1], given[2], [](T x) { return x; });
  }
  const UnaryConfig config{core, given[2]};
  const Vector target = config.target(given[0]), source = config.source(given[1]);
  const std::uint64_t bytes = field(core.mask[0], 0, 32) * sizeof(T),
                      repeats = repeat_times(config.bits);
  core.start_vector_instruction(repeats * ((bytes + kRepeatBytes - 1) / kRepeatBytes));
  for (std::uint64_t repeat = 0; repeat < repeats; ++repeat) {
    for (std::uint64_t block = 0; block < blocks_for(bytes); ++block) {
      const std::size_t count = std::min(bytes - block * kBlockBytes, kBlockBytes);
      const char* from = core.buffer.read(kVector, source.block_address(repeat, block), count);
      std::memmove(core.buffer.write(kVector, target.block_address(repeat, block), count), from,
                   count);
    }
  }
}

// (target, source, config). Each repeat fills eight blocks with the next eight lanes. No mask.
template <class T>
void broadcast_to_blocks(Core& core, const Operands& given) {
  constexpr int kPerBlock = kBlockBytes / sizeof(T);
  const Vector target = UnaryConfig{core, given[2]}.target(given[0]);
  require_aligned(given[1]);
  core.start_vector_instruction(repeat_times(given[2]));
  for (std::uint64_t repeat = 0; repeat < repeat_times(given[2]); ++repeat) {
    const char* eight = core.buffer.read(kVector, given[1] + repeat * 8 * sizeof(T), 8 * sizeof(T));
    Values<T> values;
    for (int block = 0; block < 8; ++block) {
      std::fill_n(&values[block * kPerBlock], kPerBlock, value_at<T>(eight + block * sizeof(T)));
    }
    target.write(repeat, Lanes::first(kLanes<T>), values);
  }
}

// (target, source, unused, config). Packs the lanes that a fixed pattern keeps: 1 and 2 one of
// every two, 3 to 6 one of every four, and 7 all. A mask that is a count is that of each repeat.
template <class T>
void keep_by_pattern(Core& core, const Operands& given) {
  constexpr int kPerBlock = kBlockBytes / sizeof(T);
  const Register config = given[3], pattern = field(config, 16, 3);
  require(pattern != 0, "no model of a pattern that a vector gives");
  const std::uint64_t step = pattern == 7 ? 1 : pattern < 3 ? 2 : 4;
  const std::uint64_t first = pattern == 7 ? 0 : pattern < 3 ? pattern - 1 : pattern - 3;
  const std::uint64_t repeats = field(config, 0, 8) | field(config, 56, 8) << 8;
  const std::uint64_t lanes = core.mask_is_a_count() ? field(core.mask[0], 0, 32) : kLanes<T>;
  const Vector source{core, given[1], field(config, 8, 8), field(config, 24, 16)};
  Register to = given[0];
  require_aligned(to);
  core.start_vector_instruction(repeats * ((lanes + kLanes<T> - 1) / kLanes<T>));
  for (std::uint64_t repeat = 0; repeat < repeats; ++repeat) {
    for (std::uint64_t block = 0; block * kPerBlock + first < lanes; ++block) {
      const char* from =
          core.buffer.read(kVector, source.block_address(repeat, block), kBlockBytes);
      const auto end = std::min<std::uint64_t>(lanes - block * kPerBlock, kPerBlock);
      std::array<T, kPerBlock> kept;
      std::size_t count = 0;
      for (std::uint64_t lane = first; lane < end; lane += step) {
        kept[count++] = value_at<T>(from + lane * sizeof(T));
      }
      const std::size_t bytes = count * sizeof(T);
      std::memcpy(core.buffer.write(kVector, to, bytes), kept.data(), bytes);
      to += bytes;
    }
  }
}

// (target, offsets, config). Each lane is read at the config's address plus its offset in bytes.
inline void gather_words(Core& core, const Operands& given) {
  const Register config = given[2];
  const Vector target{core, given[0], 1, field(config, 32, 16)}, offsets{core, given[1], 1, 8};
  for_each_repeat(core, config, kLanes<u32>, [&](std::uint64_t repeat, const Lanes& lanes) {
    Values<u32> words;
    offsets.read(repeat, lanes, words);
    for (int lane = 0; lane < lanes.end; ++lane) {
      if (!lanes.has(lane)) continue;
      const Register address = field(config, 0, 32) + words[lane];
      require_aligned(address, sizeof(u32));
      words[lane] = value_at<u32>(core.buffer.read(kVector, address, sizeof(u32)));
    }
    target.write(repeat, lanes, words);
  });
}

// (register, place, address, next address)
inline void set_addresses(Core& core, const Operands& given) {
  require(given[0] < 8 && given[1] < 7, "no such address register");
  std::copy_n(&given[2], 2, &core.addresses[8 * given[0] + given[1]]);
}

// (target register, source register, config), and for bytes (upper target, upper source).
// A register and the next one list 16 blocks. The sources are the rows of a matrix, whose columns
// then fill the targets. Bytes use only the lower or the upper half of each block. No mask.
template <class T>
void transpose_blocks(Core& core, const Operands& given) {
  constexpr int kRows = 16, kColumns = sizeof(T) == 4 ? 8 : 16;
  constexpr std::size_t kRowBytes = kColumns * sizeof(T);
  require(given[0] < 7 && given[1] < 7, "no such address register");
  const Register config = given[2], repeats = repeat_times(config);
  const auto row_address = [&](Register list, int row, Register blocks_on, bool upper_half) {
    const Register block = core.addresses[8 * list + row] + blocks_on * kBlockBytes;
    require_aligned(block);
    return block + (upper_half ? kBlockBytes / 2 : 0);
  };
  core.start_vector_instruction(repeats);
  for (std::uint64_t repeat = 0; repeat < repeats; ++repeat) {
    const Register strides = repeats == 1 ? 1 : repeat;  // a lone repeat starts one stride on
    std::array<T, kRows * kColumns> columns;
    for (int row = 0; row < kRows; ++row) {
      const Register address =
          row_address(given[1], row, strides * field(config, 16, 16), given[4]);
      const char* from = core.buffer.read(kVector, address, kRowBytes);
      for (int column = 0; column < kColumns; ++column) {
        columns[column * kRows + row] = value_at<T>(from + column * sizeof(T));
      }
    }
    for (int row = 0; row < kRows; ++row) {
      const Register address = row_address(given[0], row, strides * field(config, 0, 16), given[3]);
      std::memcpy(core.buffer.write(kVector, address, kRowBytes), &columns[row * kColumns],
                  kRowBytes);
    }
  }
}
