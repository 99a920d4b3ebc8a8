"""How `ball_query` is cut up for an accelerator."""

from dataclasses import dataclass

from .._runtime.accelerator.device import DeviceLimits
from .._runtime.accelerator.tiling import Split, split_tasks, tile_length
from ..cloud_tiling import cloud_tasks

_WARP = 32
# With fewer points than a warp has threads, Triton lets each thread load every point itself.
_CUDA_POINTS = 16
_NPU_POINTS = 128
# On chip for each pair of a centre and a point: three differences, a distance, masks and lanes.
_NPU_PAIR_BYTES = 32


@dataclass(frozen=True)
class BallTiling:
    """A task compares a tile of centres with their whole cloud, a tile of points at a time."""

    split: Split
    tile_centres: int
    tile_points: int


def tile_balls(clouds: int, centres: int, limits: DeviceLimits, *, stacked: bool) -> BallTiling:
    """`centres` is the total over all the clouds."""
    if limits.kind == "cuda":
        tile_centres, tile_points = _WARP, _CUDA_POINTS
    else:
        tile_centres, tile_points = tile_length(_NPU_PAIR_BYTES * _NPU_POINTS, limits), _NPU_POINTS
    tasks = cloud_tasks(clouds, centres, tile_centres, stacked=stacked)
    return BallTiling(split_tasks(tasks, limits), tile_centres, tile_points)
