"""How sampling is cut up for an accelerator."""

from dataclasses import dataclass
from typing import Literal

from .._runtime.accelerator.device import DeviceLimits
from .._runtime.accelerator.tiling import Split, ceil_div, split_tasks, tile_length

# Three coordinates, the distance to the nearest pick, and four temporaries.
_BYTES_PER_POINT = 32
_SMALL_CLOUD = 1024
# A cloud has a whole CUDA multiprocessor to itself, and so more registers than a usual tile.
_CUDA_WIDENING = 8


@dataclass(frozen=True)
class SamplingTiling:
    """Each pick depends on the one before, so the variant follows from where distances can live.

    resident: a task keeps a whole cloud on chip.
    sweeping: a task streams a cloud through memory once per pick.
    stepping: an NPU kernel cannot reload what it stored, so each pick is a launch, and `parts`
        tasks share a cloud.
    """

    variant: Literal["resident", "sweeping", "stepping"]
    split: Split
    lanes: int
    parts: int
    points_per_part: int
    warps: int


def tile_sampling(batches: int, points: int, limits: DeviceLimits) -> SamplingTiling:
    on_npu = limits.kind == "npu"
    most_lanes = tile_length(_BYTES_PER_POINT, limits) * (1 if on_npu else _CUDA_WIDENING)
    variant: Literal["resident", "sweeping", "stepping"]
    if points <= most_lanes:
        variant, lanes = "resident", _SMALL_CLOUD if points <= _SMALL_CLOUD else most_lanes
    else:
        variant, lanes = "stepping" if on_npu else "sweeping", most_lanes // 2
    tiles = max(ceil_div(points, lanes), 1)
    spare_cores = max(limits.cores // max(batches, 1), 1) if variant == "stepping" else 1
    tiles_per_part = ceil_div(tiles, spare_cores)
    parts = ceil_div(tiles, tiles_per_part)
    return SamplingTiling(
        variant=variant,
        split=split_tasks(batches * parts if points else 0, limits),
        lanes=lanes,
        parts=parts,
        points_per_part=tiles_per_part * lanes,
        warps=4 if lanes == _SMALL_CLOUD else 16,
    )
