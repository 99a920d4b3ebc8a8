"""Pure plans for testing every pair of a point and a box on an accelerator."""

from dataclasses import dataclass

from ._runtime.accelerator.device import DeviceLimits
from ._runtime.accelerator.tiling import Split, ceil_div, split_tasks, tile_length

_TILE_BOXES = 32
# The float32 tiles that are alive at once. CUDA fuses most of them away.
_BYTES_PER_PAIR = {"npu": 12 * 4, "cuda": 8 * 4}


@dataclass(frozen=True)
class PairTiling:
    """`[batches, points, boxes]` cut into tiles. A task has one tile, or one whole row of them."""

    split: Split
    tile_points: int
    tile_boxes: int
    point_tiles: int
    box_tasks: int  # the tasks that share a tile of points


def tile_pairs(
    batches: int, points: int, boxes: int, limits: DeviceLimits, *, whole_rows: bool = False
) -> PairTiling:
    """With `whole_rows`, a task meets all boxes, as a reduction over them needs."""
    point_bytes = _BYTES_PER_PAIR[limits.kind] * _TILE_BOXES
    tile_points = tile_length(point_bytes, limits)
    point_tiles = ceil_div(points, tile_points)
    box_tasks = 1 if whole_rows else ceil_div(boxes, _TILE_BOXES)
    return PairTiling(
        split=split_tasks(batches * point_tiles * box_tasks, limits),
        tile_points=tile_points,
        tile_boxes=_TILE_BOXES,
        point_tiles=point_tiles,
        box_tasks=box_tasks,
    )
