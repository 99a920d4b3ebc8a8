"""Pure plans for hard voxelization on an accelerator."""

from dataclasses import dataclass

import torch

from .._runtime.accelerator.device import DeviceLimits
from .._runtime.accelerator.tiling import RowTiling, tile_rows

# Hashing may cost a point one atomic for each slot of its voxel, so larger voxels are sorted.
_MOST_HASHED_SLOTS = 64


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


def tile_points(points: int, features: int, dtype: torch.dtype, limits: DeviceLimits) -> RowTiling:
    """The tiling of `copy_kernel`."""
    # Four tiles' worth is live: the values, their 64-bit addresses and their mask.
    return tile_rows(points, features, dtype, limits, live_tiles=4)
