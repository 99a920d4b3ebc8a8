"""The pure plan of the search for each box's first points."""

from dataclasses import dataclass

from .._runtime.accelerator.device import DeviceLimits
from .._runtime.accelerator.tiling import Split, split_tasks, tile_length

# The on-chip memory that the search needs for each point of a tile.
POINT_BYTES = {"npu": 16 * 4, "cuda": 8 * 4}


@dataclass(frozen=True)
class SearchTiling:
    """One task for each box, which reads its cloud a tile at a time."""

    split: Split
    tile_points: int


def tile_search(boxes: int, limits: DeviceLimits) -> SearchTiling:
    return SearchTiling(split_tasks(boxes, limits), tile_length(POINT_BYTES[limits.kind], limits))
