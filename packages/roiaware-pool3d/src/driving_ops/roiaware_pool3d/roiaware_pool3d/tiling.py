"""Pure plans for pooling on an accelerator."""

from dataclasses import dataclass

import torch

from .._runtime.accelerator.device import DeviceLimits
from .._runtime.accelerator.tiling import RowTiling, Split, ceil_div, split_tasks, tile_gathers

# These bound the scratch memory. 2^24 keys are also what an NPU sorts in one pass.
_CHUNK_PAIRS = 2**22
_CHUNK_CELLS = 2**24
_SHORTEST_PART = 1024
# The points that are compared with one another at a step of the counting sort.
RANK_LANES = 128
# What an NPU keeps alive for a pair while it works out the pair's point.
QUOTIENT_BYTES = 12 * 4
# The RoIs whose cells the gradient reads at a time.
SHARE_ROIS = 32


def rois_per_chunk(points: int, cells: int) -> int:
    """How many RoIs of `cells` cells are pooled at a time. `points` must be positive."""
    return max(1, min(_CHUNK_PAIRS // points, _CHUNK_CELLS // cells))


@dataclass(frozen=True)
class PartTiling:
    """The points cut into parts. A task counts one part in the cells of one RoI."""

    split: Split
    parts: int
    part_points: int


def tile_parts(rois: int, points: int, cells: int, limits: DeviceLimits) -> PartTiling:
    """Each part needs a counter for every cell, so it is given at least that many points."""
    part_points = ceil_div(max(cells, _SHORTEST_PART), RANK_LANES) * RANK_LANES
    parts = ceil_div(points, part_points)
    return PartTiling(split_tasks(rois * parts, limits), parts, part_points)


def tile_shares(points: int, channels: int, dtype: torch.dtype, limits: DeviceLimits) -> RowTiling:
    """Tiles the features' gradient, `[points, channels]`."""
    # Alive at once: the totals, the gathered gradients and winners, their addresses and masks.
    return tile_gathers(points, channels, dtype, limits, live_tiles=8)
