"""Pure plans for hard voxelization on an accelerator."""

from dataclasses import dataclass

import torch

from .._runtime.accelerator.device import DeviceLimits
from .._runtime.accelerator.tiling import RowTiling, tile_rows

# Hashing may cost a point one atomic for each slot of its voxel, so larger voxels are sorted.
_MOST_HASHED_SLOTS = 64
# Scanning costs a tile a few vector instructions for each slot, so larger voxels are bisected.
_MOST_SCANNED_SLOTS = 128


@dataclass(frozen=True)
class HashTable:
    """`2**bits` entries. Each has a cell's key, then its first point in the low `point_bits`."""

    bits: int
    point_bits: int


def plan_hash(points: int, keys: int, max_points: int, limits: DeviceLimits) -> HashTable | None:
    """None where the points must be sorted instead. An NPU's atomics return no reliable value."""
    point_bits = points.bit_length()
    if limits.kind == "npu" or max_points > _MOST_HASHED_SLOTS or keys << point_bits > 2**62:
        return None
    return HashTable(bits=(points + points // 2).bit_length(), point_bits=point_bits)


@dataclass(frozen=True)
class RunSearch:
    """How a sorted point finds the start of its run. One of the two counts is 0."""

    scan_steps: int  # each compares a whole tile with the keys one further back
    search_steps: int  # each is a step of a bisection, which the NPU takes a lane at a time


def plan_run_search(slots: int, key_dtype: torch.dtype, limits: DeviceLimits) -> RunSearch:
    if limits.kind == "npu" and key_dtype == torch.int32 and slots <= _MOST_SCANNED_SLOTS:
        return RunSearch(scan_steps=slots, search_steps=0)
    return RunSearch(scan_steps=0, search_steps=slots.bit_length())


def tile_voxels(voxels: int, length: int, dtype: torch.dtype, limits: DeviceLimits) -> RowTiling:
    """The tiling of `fill_kernel`, for voxels of `length` values each."""
    return tile_rows(voxels, length, dtype, limits, live_tiles=4, most_rows=64)


def tile_points(points: int, features: int, dtype: torch.dtype, limits: DeviceLimits) -> RowTiling:
    """The tiling of `copy_kernel`."""
    # Four tiles' worth is live: the values, their 64-bit addresses and their mask.
    return tile_rows(points, features, dtype, limits, live_tiles=4)
