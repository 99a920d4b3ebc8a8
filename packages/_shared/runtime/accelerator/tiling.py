"""Pure tiling: sizes and device limits in, frozen plans out.

Tile sizes are compile-time constants of a kernel, so they follow the channel count and the dtype
and never the number of rows: a training run compiles each kernel once.
"""

from dataclasses import dataclass
from functools import cache

import torch

from .device import DeviceLimits

# The NPU moves and pads rows in blocks of this size; it is also one CUDA memory sector.
ALIGNMENT_BYTES = 32
_CUDA_ACCESS_BYTES = 16  # the most that a thread loads or stores at once
# Far more than fit at once, so that the card's scheduler evens out uneven tasks.
_CUDA_PROGRAMS_PER_CORE = 128
# CUDA tiles live in registers: 64 for each of a program's 128 threads.
_CUDA_REGISTER_BYTES = 32 * 1024
# The NPU copies only a row's real length, so a few widths serve every channel count.
_CHANNEL_TILES = {"npu": (16, 128), "cuda": (4, 16, 32, 64, 128)}


@dataclass(frozen=True)
class Split:
    """Consecutive tasks dealt to programs; the last program may get fewer."""

    tasks: int
    programs: int
    tasks_per_program: int


@dataclass(frozen=True)
class RowTiling:
    """A `[batches, rows, channels]` array cut into tiles, one task each, channels fastest."""

    split: Split
    tile_rows: int
    tile_channels: int
    row_tiles: int
    channel_tiles: int
    alignment: int  # on CUDA, elements in 32 bytes if every row is a multiple of that; otherwise 1


def ceil_div(count: int, size: int) -> int:
    """How many pieces of `size` cover `count`."""
    return -(-count // size)


def power_of_two(count: int) -> int:
    """The least one that is at least a positive `count`."""
    return 1 << (count - 1).bit_length()


def split_tasks(tasks: int, limits: DeviceLimits) -> Split:
    """Deals `tasks` to at most one program per NPU core, or to enough to fill a CUDA card."""
    if tasks == 0:
        return Split(tasks=0, programs=0, tasks_per_program=0)
    most_programs = limits.cores * (1 if limits.kind == "npu" else _CUDA_PROGRAMS_PER_CORE)
    if tasks <= most_programs:
        return Split(tasks, tasks, 1)
    tasks_per_program = ceil_div(tasks, most_programs)
    programs = ceil_div(tasks, tasks_per_program)
    return Split(tasks, programs, tasks_per_program)


@cache
def tile_length(bytes_per_element: int, limits: DeviceLimits) -> int:
    """The longest power-of-two tile that fits when each element keeps this many bytes alive."""
    if limits.kind == "npu":
        budget = limits.buffer_bytes // 2  # the compiler double-buffers what a loop loads
    else:
        budget = min(limits.buffer_bytes, _CUDA_REGISTER_BYTES)
    if bytes_per_element > budget:
        raise ValueError(f"one element of {bytes_per_element} bytes does not fit {limits}")
    return 1 << (budget // bytes_per_element).bit_length() - 1


def tile_rows(
    rows: int,
    channels: int,
    dtype: torch.dtype,
    limits: DeviceLimits,
    *,
    live_tiles: int,
    batches: int = 1,
    most_rows: int = 256,
) -> RowTiling:
    """Tiles rows of `dtype` for a kernel that holds `live_tiles` widened tiles at a time."""
    shape = _tile_shape(channels, dtype, limits, live_tiles, most_rows, False)
    return _cover(rows, batches, limits, *shape)


def tile_gathers(
    rows: int,
    channels: int,
    dtype: torch.dtype,
    limits: DeviceLimits,
    *,
    live_tiles: int,
    batches: int = 1,
    most_rows: int = 64,
) -> RowTiling:
    """`tile_rows` for a kernel that reads with `gather_tile`."""
    shape = _tile_shape(channels, dtype, limits, live_tiles, most_rows, True)
    return _cover(rows, batches, limits, *shape)


@cache
def _tile_shape(
    channels: int,
    dtype: torch.dtype,
    limits: DeviceLimits,
    live_tiles: int,
    most_rows: int,
    gathered: bool,
) -> tuple[int, int, int, int]:
    """A tile's height and width, the tiles across the channels, and the rows' alignment."""
    widths = _CHANNEL_TILES[limits.kind]
    width = next((width for width in widths if width >= channels), widths[-1])
    height = min(tile_length(width * max(dtype.itemsize, 4) * live_tiles, limits), most_rows)
    # The NPU copies aligned and other rows alike, so one variant serves both.
    alignment = ALIGNMENT_BYTES // dtype.itemsize if limits.kind == "cuda" else 1
    return (
        height,
        npu_gather_width(channels) if gathered and limits.kind == "npu" else width,
        ceil_div(channels, width),
        alignment if channels % alignment == 0 else 1,
    )


def _cover(
    rows: int,
    batches: int,
    limits: DeviceLimits,
    height: int,
    width: int,
    channel_tiles: int,
    alignment: int,
) -> RowTiling:
    row_tiles = ceil_div(rows, height)
    split = split_tasks(batches * row_tiles * channel_tiles, limits)
    return RowTiling(split, height, width, row_tiles, channel_tiles, alignment)


def npu_gather_width(channels: int) -> int:
    """The NPU gathers a tile's whole width, so it is cut to the rows: 80 for 80 channels.

    It stays a multiple of 32 bytes in every dtype, or the compiler would pad each element to that.
    """
    narrowest, widest = _CHANNEL_TILES["npu"]
    tiles = max(ceil_div(channels, widest), 1)
    return max(ceil_div(channels, tiles * narrowest), 1) * narrowest


def line_alignment(length: int, dtype: torch.dtype, limits: DeviceLimits) -> int:
    """Elements in 128 bits if CUDA can move channels-first lines of `length` so, otherwise 1."""
    elements = _CUDA_ACCESS_BYTES // dtype.itemsize
    return elements if limits.kind == "cuda" and length % elements == 0 else 1
